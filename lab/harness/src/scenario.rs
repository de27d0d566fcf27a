//! Running the refit binary against a lab, and keeping what it said.

mod log;
mod running;
mod stream;

use std::cell::RefCell;
use std::env;
use std::ffi::OsStr;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::log::Log;
pub use self::running::Running;
use crate::jump_host::JumpHost;
use crate::lab::{Lab, Setup};

/// For [`Scenario::refit`]. Anything longer is started with [`Scenario::start_refit`].
const SHORT_RUN_LIMIT: &str = "5m";

#[derive(Debug)]
pub struct Scenario {
    pub lab: Lab,
    refit: PathBuf,
    log: Log,
    variables: RefCell<Vec<(&'static str, String)>>,
}

/// How a run of refit ended.
#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    /// stdout and stderr.
    pub said: String,
}

impl Scenario {
    /// Boots a lab and runs `body` on it, with the binary that `REFIT_BIN` names.
    ///
    /// All that refit says goes to `<log_dir>/<name>.log`. If `body` fails or panics the log is printed, and with
    /// `REFIT_LAB_KEEP` set the lab stays up.
    pub fn run(name: &str, log_dir: &Path, setup: Setup, body: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let refit = env::var_os("REFIT_BIN").context("REFIT_BIN is not set: use `cargo xtask lab test`")?.into();
        let log = Log::create(log_dir.join(name).with_extension("log"))?;
        let scenario = Self { lab: Lab::boot(setup)?, refit, log, variables: RefCell::default() };
        eprintln!("{name}: refit's output goes to {}", scenario.log.path().display());

        let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(&scenario)));
        if !matches!(outcome, Ok(Ok(()))) {
            eprintln!("{name} failed. refit said:\n{}", scenario.log.text()?);
            if env::var_os("REFIT_LAB_KEEP").is_some_and(|value| !value.is_empty()) {
                scenario.lab.keep()?;
                eprintln!("The lab stays up. Enter it with `lab/enter.sh`, and end it with `cargo xtask lab down`.");
            }
        }
        outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))
    }

    pub fn binary(&self) -> &Path {
        &self.refit
    }

    /// For every later run of refit.
    pub fn set_variables(&self, variables: impl IntoIterator<Item = (&'static str, String)>) {
        self.variables.borrow_mut().extend(variables);
    }

    /// Runs refit to its end, with no terminal and nothing on stdin.
    pub fn refit(&self, args: &[impl AsRef<OsStr>]) -> Result<Outcome> {
        self.log.announce(args)?;
        let mut command = self.lab.command(Path::new("timeout"))?;
        let output = command
            .envs(self.variables.borrow().clone())
            .args(["--signal=KILL", SHORT_RUN_LIMIT])
            .arg(&self.refit)
            .args(args)
            .output()?;
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let said = format!("{}{stdout}", String::from_utf8_lossy(&output.stderr));
        self.log.append(&format!("{said}[{}]", output.status))?;
        Ok(Outcome { code: output.status.code(), stdout, said })
    }

    /// Starts refit in the background.
    pub fn start_refit(&self, args: &[impl AsRef<OsStr>]) -> Result<Running<'_>> {
        self.log.announce(args)?;
        Running::start(self.lab.command(&self.refit)?.envs(self.variables.borrow().clone()).args(args), &self.log)
    }

    /// Starts refit in the background, where only the jump host can be reached.
    pub fn start_refit_outside(&self, jump_host: &JumpHost, args: &[impl AsRef<OsStr>]) -> Result<Running<'_>> {
        self.log.announce(args)?;
        Running::start(jump_host.command_outside(&self.refit)?.args(args), &self.log)
    }
}

impl Outcome {
    /// Fails unless refit exited with `code`.
    pub fn exited(self, code: i32) -> Result<Self> {
        ensure!(self.code == Some(code), "refit should have exited with {code}, and not with {:?}", self.code);
        Ok(self)
    }

    /// Fails unless refit said each of `phrases`, in whatever case.
    pub fn saying(self, phrases: &[&str]) -> Result<Self> {
        let said = self.said.to_lowercase();
        for phrase in phrases {
            ensure!(said.contains(&phrase.to_lowercase()), "refit should have said `{phrase}`");
        }
        Ok(self)
    }
}
