//! Waiting for something to be well, and to stay so.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::SignedDuration;

use crate::view;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A restart takes a moment, which is not worth a line.
const TELL_EVERY: Duration = Duration::from_secs(15);

/// Returns the last look, once all have been good for `settle`. A bad one gives its problem.
pub async fn await_health<T>(
    settle: SignedDuration,
    deadline: SignedDuration,
    look: impl AsyncFn() -> Result<T, String>,
) -> Result<T> {
    let (began, mut well_since) = (Instant::now(), None);
    let mut told = began;
    loop {
        match look().await {
            Ok(found) if well_since.get_or_insert_with(Instant::now).elapsed() >= settle.unsigned_abs() => {
                return Ok(found);
            }
            Ok(_) => {}
            Err(problem) if began.elapsed() >= deadline.unsigned_abs() => bail!("after {deadline:#}, {problem}"),
            Err(problem) => {
                well_since = None;
                if told.elapsed() >= TELL_EVERY {
                    view::event(&format!("waiting: {problem}"));
                    told = Instant::now();
                }
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
