//! Waiting on a condition, with a deadline.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Polls `check` until it gives a value. An error from it ends the wait at once.
pub fn wait_for<T>(what: &str, limit: Duration, mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + limit;
    loop {
        if let Some(value) = check()? {
            return Ok(value);
        }
        if Instant::now() >= deadline {
            bail!("waited {} s for {what}", limit.as_secs());
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Polls `check` until it holds. An error from it ends the wait at once.
pub fn wait_until(what: &str, limit: Duration, mut check: impl FnMut() -> Result<bool>) -> Result<()> {
    wait_for(what, limit, || Ok(check()?.then_some(())))
}

/// Polls `check` for all of `period`, and fails as soon as it does not hold. For showing that something does not happen.
pub fn ensure_stays(what: &str, period: Duration, mut check: impl FnMut() -> Result<bool>) -> Result<()> {
    let end = Instant::now() + period;
    while Instant::now() < end {
        ensure!(check()?, "it did not stay true that {what}");
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}
