//! Reverting a step that has ended, on a person's word.

use std::{collections::BTreeSet, path::Path, task::Poll};

use refit_model::{
    journal::{Entry, StepState},
    step::Op,
};

use crate::{
    Disk, Error, Host, System, durable,
    operation::Attempt,
    reversal::{Reversal, reversals},
    wait::Wait,
};

impl<D: Disk, S: System> Host<D, S> {
    /// One move. The step ends as reverted, and keeps its mark of a point of no return.
    pub(crate) fn undo(
        &self,
        step: &str,
        restarts: bool,
        tries: u32,
        attempt: &mut Attempt,
    ) -> Result<Poll<()>, Error> {
        let Some(entry) = self.to_undo(step)? else { return Ok(Poll::Ready(())) };
        // Each try may reboot anew. What was never kept is not restored, so it does no harm to reverse it all.
        let whole =
            Entry { attempt: entry.attempt.saturating_add(tries), applied: entry.step.ops.len(), ..entry.clone() };
        let poll = match reversals(&whole).into_iter().nth(attempt.undone) {
            Some(Reversal::RestartUnit { .. } | Reversal::Refresh { .. } | Reversal::Reboot { .. }) if !restarts => {
                Poll::Ready(())
            }
            Some(Reversal::LeaveSnapshot) if !restarts => attempt.wait(&self.system, || {
                Ok(self.switch(&whole)?.go_back()?.filter(|wait| matches!(wait, Wait::Shutdown { .. })))
            })?,
            Some(reversal) => self.reverse(&whole, &reversal, attempt)?,
            None => {
                let error = Some("it was rolled back".to_owned());
                let undone = Entry { state: StepState::Reverted, error, applied: 0, timings: Vec::new(), ..entry };
                return self
                    .with_journal(|journal| Ok(journal.steps.insert(step.to_owned(), undone)))
                    .map(|_| Poll::Ready(()));
            }
        };
        attempt.undone += usize::from(poll.is_ready());
        Ok(Poll::Pending)
    }

    /// A program that someone has replaced since belongs to a later upgrade, whose data the old one may not read.
    /// Of the steps that have replaced one, only the latest is asked: those before find what its undo puts back.
    pub(crate) fn require_unchanged(&self, entry: &Entry, asked: &mut BTreeSet<String>) -> Result<(), Error> {
        for (index, op) in entry.step.ops.iter().enumerate().take(entry.applied) {
            let Op::ReplaceFile { path, content } = op else { continue };
            if !asked.insert(path.clone()) {
                continue;
            }
            let found = self.disk.digest(Path::new(path)).ok();
            if found.is_some_and(|found| found != *content) && found != self.kept(&entry.step.id, index).digest_of(path)
            {
                return Err(Error::ReplacedSince { step: entry.step.id.clone(), path: path.into() });
            }
        }
        Ok(())
    }

    /// `None` if it is reverted already. An undo passes over what is not kept, so a loss must be an error here.
    pub(crate) fn to_undo(&self, step: &str) -> Result<Option<Entry>, Error> {
        let lost = |what: &str| Error::NotKept { step: step.to_owned(), what: what.to_owned() };
        let entry = self.journal()?.steps.remove(step).ok_or_else(|| lost("its entry in the journal"))?;
        for (index, op) in entry.step.ops.iter().enumerate().take(entry.applied) {
            let kept = self.kept(step, index);
            match op {
                Op::ReplaceFile { path, .. } if !kept.has(path)? => return Err(lost(&format!("the old {path}"))),
                Op::InstallPackages { .. } if !durable::exists(&self.disk, &kept.packages())? => {
                    return Err(lost("the old set of packages"));
                }
                _ => {}
            }
        }
        Ok(Some(entry).filter(|entry| entry.state != StepState::Reverted))
    }
}
