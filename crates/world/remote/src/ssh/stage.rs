//! Getting refit's host part and the artifacts onto a host, and talking to that part.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use refit_model::{
    Digest,
    host::HostError,
    node::Arch,
    step::{Reply, Request, Step},
};
use tokio::{fs::File, sync::OnceCell};

use super::{
    Ssh,
    bundle::{Bundle, running_executable},
    elf::check_node_binary,
    failure::last_words,
    link::{Link, promptly},
    lock,
    script::Script,
};

pub const MAX_REPLY_MIB: usize = 16;
const INSTALL: &str = concat!(include_str!("scripts/receive.sh"), include_str!("scripts/install.sh"));

pub struct NodeBinary {
    path: PathBuf,
    digest: OnceCell<Digest>,
    /// Only for this process's own executable is it certain that this machine has the right libraries.
    is_running: bool,
    bundle: OnceCell<Option<Bundle>>,
}

impl NodeBinary {
    pub fn new(path: PathBuf) -> Self {
        match running_executable(&path) {
            Some(running) => Self::running(running),
            None => Self { path, digest: OnceCell::new(), is_running: false, bundle: OnceCell::new() },
        }
    }

    pub fn running(path: PathBuf) -> Self {
        Self { path, digest: OnceCell::new(), is_running: true, bundle: OnceCell::new() }
    }

    /// Most hosts need none, so failing to gather it is no error. One that does need it asks for a static build.
    async fn bundle(&self) -> Option<&Bundle> {
        let gather = || async {
            let path = self.is_running.then(|| self.path.clone())?;
            tokio::task::spawn_blocking(move || Bundle::of(&path)).await.ok()?.ok()?
        };
        self.bundle.get_or_init(gather).await.as_ref()
    }

    async fn digest(&self) -> Result<Digest, HostError> {
        let hash = || async {
            let file = File::open(&self.path).await?.into_std().await;
            tokio::task::spawn_blocking(|| Digest::of_reader(file)).await?
        };
        self.digest.get_or_try_init(hash).await.copied().map_err(|error| unreadable(&self.path, &error))
    }
}

impl Ssh {
    pub(super) async fn install_node_binary(&self, link: &Link) -> Result<(), HostError> {
        self.install_node_binary_in(link, &self.state_dir).await
    }

    pub(super) async fn install_node_binary_in(&self, link: &Link, state_dir: &str) -> Result<(), HostError> {
        let look = Script::new(r#"uname -m; [ ! -x "$1/bin/refit" ] || sha256sum <"$1/bin/refit""#, [state_dir])?;
        let found = promptly(link.run(&look, tokio::io::empty(), MAX_REPLY_MIB)).await?;
        let found = String::from_utf8_lossy(&found);
        let mut found = found.split_whitespace();
        let arch = Arch::new(found.next().unwrap_or_default());
        let binary = self.node_binaries.get(&arch).ok_or_else(|| {
            HostError::Failed(format!("there is no refit for Linux on {arch}; give one with --node-binary {arch}=PATH"))
        })?;
        check_node_binary(&arch, &binary.path).map_err(|error| HostError::Failed(error.to_string()))?;
        let (arch, digest, installed) = (arch.to_string(), binary.digest().await?.to_string(), found.next());
        if installed == Some(&digest) {
            return Ok(());
        }
        let Some(bundle) = binary.bundle().await else {
            return send(link, &Script::new(INSTALL, [state_dir, &digest, &arch])?, &binary.path).await;
        };
        let wrapper = bundle.wrapper(state_dir);
        let wrapper_digest = Digest::of(wrapper.as_bytes()).to_string();
        if installed == Some(&wrapper_digest) {
            return bundle.complete(link, state_dir).await;
        }
        let install = Script::new(INSTALL, [state_dir, &digest, &arch, &bundle.program_path(state_dir)])?;
        let file = File::open(&binary.path).await.map_err(|error| unreadable(&binary.path, &error))?;
        let runs_as_it_is = link.run(&install, file, MAX_REPLY_MIB).await?.is_empty();
        if runs_as_it_is {
            return Ok(());
        }
        bundle.complete(link, state_dir).await?;
        let install = Script::new(INSTALL, [state_dir, &wrapper_digest, &arch])?;
        link.run(&install, wrapper.as_bytes(), MAX_REPLY_MIB).await.map(drop)
    }

    pub(super) async fn send_missing_blobs(&self, link: &Link, steps: &[Step]) -> Result<(), HostError> {
        let blobs = steps.iter().flat_map(Step::blobs).collect::<BTreeSet<_>>().into_iter().collect();
        let missing = match self.serve(link, &Request::Missing { blobs }).await? {
            Reply::Missing { blobs } => blobs,
            other => return Err(unexpected(other)),
        };
        for digest in missing {
            let path = self.blob_path(digest)?;
            let receive = Script::new(r#""$1" host receive "$2""#, [self.node_binary_path(), digest.to_string()])?;
            send(link, &receive, &path).await?;
        }
        Ok(())
    }

    pub(super) async fn serve(&self, link: &Link, request: &Request) -> Result<Reply, HostError> {
        let script = Script::new(r#""$1" host serve"#, [self.node_binary_path()])?;
        exchange(link, &script, request).await
    }

    /// Where an artifact that was provided lies on this machine.
    pub fn blob_path(&self, digest: Digest) -> Result<PathBuf, HostError> {
        let absent = || HostError::Failed(format!("the artifact {} is not on this machine", digest.short()));
        lock(&self.blobs).get(&digest).cloned().ok_or_else(absent)
    }

    fn node_binary_path(&self) -> String {
        format!("{}/bin/refit", self.state_dir)
    }
}

/// `server` runs `refit host serve`.
pub async fn exchange(link: &Link, server: &Script, request: &Request) -> Result<Reply, HostError> {
    let request = serde_json::to_vec(request).map_err(|error| HostError::Failed(error.to_string()))?;
    let reply = link.run(server, &request[..], MAX_REPLY_MIB).await?;
    serde_json::from_slice(&reply).map_err(|error| {
        let said = last_words(&String::from_utf8_lossy(&reply)).unwrap_or_default();
        HostError::Failed(format!("cannot understand the host's reply {said:?}: {error}"))
    })
}

/// The error for any reply but the one that a request hopes for.
pub fn unexpected(reply: Reply) -> HostError {
    match reply {
        Reply::Fenced { epoch } => HostError::Fenced(epoch),
        Reply::Failed { error } => HostError::Failed(error),
        Reply::Done
        | Reply::Missing { .. }
        | Reply::Started { .. }
        | Reply::Tried(_)
        | Reply::Rehearsed(_)
        | Reply::Audited(_) => {
            HostError::Failed("the host's reply does not fit the request; is its refit of another version?".to_owned())
        }
    }
}

pub async fn send(link: &Link, receiver: &Script, path: &Path) -> Result<(), HostError> {
    let file = File::open(path).await.map_err(|error| unreadable(path, &error))?;
    link.run(receiver, file, MAX_REPLY_MIB).await.map(drop)
}

fn unreadable(path: &Path, error: &io::Error) -> HostError {
    HostError::Failed(format!("cannot read {} on this machine: {error}", path.display()))
}
