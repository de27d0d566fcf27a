//! Exit codes.

use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine,
    /// A blocker, a failed upgrade, or something unhealthy.
    Problem,
    /// It could not run, or could not tell.
    CouldNotRun,
    Signalled(u8),
}

impl Exit {
    pub fn problem_if(condition: bool) -> Self {
        if condition { Self::Problem } else { Self::Fine }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Fine => 0,
            Exit::Problem => 1,
            Exit::CouldNotRun => 2,
            Exit::Signalled(signal) => 128 + signal,
        })
    }
}
