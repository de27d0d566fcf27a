//! Child processes that Ctrl-C does not reach, and that end with their owner.

use std::process::Stdio;

use futures::future::BoxFuture;
use refit_model::host::HostError;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use super::pipe::Pipe;
use crate::pods::{Exec, Input};

/// Leads a process group, which is killed if this is dropped before it was waited for.
pub struct Process(Child);

pub struct Piped {
    /// Holds the process, or the connection to it. `None` if a signal ended it.
    pub exit_code: BoxFuture<'static, Option<i32>>,
    pub stdin: Input,
    pub stdout: Pipe,
    pub stderr: Pipe,
}

impl From<Exec> for Piped {
    fn from(Exec { stdin, stdout, stderr, exit_code }: Exec) -> Self {
        Self { exit_code, stdin, stdout: Pipe::new(stdout), stderr: Pipe::new(stderr) }
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self, HostError> {
        command.process_group(0).spawn().map(Self).map_err(|error| {
            let program = command.as_std().get_program().display();
            let advice =
                if error.kind() == std::io::ErrorKind::NotFound { "; install it, or add it to PATH" } else { "" };
            HostError::Unreachable(format!("cannot run {program} on this machine: {error}{advice}"))
        })
    }

    pub fn piped(command: &mut Command) -> Result<Piped, HostError> {
        let mut process = Self::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let ((stdin, stdout), stderr) = (process.0.stdin.take().zip(process.0.stdout.take()))
            .zip(process.0.stderr.take())
            .ok_or_else(|| HostError::Unreachable("a child process has no pipes".to_owned()))?;
        let exit_code = Box::pin(async move { process.exit_code().await });
        Ok(Exec { stdin: Box::new(stdin), stdout: Box::new(stdout), stderr: Box::new(stderr), exit_code }.into())
    }

    /// `None` if a signal ended it.
    pub async fn exit_code(&mut self) -> Option<i32> {
        self.0.wait().await.ok()?.code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // There is an id only until the child is reaped, so it cannot have passed to another process.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
