//! What can go wrong on a host, in words that reach the administrator unchanged.

use std::{
    io,
    path::{Path, PathBuf},
};

use refit_model::{
    Digest,
    machine::{CORE_USER, FORCE_FILE},
    rehearsal::Obstruction,
    text::size,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("cannot use the journal {}", path.display())]
    Journal { path: PathBuf, source: serde_json::Error },
    #[error("cannot understand the request; the refit on this host may be of another release")]
    Request(#[source] serde_json::Error),
    #[error("cannot send the reply")]
    Reply(#[source] io::Error),
    #[error("{} has the SHA-256 {found} instead of {expected}; run refit again to send it anew", path.display())]
    WrongDigest { path: PathBuf, expected: Digest, found: Digest },
    #[error("cannot replace {}: it does not exist", .0.display())]
    Absent(PathBuf),
    #[error("cannot replace {}: it is not a regular file", .0.display())]
    NotAFile(PathBuf),
    #[error("cannot replace {}: the package {package} owns it; upgrade that package instead", path.display())]
    Owned { path: PathBuf, package: String },
    #[error("cannot change {}: {obstruction}", path.display())]
    Obstructed { path: PathBuf, obstruction: Obstruction },
    #[error("cannot write in {}", folder.display())]
    Unwritable { folder: PathBuf, source: io::Error },
    #[error("cannot give a new file the owner, mode and security label of {}", path.display())]
    Unlabelled { path: PathBuf, source: io::Error },
    #[error("cannot edit {}: it holds {from:?} {times} times and not once; see who has changed it", path.display())]
    NotOnce { path: PathBuf, from: String, times: usize },
    #[error("cannot give a program the file {0:?}: name it by a relative path without `..`")]
    FileName(String),
    #[error("cannot read {}: a trial's files are too large or too many; ask for fewer", .0.display())]
    TooMuchToRead(PathBuf),
    #[error("{} has {} free and needs {}; make room there", folder.display(), size(*free), size(*needed))]
    NoRoom { folder: PathBuf, free: u64, needed: u64 },
    #[error("cannot move {} to {}, which exists; see who has put it there", from.display(), to.display())]
    InTheWay { from: PathBuf, to: PathBuf },
    #[error("cannot undo {step}: {what} is no longer kept in /var/lib/refit; put the old version back by hand")]
    NotKept { step: String, what: String },
    #[error("cannot undo {step}: {} has been replaced since; undo that first", path.display())]
    ReplacedSince { step: String, path: PathBuf },
    #[error("{unit} does not start {} by itself; take any wrapper out of its command line", program.display())]
    Wrapped { unit: String, program: PathBuf },
    #[error("step {0} is still running here; wait for its outcome")]
    Busy(String),
    #[error(
        "the step did not end within {0} s; see /var/lib/refit/step.log, and allow more with --deadline step=DURATION"
    )]
    TimedOut(u64),
    #[error("a step asks to run a program and names none")]
    NoProgram,
    #[error("{program} {failure}")]
    Program { program: String, failure: String },
    #[error("{unit} did not stay up after {event}: {reason}")]
    UnitDown { unit: String, event: &'static str, reason: String },
    #[error("a step may make one snapshot, and must then reboot once")]
    UnpairedSnapshot,
    #[error("the next boot would start the snapshot {0}; reboot into it or remove it, and try again")]
    Pending(String),
    #[error("the host keeps booting the snapshot {found} in place of {expected}; see its console and boot loader")]
    WrongBoot { expected: String, found: String },
    #[error("the snapshot {snapshot} has booted, and lacks {wanted}; see who has changed it")]
    SnapshotLacks { snapshot: String, wanted: String },
    #[error("the host has not shut down within {0} s; see `systemctl list-jobs` and `systemd-inhibit --list`")]
    NoShutdown(u64),
    #[error("the host has booted, and not as it was told to: {0}; see its boot loader")]
    BootMismatch(String),
    #[error("this host has {0}, which is not what the plan has assumed; plan again from an audit of it")]
    OtherConfiguration(String),
    #[error("{0}; put it back, or have it repaired by creating {FORCE_FILE}")]
    Drifted(String),
    #[error("a configuration needs systemd, which this host has not booted with; keep its node out of the pool")]
    NoSystemd,
    #[error("this host has no user {CORE_USER} for SSH keys or a password; add that user, or leave them out")]
    NoCoreUser,
    #[error("the password hash of {CORE_USER} holds a colon, a space or the like; make one with `openssl passwd -6`")]
    NoPasswordHash,
    #[error("sshd would not read {}; add it to AuthorizedKeysFile, and allow PubkeyAuthentication", .0.display())]
    KeysUnread(PathBuf),
    #[error("kernel arguments need grubby or rpm-ostree, and neither manages this host's boot; leave them out")]
    NoArgumentTool,
    #[error("an OS image needs bootc or rpm-ostree, and neither has booted this host; leave it out")]
    NoImageTool,
    #[error("the configuration needs {0}, which this host lacks; install it")]
    NoTool(&'static str),
    #[error("cannot write {}: this host has no {what} {name}; add it, or give a number", path.display())]
    UnknownOwner { path: PathBuf, what: &'static str, name: String },
    #[error("cannot write {}: {by} is in the way; move it, or choose another path", path.display())]
    Occupied { path: PathBuf, by: String },
    #[error("{0} is refit's own, which it needs in order to undo a step; leave it out")]
    RefitsOwn(String),
    #[error("there is no unit {0} on this host or in its configuration, or it is masked; check its name")]
    NoUnit(String),
    #[error("cannot reload {unit}: {why}; have it restarted instead")]
    CannotReload { unit: String, why: &'static str },
    #[error("{unit} failed: {reason}")]
    UnitFailed { unit: String, reason: String },
    /// Any other reason why a host cannot take a configuration.
    #[error("{0}")]
    Unfit(String),
    #[error("gave up after {seconds} s: {reason}")]
    Unmet { seconds: u64, reason: String },
    #[error("{0}")]
    Runtime(String),
    #[error("{0}")]
    Packages(String),
    #[error("a step cannot be staged or run from a temporary folder; unset REFIT_STATE_DIR")]
    Temporary,
    #[error("`refit host` runs on a cluster's Linux nodes, where refit starts it by itself")]
    NotLinux,
}

/// Names the operation and the path of a failed system call.
pub(crate) trait During<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source: source.into() })
    }
}
