//! A run of refit in the background.

use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Result, bail};

use super::Outcome;
use super::log::Log;
use super::stream::Stream;
use crate::process::Tethered;
use crate::wait::wait_for;

/// Longer than any upgrade of a lab takes.
const LIMIT: Duration = Duration::from_secs(25 * 60);

/// Dropping it kills refit and whatever refit has started.
#[derive(Debug)]
pub struct Running<'a> {
    process: Tethered,
    log: &'a Log,
    stdout: Stream,
    stderr: Stream,
}

impl<'a> Running<'a> {
    pub(super) fn start(command: &Command, log: &'a Log) -> Result<Self> {
        let (stdout, stderr) = (Stream::new()?, Stream::new()?);
        Ok(Self { process: Tethered::spawn_with(command, stdout.writer()?, stderr.writer()?)?, log, stdout, stderr })
    }

    /// Waits until `check` holds. Fails if refit ends first.
    pub fn wait_until(&mut self, what: &str, mut check: impl FnMut() -> Result<bool>) -> Result<()> {
        self.wait_for(what, |_| Ok(check()?.then_some(())))
    }

    /// Waits for a progress line with this rollout and phase, and returns the node that it names.
    pub fn wait_for_phase(&mut self, rollout: &str, phase: &str) -> Result<String> {
        let marker = format!(" {rollout}: {phase}");
        let node_in = |line: &str| Some(line.split_once(&marker)?.0.split_whitespace().nth(1)?.to_owned());
        self.wait_for(&format!("`{rollout}: {phase}`"), |progress| Ok(progress.lines().find_map(node_in)))
    }

    /// Waits until this run has written a progress line with all of `phrases`.
    pub fn wait_for_line(&mut self, phrases: &[&str]) -> Result<()> {
        let has_all = |line: &str| phrases.iter().all(|phrase| line.contains(phrase));
        self.wait_for(&format!("a line with {phrases:?}"), |progress| Ok(progress.lines().any(has_all).then_some(())))
    }

    /// The first line on stdout.
    pub fn wait_for_first_result(&mut self) -> Result<String> {
        wait_for("a line on stdout", LIMIT, || match self.poll()? {
            Some(status) => bail!("refit ended with {status}"),
            None => Ok(self.stdout.text().lines().next().map(str::to_owned)),
        })
    }

    /// Leaves what refit has said so far out of later waits, and out of the outcome.
    pub fn forget_output(&mut self) -> Result<()> {
        self.catch_up()?;
        self.stdout.forget();
        self.stderr.forget();
        Ok(())
    }

    /// `kill -9`. refit's children live on until this value is dropped, as they would for an administrator.
    pub fn kill(&mut self) -> Result<()> {
        self.process.kill()?;
        self.note("[kill -9]")
    }

    /// SIGSTOP, which to refit is what a laptop's sleep is.
    pub fn freeze(&mut self) -> Result<()> {
        self.process.freeze()?;
        self.note("[frozen]")
    }

    pub fn wake(&mut self) -> Result<()> {
        self.note("[woken]")?;
        self.process.wake()
    }

    /// Ctrl-C. The outcome holds only what refit said after it.
    pub fn interrupt(mut self) -> Result<Outcome> {
        self.forget_output()?;
        self.note("[Ctrl-C]")?;
        self.process.interrupt()?;
        self.finish()
    }

    /// Waits for refit to end.
    pub fn finish(mut self) -> Result<Outcome> {
        let status = wait_for("refit to end", LIMIT, || self.poll())?;
        self.note(&format!("[{status}]"))?;
        let stdout = self.stdout.text();
        Ok(Outcome { code: status.code(), said: self.stderr.text() + &stdout, stdout })
    }

    /// `check` is given refit's stderr so far.
    fn wait_for<T>(&mut self, what: &str, mut check: impl FnMut(&str) -> Result<Option<T>>) -> Result<T> {
        wait_for(what, LIMIT, || match self.poll()? {
            Some(status) => bail!("refit ended with {status} during the wait for {what}"),
            None => check(&self.stderr.text()),
        })
    }

    fn poll(&mut self) -> Result<Option<ExitStatus>> {
        self.catch_up()?;
        self.process.status()
    }

    fn note(&mut self, event: &str) -> Result<()> {
        self.catch_up()?;
        self.log.append(event)
    }

    fn catch_up(&mut self) -> Result<()> {
        self.stderr.catch_up(self.log)?;
        self.stdout.catch_up(self.log)
    }
}

impl Drop for Running<'_> {
    /// A scenario that fails keeps refit's last words.
    fn drop(&mut self) {
        let _ = self.catch_up();
    }
}
