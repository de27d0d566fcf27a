//! Running another program, always with a deadline.
//!
//! Its streams are files and not pipes: nothing can block on them, a daemon that it leaves behind cannot hold them
//! open, and `/dev/stdin` can be read more than once.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::{
        fs::{FileExt, OpenOptionsExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use rustix::{
    fs::{MemfdFlags, memfd_create},
    process::{Pid, Signal, kill_process_group},
};

use super::excerpt;
use crate::{Error, error::During};

/// The same under sudo, SSH and systemd, which each have a shorter one of their own.
pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin:/snap/bin";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Enough to reach past the stack traces of a Go program's panic.
const TAIL_BYTES: u64 = 1 << 20;

pub struct Program {
    command: Command,
    name: String,
    timeout: Duration,
}

struct Captured {
    status: Option<ExitStatus>,
    stdout: String,
    stderr: String,
}

pub fn is_installed(program: &str) -> bool {
    std::env::split_paths(PATH).any(|folder| folder.join(program).is_file())
}

impl Program {
    pub fn new(program: impl AsRef<Path>) -> Self {
        let program = program.as_ref();
        let mut command = Command::new(program);
        command.env("PATH", PATH).process_group(0);
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { command, name, timeout: DEFAULT_TIMEOUT }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(variables);
        self
    }

    pub fn inside(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// What errors call it, in place of its file name.
    pub fn called(self, name: String) -> Self {
        Self { name, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Its standard output.
    pub fn output(self) -> Result<String, Error> {
        self.answer_to("")
    }

    /// Its standard output, given this input.
    pub fn answer_to(mut self, input: &str) -> Result<String, Error> {
        let captured = self.capture(input)?;
        self.accept(captured)
    }

    /// Its standard output, which a failure is explained from as well.
    pub fn all_output(mut self) -> Result<String, Error> {
        let captured = self.capture("")?;
        let stderr = format!("{}\n{}", captured.stdout, captured.stderr);
        self.accept(Captured { stderr, ..captured })
    }

    /// Its standard output, or `None` if it says no by exiting with 1.
    pub fn output_if_any(self) -> Result<Option<String>, Error> {
        self.output_unless(1)
    }

    /// The same, for a program that says no with another `code`.
    pub fn output_unless(mut self, code: i32) -> Result<Option<String>, Error> {
        match self.capture("")? {
            Captured { status: Some(status), .. } if status.code() == Some(code) => Ok(None),
            captured => self.accept(captured).map(Some),
        }
    }

    /// Its standard output, also if it fails.
    pub fn output_and_outcome(mut self) -> Result<(String, Result<(), Error>), Error> {
        let captured = self.capture("")?;
        Ok((captured.stdout.clone(), self.accept(captured).map(drop)))
    }

    fn capture(&mut self, input: &str) -> Result<Captured, Error> {
        let path = self.path();
        let mut capture = || {
            let (stdin, stdout, stderr) = (memory_file()?, memory_file()?, memory_file()?);
            stdin.write_all_at(input.as_bytes(), 0)?;
            self.command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
            io::Result::Ok(Captured { status: self.wait()?, stdout: tail(&stdout, 0)?, stderr: tail(&stderr, 0)? })
        };
        capture().during("run", &path)
    }

    fn accept(self, Captured { status, stdout, stderr }: Captured) -> Result<String, Error> {
        let failure = self.failure(status, if stderr.trim().is_empty() { &stdout } else { &stderr });
        self.verdict(failure).map(|()| stdout)
    }

    /// Appends all its output to a log, which only root may read since programs print secrets.
    pub fn log_to(mut self, log: &Path) -> Result<(), Error> {
        let mut file =
            File::options().read(true).append(true).create(true).mode(0o600).open(log).during("open", log)?;
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        writeln!(file, "$ {}", words.collect::<Vec<_>>().join(OsStr::new(" ")).display()).during("write", log)?;
        let start = file.stream_position().during("read", log)?;
        let share = || file.try_clone().during("open", log);
        self.command.stdin(Stdio::null()).stdout(share()?).stderr(share()?);
        let status = self.wait().during("run", &self.path())?;
        let output = tail(&file, start).during("read", log)?;
        let failure = self.failure(status, &output);
        self.verdict(failure.map(|failure| format!("{failure} (all output is in {})", log.display())))
    }

    fn path(&self) -> PathBuf {
        self.command.get_program().into()
    }

    /// `None` if it had to be killed.
    fn wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let (started, mut child) = (Instant::now(), self.command.spawn()?);
        while started.elapsed() < self.timeout {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            std::thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
        }
        kill_process_group(Pid::from_child(&child), Signal::KILL)?;
        child.wait().map(|_| None)
    }

    fn failure(&self, status: Option<ExitStatus>, output: &str) -> Option<String> {
        let ending = match status {
            Some(status) if status.success() => return None,
            Some(status) => format!("failed ({status})"),
            None => format!("was killed at its deadline, after {} s", self.timeout.as_secs_f64().round()),
        };
        Some(match excerpt::last_words(output) {
            Some(words) => format!("{ending}: {words}"),
            None => ending,
        })
    }

    fn verdict(self, failure: Option<String>) -> Result<(), Error> {
        failure.map_or(Ok(()), |failure| Err(Error::Program { program: self.name, failure }))
    }
}

fn memory_file() -> io::Result<File> {
    Ok(memfd_create("refit", MemfdFlags::CLOEXEC)?.into())
}

/// From `start` on, or less if that is much.
pub fn tail(mut file: &File, start: u64) -> io::Result<String> {
    file.seek(SeekFrom::Start(start.max(file.metadata()?.len().saturating_sub(TAIL_BYTES))))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
