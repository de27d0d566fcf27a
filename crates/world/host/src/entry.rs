//! The subcommands of `refit host`, on this machine and its standard streams.

pub use platform::{receive, resume, serve};

#[cfg(target_os = "linux")]
mod platform {
    use std::{
        env,
        io::{self, Write},
        path::PathBuf,
    };

    use refit_model::{
        Digest,
        host::STATE_DIR,
        request::{Reply, Request},
        text::chain,
    };

    use crate::{
        Error, Host,
        linux::{LinuxDisk, LinuxSystem},
    };

    /// Reads one request, and prints its reply as one line. Fails only if that cannot be printed.
    pub fn serve() -> Result<(), Error> {
        let reply = match serde_json::from_reader(io::stdin().lock()) {
            Ok(Request::Stage { .. } | Request::Start(_)) if temporary_state_dir().is_some() => {
                Reply::Failed { error: chain(&Error::Temporary) }
            }
            Ok(request) => this_host().serve(request),
            Err(error) => Reply::Failed { error: chain(&Error::Request(error)) },
        };
        let line = serde_json::to_string(&reply).map_err(io::Error::from);
        line.and_then(|line| writeln!(io::stdout(), "{line}")).map_err(Error::Reply)
    }

    /// Stores standard input as the blob with this digest.
    pub fn receive(digest: Digest) -> Result<(), Error> {
        this_host().receive(digest, io::stdin().lock())
    }

    /// Brings the active step, if there is one, to its outcome.
    pub fn resume() -> Result<(), Error> {
        let host = host_at(STATE_DIR.into());
        if host.journal()?.active().is_some() {
            host.system.await_network_and_runtime();
        }
        host.resume()
    }

    fn this_host() -> Host<LinuxDisk, LinuxSystem> {
        host_at(temporary_state_dir().unwrap_or_else(|| STATE_DIR.into()))
    }

    /// Set for a trial, which must leave nothing on the host.
    fn temporary_state_dir() -> Option<PathBuf> {
        env::var_os("REFIT_STATE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from)
    }

    fn host_at(state_dir: PathBuf) -> Host<LinuxDisk, LinuxSystem> {
        Host { disk: LinuxDisk, system: LinuxSystem::new(state_dir.clone()), state_dir }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use refit_model::Digest;

    use crate::Error;

    pub fn serve() -> Result<(), Error> {
        Err(Error::NotLinux)
    }

    pub fn receive(_: Digest) -> Result<(), Error> {
        Err(Error::NotLinux)
    }

    pub fn resume() -> Result<(), Error> {
        Err(Error::NotLinux)
    }
}
