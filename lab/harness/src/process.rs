//! Running programs: to their end, or in the background without ever leaving one behind.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Runs a command to its end. Any status but success is an error that names the command.
pub trait Run {
    /// Lets the command write to this process's stdout and stderr.
    fn run(&mut self) -> Result<()>;
    /// Returns stdout, less trailing white space. An error quotes stderr.
    fn text(&mut self) -> Result<String>;
    /// As [`Run::text`], with `input` on stdin.
    fn feed(&mut self, input: &str) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("starting `{}`", describe(self)))?;
        ensure!(status.success(), "`{}` ended with {status}", describe(self));
        Ok(())
    }

    fn text(&mut self) -> Result<String> {
        let output = self.output().with_context(|| format!("starting `{}`", describe(self)))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{}` ended with {}: {}", describe(self), output.status, stderr.trim_end());
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }

    fn feed(&mut self, input: &str) -> Result<String> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        self.stdin(stdin).text()
    }
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}

/// A background process that dies, with all its children, when this value is dropped or this process ends.
///
/// That holds for `kill -9` and for values in statics too: a watcher in the child's process group waits for a pipe
/// from this process to close, and then kills the group.
#[derive(Debug)]
pub struct Tethered {
    child: Child,
}

impl Tethered {
    /// Starts `command`'s program, with its arguments and environment, writing stdout and stderr to `log`.
    pub fn spawn(command: &Command, log: File) -> Result<Self> {
        Self::spawn_with(command, log.try_clone()?, log)
    }

    /// As [`Tethered::spawn`], with a file for each stream.
    pub fn spawn_with(command: &Command, stdout: File, stderr: File) -> Result<Self> {
        // Forked twice, so that the program does not find a child that it never started.
        const WATCH_THEN_EXEC: &str = r#"exec 3<&0; ( (read -r _ <&3; kill -KILL 0) & ); exec "$@" 3<&- </dev/null"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", WATCH_THEN_EXEC, "sh"]).arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        shell.process_group(0).stdin(Stdio::piped()).stdout(stdout).stderr(stderr);
        Ok(Self { child: shell.spawn().with_context(|| format!("starting `{}`", describe(command)))? })
    }

    /// How the process ended, or `None` while it runs.
    pub fn status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// Does what `kill -9` does: the process dies, and its children are left running.
    pub fn kill(&mut self) -> Result<()> {
        kill_process(self.pid()?, Signal::KILL)?;
        // `Child::wait` would close the pipe to the watcher.
        let tether = self.child.stdin.take();
        self.child.wait()?;
        self.child.stdin = tether;
        Ok(())
    }

    /// Does what Ctrl-C does: the process and its children get SIGINT.
    pub fn interrupt(&mut self) -> Result<()> {
        Ok(kill_process_group(self.pid()?, Signal::INT)?)
    }

    /// Stops the process where it is. Its children go on, since the watcher is among them.
    pub fn freeze(&mut self) -> Result<()> {
        Ok(kill_process(self.pid()?, Signal::STOP)?)
    }

    pub fn wake(&mut self) -> Result<()> {
        Ok(kill_process(self.pid()?, Signal::CONT)?)
    }

    fn pid(&mut self) -> Result<Pid> {
        ensure!(self.status()?.is_none(), "the process has ended already");
        Ok(Pid::from_child(&self.child))
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
