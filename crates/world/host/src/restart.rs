//! Restarting a unit and seeing it stay up.

use std::{task::Poll, time::Duration};

use crate::{Error, System};

/// A program that refuses its flags is active for a moment before it exits.
const STEADY: Duration = Duration::from_secs(3);
/// Longer than the 90 s that systemd gives the old process to stop.
const DEADLINE: Duration = Duration::from_secs(120);
/// A unit that has been started this often is in a crash loop, and waiting for the deadline would only add outage.
const CRASH_LOOP: u32 = 4;
const INTERVAL: Duration = Duration::from_millis(250);

pub struct Restart {
    unit: String,
    began: Duration,
    /// The last one seen, at first the one from before the restart.
    invocation: String,
    starts: u32,
    running_since: Option<Duration>,
}

impl Restart {
    pub fn begin(system: &impl System, unit: &str) -> Result<Self, Error> {
        let (began, invocation) = (system.now(), system.unit_status(unit)?.invocation);
        system.restart_unit(unit)?;
        Ok(Self { unit: unit.to_owned(), began, invocation, starts: 0, running_since: None })
    }

    /// Takes one look, and pauses if another is needed.
    pub fn watch(&mut self, system: &impl System) -> Result<Poll<()>, Error> {
        let (status, now) = (system.unit_status(&self.unit)?, system.now());
        if !status.invocation.is_empty() && status.invocation != self.invocation {
            self.invocation = status.invocation;
            self.starts += 1;
            self.running_since = None;
        }
        self.running_since = (status.running && self.starts > 0).then(|| self.running_since.unwrap_or(now));
        let waited = now.saturating_sub(self.began);
        match self.running_since {
            Some(since) if now.saturating_sub(since) >= STEADY => return Ok(Poll::Ready(())),
            None if waited >= DEADLINE || self.starts >= CRASH_LOOP => return Err(self.failure(system, waited)),
            Some(_) if waited >= DEADLINE + STEADY => return Err(self.failure(system, waited)),
            _ => system.pause(INTERVAL),
        }
        Ok(Poll::Pending)
    }

    fn failure(&self, system: &impl System, waited: Duration) -> Error {
        let unit = self.unit.clone();
        let reason = system.unit_error(&unit, waited);
        Error::UnitDown { reason: reason.unwrap_or_else(|| format!("see `systemctl status {unit}`")), unit }
    }
}
