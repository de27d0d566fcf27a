//! Waiting for a step's own proof.

use std::{task::Poll, time::Duration};

use refit_model::{journal::Entry, step::Op};

use crate::{Error, System};

const INTERVAL: Duration = Duration::from_millis(500);

/// Judges one answer in a wait that `began` then, and pauses if another is needed.
pub fn judge(
    system: &impl System,
    entry: &Entry,
    answer: Result<(), String>,
    began: Duration,
    seconds: u64,
) -> Result<Poll<()>, Error> {
    let Err(answer) = answer else { return Ok(Poll::Ready(())) };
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
            Op::RestartUnit { unit } => Some((index, unit)),
            _ => None,
        })?;
    let earlier = entry.timings.iter().skip(index).map(|timing| Duration::from_millis(timing.millis));
    let error = system.unit_error(unit, earlier.fold(waited, Duration::saturating_add))?;
    Some(format!("{unit} says: {error}"))
}
