//! Waiting for a step's own proof.

use std::{collections::BTreeMap, path::Path, task::Poll, time::Duration};

use refit_model::{
    journal::Entry,
    machine::Refresh,
    step::{Op, Witness},
    text::{chain, printable},
};

use crate::{Disk, Error, Host, System};

const INTERVAL: Duration = Duration::from_millis(500);
const MAX_QUOTED_CHARS: usize = 600;

impl<D: Disk, S: System> Host<D, S> {
    /// What the witness says in place of `text`, if that counts against the step.
    pub(crate) fn objection(&self, witness: &Witness, text: &str) -> Option<String> {
        match witness {
            Witness::Loopback { port, path } => self.system.answers(*port, path, text).err(),
            Witness::Local { argv } => self.wrong_answer(argv, text).unwrap_or_else(|error| Some(chain(&error))),
            Witness::Remote { argv } => self.wrong_answer(argv, text).ok()?,
        }
    }

    fn wrong_answer(&self, argv: &[String], text: &str) -> Result<Option<String>, Error> {
        let (program, args) = argv.split_first().ok_or(Error::NoProgram)?;
        let scratch = self.scratch(&BTreeMap::new())?;
        let answer = self.system.ask(Path::new(program), &scratch.expand_all(args), &[], "")?;
        Ok((!answer.contains(text)).then(|| printable(answer.trim()).chars().take(MAX_QUOTED_CHARS).collect()))
    }
}

/// Judges one answer in a wait that `began` then, and pauses if another is needed.
pub fn judge(
    system: &impl System,
    entry: &Entry,
    objection: Option<String>,
    began: Duration,
    seconds: u64,
) -> Result<Poll<()>, Error> {
    let Some(answer) = objection else { return Ok(Poll::Ready(())) };
    let waited = system.now().saturating_sub(began);
    if waited < Duration::from_secs(seconds) {
        system.pause(INTERVAL);
        return Ok(Poll::Pending);
    }
    let reason = match complaint(system, entry, waited) {
        Some(complaint) => format!("{answer}; {complaint}"),
        None => answer,
    };
    Err(Error::Unmet { seconds, reason })
}

/// What the unit that the step restarted last has logged since.
fn complaint(system: &impl System, entry: &Entry, waited: Duration) -> Option<String> {
    let (index, unit) =
        entry.step.ops.iter().enumerate().take(entry.applied).rev().find_map(|(index, op)| match op {
            Op::RestartUnit { unit, .. }
            | Op::Reboot { unit, .. }
            | Op::RebootIfRequired { unit, .. }
            | Op::Refresh { what: Refresh::Restart(unit) } => Some((index, unit)),
            _ => None,
        })?;
    let earlier = entry.timings.iter().skip(index).map(|timing| Duration::from_millis(timing.millis));
    let error = system.unit_error(unit, earlier.fold(waited, Duration::saturating_add))?;
    Some(format!("{unit} says: {error}"))
}
