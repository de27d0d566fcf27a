//! The way to one host, and to root on it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::channel::mpsc::Sender;
use refit_model::host::HostError;
use tokio::{
    io::AsyncRead,
    process::Command,
    sync::{Mutex, Semaphore},
    time::timeout,
};

use super::{
    arguments::{self, Role},
    master::{Master, Masters},
    process::{Piped, Process},
    script::{Elevation, Marks, Script},
    session::{NotBegun, Session},
};
use crate::{Login, Pods, Route, Secret, Sudo};

const DEADLINE: Duration = Duration::from_secs(20);
/// Leaves some of sshd's default MaxSessions of 10 to dialled streams. Past that limit ssh logs in afresh.
const CONCURRENT_SCRIPTS: usize = 6;

pub enum Way {
    /// To the machine that refit runs on.
    Local,
    Ssh(Box<Master>),
    Pod {
        pods: Arc<dyn Pods>,
        node: String,
    },
}

pub struct Link {
    pub way: Way,
    sudo: Sudo,
    /// A password is not tried again once it has failed, since that would lock the account.
    password_failure: OnceLock<HostError>,
    scripts: Semaphore,
    /// Held during a visit. Each keeps a script waiting, so several at once could leave no turn for their work.
    pub visit: Arc<Mutex<()>>,
}

impl Link {
    pub fn new(login: Login, fallback_password: Option<&Secret>, masters: &Arc<Masters>) -> Self {
        let way = match login.route {
            Route::Local => Way::Local,
            Route::Ssh(target) => Way::Ssh(Box::new(Master::new(target, masters))),
        };
        let sudo = match login.sudo {
            Sudo::Allowed { password: Ok(None) | Err(_) } if fallback_password.is_some() => {
                Sudo::Allowed { password: Ok(fallback_password.cloned()) }
            }
            sudo => sudo,
        };
        Self::by(way, sudo)
    }

    /// Its scripts are root from the start.
    pub fn through_pod(pods: Arc<dyn Pods>, node: &str) -> Self {
        Self::by(Way::Pod { pods, node: node.to_owned() }, Sudo::Allowed { password: Ok(None) })
    }

    fn by(way: Way, sudo: Sudo) -> Self {
        Self {
            way,
            sudo,
            password_failure: OnceLock::new(),
            scripts: Semaphore::new(CONCURRENT_SCRIPTS),
            visit: Arc::default(),
        }
    }

    /// What may take longer than a short call's deadline, and so comes before the first.
    pub async fn prepare(&self) -> Result<(), HostError> {
        if let Way::Pod { pods, node } = &self.way { pods.prepare(node).await } else { Ok(()) }
    }

    /// Runs a script as root and returns its output. Getting it to begin has a deadline, and its work has none.
    pub async fn run(
        &self,
        script: &Script,
        input: impl AsyncRead + Unpin,
        limit_mib: usize,
    ) -> Result<Vec<u8>, HostError> {
        let (_turn, marks) = (self.scripts.acquire().await, Marks::new());
        let session = self.begin(script, &marks).await?;
        session.finish(input, async |output, end| output.take_until(end, limit_mib << 20).await).await
    }

    /// The same for output of any size, which counts only if this succeeds.
    pub async fn stream(&self, script: &Script, pieces: Sender<Vec<u8>>) -> Result<(), HostError> {
        let (_turn, marks) = (self.scripts.acquire().await, Marks::new());
        let session = self.begin(script, &marks).await?;
        session.finish(tokio::io::empty(), async |output, end| output.forward_until(end, pieces).await).await
    }

    async fn begin<'a>(&self, script: &Script, marks: &'a Marks) -> Result<Session<'a>, HostError> {
        let (elevation, password) = self.elevation();
        promptly(async {
            let child = self.spawn(&script.framed_as_root(marks, elevation)).await?;
            Session::begin(child, marks, password).await.map_err(|why| self.explain(why))
        })
        .await
    }

    /// Starts a script as the user who logs in.
    pub async fn spawn(&self, script: &Script) -> Result<Piped, HostError> {
        let mut command = match &self.way {
            Way::Pod { pods, node } => return pods.exec(node, script.text()).await.map(Piped::from),
            Way::Ssh(master) => arguments::ssh(&master.target, Role::Client(&master.socket().await?)),
            Way::Local => {
                let mut shell = Command::new("sh");
                shell.arg("-c");
                shell
            }
        };
        Process::piped(command.arg(script.command_line()))
    }

    fn elevation(&self) -> (Elevation, Option<&Secret>) {
        match &self.sudo {
            Sudo::RuledOut(_) => (Elevation::Never, None),
            // sudo reads one line, and would leave the rest of a longer password to the script.
            Sudo::Allowed { password: Ok(Some(password)) }
                if self.password_failure.get().is_none() && !password.expose().contains(['\n', '\r']) =>
            {
                (Elevation::WithPassword, Some(password))
            }
            Sudo::Allowed { .. } => (Elevation::WithoutPassword, None),
        }
    }

    pub fn explain(&self, why: NotBegun) -> HostError {
        let (said, took_password) = match why {
            NotBegun::Connection(error) => return error,
            NotBegun::Ended(said) => return HostError::LoginRefused(said),
            NotBegun::Sudo { said, took_password } => (said.unwrap_or_else(|| "sudo failed".to_owned()), took_password),
        };
        if took_password {
            let _ = self.password_failure.set(HostError::NoRoot(format!("sudo did not accept the password: {said}")));
        }
        self.password_failure.get().cloned().unwrap_or_else(|| {
            HostError::NoRoot(match &self.sudo {
                Sudo::RuledOut(error) => error.to_string(),
                Sudo::Allowed { password: Err(error) } => format!("{said}; {error}"),
                Sudo::Allowed { password: Ok(None) } => {
                    format!("{said}; log in as root, or as a user who may use sudo, and give its password if it asks")
                }
                Sudo::Allowed { password: Ok(Some(_)) } => match self.elevation() {
                    (_, Some(_)) => said,
                    (_, None) => format!("{said}; the sudo password has a line break in it"),
                },
            })
        })
    }
}

/// Puts the deadline of short calls on `call`.
pub async fn promptly<T>(call: impl Future<Output = Result<T, HostError>>) -> Result<T, HostError> {
    let late = |_| HostError::Unreachable(format!("no answer within {} seconds", DEADLINE.as_secs()));
    timeout(DEADLINE, call).await.map_err(late)?
}
