//! Seeing a unit come up and stay up, after a restart or a boot.

use std::{task::Poll, time::Duration};

use crate::{Error, System};

/// A program that refuses its flags is active for a moment before it exits.
const STEADY: Duration = Duration::from_secs(3);
/// A unit that has been started this often is in a crash loop, and waiting for the deadline would only add outage.
const CRASH_LOOP: u32 = 4;
const INTERVAL: Duration = Duration::from_millis(250);

pub struct Restart {
    unit: String,
    event: &'static str,
    began: Duration,
    within: Duration,
    /// The last one seen, at first the one from before the restart.
    invocation: String,
    starts: u32,
    running_since: Option<Duration>,
}

impl Restart {
    pub fn begin(system: &impl System, unit: &str, within: Duration) -> Result<Self, Error> {
        let invocation = system.unit_status(unit)?.invocation;
        let restart = Self { event: "its restart", invocation, ..Self::by_boot(system, unit, within) };
        system.restart_unit(unit).map(|()| restart)
    }

    /// For a unit that this boot starts by itself.
    pub fn by_boot(system: &impl System, unit: &str, within: Duration) -> Self {
        Self::after("the reboot", system, unit, within)
    }

    /// For a unit that is up, or on its way.
    pub fn after(event: &'static str, system: &impl System, unit: &str, within: Duration) -> Self {
        let (unit, began, invocation) = (unit.to_owned(), system.now(), String::new());
        Self { unit, event, began, within, invocation, starts: 0, running_since: None }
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
            None if waited >= self.within || self.starts >= CRASH_LOOP => return Err(self.failure(system, waited)),
            Some(_) if waited >= self.within.saturating_add(STEADY) => return Err(self.failure(system, waited)),
            _ => system.pause(INTERVAL),
        }
        Ok(Poll::Pending)
    }

    fn failure(&self, system: &impl System, waited: Duration) -> Error {
        let reason = system.unit_error(&self.unit, waited);
        let reason = reason.unwrap_or_else(|| "it has logged no cause; see its status on the host".to_owned());
        Error::UnitDown { unit: self.unit.clone(), event: self.event, reason }
    }
}
