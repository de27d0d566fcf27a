//! A run of refit in the background.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Outcome;
use super::log::Log;
use crate::process::Tethered;
use crate::wait::wait_for;

/// Longer than any upgrade of a lab takes.
const LIMIT: Duration = Duration::from_secs(25 * 60);

/// Dropping it kills refit and whatever refit has started.
#[derive(Debug)]
pub struct Running<'a> {
    process: Tethered,
    log: &'a Log,
    offset: usize,
}

impl<'a> Running<'a> {
    pub(super) fn start(command: &Command, log: &'a Log) -> Result<Self> {
        let offset = log.end()?;
        Ok(Self { process: Tethered::spawn(command, log.writer()?)?, log, offset })
    }

    /// Waits until `check` holds. Fails if refit ends first.
    pub fn wait_until(&mut self, what: &str, mut check: impl FnMut() -> Result<bool>) -> Result<()> {
        self.wait_for(what, || Ok(check()?.then_some(())))
    }

    /// Waits for a progress line with this rollout and phase, and returns the node that it names.
    pub fn wait_for_phase(&mut self, rollout: &str, phase: &str) -> Result<String> {
        let (log, offset, marker) = (self.log, self.offset, format!(" {rollout}: {phase}"));
        self.wait_for(&format!("`{rollout}: {phase}`"), || {
            let node_in = |line: &str| Some(line.split_once(&marker)?.0.split_whitespace().nth(1)?.to_owned());
            Ok(log.since(offset)?.lines().find_map(node_in))
        })
    }

    /// `kill -9`. refit's children live on until this value is dropped, as they would for an administrator.
    pub fn kill(&mut self) -> Result<()> {
        self.process.kill()?;
        self.log.append("[kill -9]")
    }

    /// Ctrl-C. The outcome holds only what refit said after it.
    pub fn interrupt(mut self) -> Result<Outcome> {
        self.log.append("[Ctrl-C]")?;
        self.offset = self.log.end()?;
        self.process.interrupt()?;
        self.finish()
    }

    /// Waits for refit to end.
    pub fn finish(mut self) -> Result<Outcome> {
        let status = wait_for("refit to end", LIMIT, || self.process.status())?;
        let said = self.log.since(self.offset)?;
        self.log.append(&format!("[{status}]"))?;
        Ok(Outcome { code: status.code(), stdout: String::new(), said })
    }

    fn wait_for<T>(&mut self, what: &str, mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        wait_for(what, LIMIT, || match self.process.status()? {
            Some(status) => bail!("refit ended with {status} during the wait for {what}"),
            None => check(),
        })
    }
}
