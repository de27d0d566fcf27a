//! One multiplexed connection for each host, opened when it is needed and again when it has gone.

use std::{
    env,
    fs::{self, Permissions},
    io::{self, Read, Seek, Write},
    os::unix::{fs::PermissionsExt, net},
    path::{Path, PathBuf},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use refit_model::host::HostError;
use tempfile::TempDir;
use tokio::{
    io::AsyncReadExt,
    net::UnixStream,
    process::Command,
    sync::{Mutex, Semaphore},
    time::timeout,
};

use super::{
    arguments::{self, Role},
    failure::{self, SSH_FAILED},
    process::Process,
};
use crate::SshTarget;

/// A socket's path may have 104 bytes on macOS, and ssh adds 17 to the name that it is given.
const MAX_PARENT_BYTES: usize = 55;
/// Below sshd's default MaxStartups of 10, past which a jump host drops connections at random.
const LOGINS_THROUGH_JUMP_HOSTS: usize = 8;
const LOCAL_ANSWER_TIME: Duration = Duration::from_secs(2);

/// What the masters of all hosts share.
pub struct Masters {
    sockets: TempDir,
    sockets_made: AtomicU64,
    jump_host_logins: Semaphore,
}

pub struct Master {
    pub target: SshTarget,
    socket: Mutex<Option<PathBuf>>,
    shared: Arc<Masters>,
}

impl Masters {
    pub fn new() -> io::Result<Self> {
        // ssh expands `%`, `$` and `~` in the path, and splits it at spaces.
        let is_plain = |path: &str| path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c));
        let is_usable = |path: &PathBuf| {
            path.is_dir() && path.to_str().is_some_and(|path| path.len() <= MAX_PARENT_BYTES && is_plain(path))
        };
        let parent = Some(env::temp_dir()).filter(is_usable).unwrap_or_else(|| "/tmp".into());
        Ok(Self {
            sockets: tempfile::Builder::new()
                .prefix("refit-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?,
            sockets_made: AtomicU64::new(0),
            jump_host_logins: Semaphore::new(LOGINS_THROUGH_JUMP_HOSTS),
        })
    }

    /// Never the same twice: a master removes its socket when it ends, which may be after its successor began.
    fn new_socket_path(&self) -> PathBuf {
        self.sockets.path().join(self.sockets_made.fetch_add(1, Ordering::Relaxed).to_string())
    }
}

impl Master {
    pub fn new(target: SshTarget, shared: &Arc<Masters>) -> Self {
        Self { target, socket: Mutex::new(None), shared: shared.clone() }
    }

    /// The socket of a master that answers.
    pub async fn socket(&self) -> Result<PathBuf, HostError> {
        let mut current = self.socket.lock().await;
        if let Some(socket) = &*current {
            if answers(socket).await {
                return Ok(socket.clone());
            }
            let _ = fs::remove_file(socket);
        }
        let socket = current.insert(self.shared.new_socket_path());
        self.log_in(socket).await?;
        Ok(socket.clone())
    }

    async fn log_in(&self, socket: &Path) -> Result<(), HostError> {
        let _turn = if self.target.has_jump_host() { self.shared.jump_host_logins.acquire().await.ok() } else { None };
        let Some(mut complaint) = self.complaint_of(&mut arguments::ssh(&self.target, Role::Master(socket))).await?
        else {
            return Ok(());
        };
        // A master that persists silences its jump host, whose own words only a login without one brings out.
        if ["closed by UNKNOWN", "exchange_identification"].iter().any(|text| complaint.contains(text)) {
            let mut alone = arguments::ssh(&self.target, Role::Alone);
            complaint = self.complaint_of(alone.arg("exit")).await?.unwrap_or(complaint);
        }
        Err(failure::of_ssh(&complaint))
    }

    /// What ssh said, if it failed. That goes to a file, since a master in the background may hold a pipe open.
    async fn complaint_of(&self, ssh: &mut Command) -> Result<Option<String>, HostError> {
        let local = |error: io::Error| HostError::Unreachable(format!("cannot keep ssh's messages: {error}"));
        let mut log = tempfile::tempfile_in(self.shared.sockets.path()).map_err(local)?;
        ssh.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone().map_err(local)?);
        if Process::spawn(ssh)?.exit_code().await.is_some_and(|code| code != SSH_FAILED) {
            return Ok(None);
        }
        let mut said = Vec::new();
        log.rewind().and_then(|()| log.read_to_end(&mut said)).map_err(local)?;
        Ok(Some(String::from_utf8_lossy(&said).into_owned()))
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        if let Some(socket) = self.socket.get_mut() {
            // If this fails the master is gone already, or will go once it is idle.
            let _ = terminate(socket);
        }
    }
}

/// A master greets whoever connects. One that is frozen accepts the connection and says nothing.
async fn answers(socket: &Path) -> bool {
    let greeting = async { UnixStream::connect(socket).await?.read(&mut [0; 64]).await };
    matches!(timeout(LOCAL_ANSWER_TIME, greeting).await, Ok(Ok(1..)))
}

/// What `ssh -O exit` sends (OpenSSH's PROTOCOL.mux), without a process for each host and with a time limit.
fn terminate(socket: &Path) -> io::Result<()> {
    const HELLO: [u32; 3] = [8, 0x0000_0001, 4];
    const TERMINATE: [u32; 3] = [8, 0x1000_0005, 0];
    let mut master = net::UnixStream::connect(socket)?;
    master.set_read_timeout(Some(LOCAL_ANSWER_TIME))?;
    master.write_all(&HELLO.into_iter().chain(TERMINATE).flat_map(u32::to_be_bytes).collect::<Vec<_>>())?;
    master.read_to_end(&mut Vec::new()).map(drop)
}
