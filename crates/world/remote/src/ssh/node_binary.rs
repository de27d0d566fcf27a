//! Getting refit's host part onto a host.

use std::path::PathBuf;

use refit_model::{Digest, host::HostError, node::Arch};
use tokio::{fs::File, sync::OnceCell};

use super::{
    Ssh,
    bundle::{Bundle, running_executable},
    elf::check_node_binary,
    link::{Link, promptly},
    script::Script,
    stage::{MAX_REPLY_MIB, send, unreadable},
};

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
}
