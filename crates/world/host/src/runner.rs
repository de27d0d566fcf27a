//! Takes the active step to its outcome, in moves small enough for a simulator to crash between any two.
//!
//! ```text
//! Running ──► Committed
//!    ├──────► Reverting ──► Reverted
//!    │            └───────► Stalled    the undo failed
//!    └────────────────────► Stalled    past the point of no return
//! ```

use std::{path::PathBuf, task::Poll, time::Duration};

use refit_model::{
    journal::{Entry, StepState, Timing},
    text::chain,
};

use crate::{
    Disk, Error, Host, System,
    error::During,
    operation::{self, Attempt},
    reversal::reversals,
};

/// Holds the run lock, so a host has one at most.
pub struct Runner<D: Disk> {
    _lock: D::Lock,
    run: Option<Run>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advance {
    Moved,
    /// No step is active.
    Idle,
}

/// This process's work on one step. Nobody else changes an active entry.
struct Run {
    /// As it is in the journal.
    entry: Entry,
    /// As it is to be. Writing it is the next move.
    unwritten: Option<Entry>,
    began: Duration,
    attempt: Attempt,
    /// How many pieces of the revert are done. After a crash it begins anew.
    reversed: usize,
}

impl<D: Disk> Runner<D> {
    /// Waits for the run lock.
    pub fn new<S: System>(host: &Host<D, S>) -> Result<Self, Error> {
        host.prepare_state_dir()?;
        let path = host.run_lock();
        Ok(Self { _lock: host.disk.lock(&path).during("lock", &path)?, run: None })
    }

    /// Either acts on the host, or writes the journal, and never both. Fails only if the journal cannot be used.
    pub fn advance<S: System>(&mut self, host: &Host<D, S>) -> Result<Advance, Error> {
        let Some(run) = &mut self.run else {
            let active = host.with_journal(|journal| Ok(journal.active().cloned()))?;
            self.run = active.map(|entry| Run::new(entry, host.system.now()));
            return Ok(if self.run.is_some() { Advance::Moved } else { Advance::Idle });
        };
        if let Some(entry) = &run.unwritten {
            host.with_journal(|journal| Ok(journal.steps.insert(entry.step.id.clone(), entry.clone())))?;
            let is_active = matches!(entry.state, StepState::Running | StepState::Reverting);
            self.run = is_active.then(|| Run { began: run.began, ..Run::new(entry.clone(), host.system.now()) });
        } else if run.entry.state == StepState::Reverting {
            run.unwritten = run.revert(host);
        } else {
            run.unwritten = run.go_forward(host);
        }
        Ok(Advance::Moved)
    }
}

impl Run {
    fn new(entry: Entry, now: Duration) -> Self {
        Self { entry, unwritten: None, began: now, attempt: Attempt::new(now), reversed: 0 }
    }

    /// Returns the entry to write, if there is news.
    fn go_forward<D: Disk, S: System>(&mut self, host: &Host<D, S>) -> Option<Entry> {
        let entry = &self.entry;
        let Some(op) = entry.step.ops.get(entry.applied) else {
            return Some(Entry { state: StepState::Committed, ..entry.clone() });
        };
        let since = |time| host.system.now().saturating_sub(time);
        let time_left = Duration::from_secs(entry.timeout_seconds).saturating_sub(since(self.began));
        let moved = if time_left.is_zero() {
            Err(Error::TimedOut(entry.timeout_seconds))
        } else if operation::is_point_of_no_return(op) && !entry.forward_only {
            return Some(Entry { forward_only: true, ..entry.clone() });
        } else {
            host.apply(entry, op, &mut self.attempt, time_left)
        };
        match moved {
            Ok(Poll::Pending) => None,
            Ok(Poll::Ready(())) => {
                let millis = since(self.attempt.began).as_millis().try_into().unwrap_or(u64::MAX);
                let mut next = Entry { applied: entry.applied + 1, ..entry.clone() };
                next.timings.push(Timing { op: op.to_string(), millis });
                Some(next)
            }
            Err(error) => {
                let cause = format!("{op}: {}", chain(&error));
                let (state, cause) = match entry.forward_only {
                    true => (StepState::Stalled, stall(host, entry, cause)),
                    false => (StepState::Reverting, cause),
                };
                Some(Entry { state, error: Some(cause), ..entry.clone() })
            }
        }
    }

    /// Returns the entry to write, once the revert has ended.
    fn revert<D: Disk, S: System>(&mut self, host: &Host<D, S>) -> Option<Entry> {
        let entry = &self.entry;
        // Even half a revert leaves no operation that a further attempt could count on.
        let ended = |state, error| Some(Entry { state, error, applied: 0, timings: Vec::new(), ..entry.clone() });
        let Some(reversal) = reversals(entry).into_iter().nth(self.reversed) else {
            return ended(StepState::Reverted, entry.error.clone());
        };
        match host.reverse(entry, &reversal, &mut self.attempt) {
            Ok(poll) => {
                self.reversed += usize::from(poll.is_ready());
                None
            }
            Err(error) => {
                let cause = entry.error.as_deref().unwrap_or("the step failed");
                let cause = format!("{cause}; the undo failed too: {}", chain(&error));
                ended(StepState::Stalled, Some(stall(host, entry, cause)))
            }
        }
    }
}

/// Readies the host to stand as it is for long, and returns all that there is to tell.
fn stall<D: Disk, S: System>(host: &Host<D, S>, entry: &Entry, cause: String) -> String {
    match host.abandon_snapshot(entry) {
        Ok(()) => cause,
        Err(error) => format!("{cause}; its snapshot may still be pending: {}", chain(&error)),
    }
}

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn runner_is_alive(&self) -> Result<bool, Error> {
        let path = self.run_lock();
        Ok(self.disk.try_lock(&path).during("lock", &path)?.is_none())
    }

    fn run_lock(&self) -> PathBuf {
        self.state_dir.join("run.lock")
    }
}
