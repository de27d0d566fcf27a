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
    failure::last_words,
    link::{Link, promptly},
    lock,
    script::Script,
};

const MAX_REPLY_MIB: usize = 16;

pub struct NodeBinary {
    path: PathBuf,
    digest: OnceCell<Digest>,
}

impl NodeBinary {
    pub fn new(path: PathBuf) -> Self {
        Self { path, digest: OnceCell::new() }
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
        let look = Script::new(r#"uname -m; [ ! -x "$1" ] || sha256sum <"$1""#, [self.node_binary_path()])?;
        let found = promptly(link.run(&look, tokio::io::empty(), MAX_REPLY_MIB)).await?;
        let found = String::from_utf8_lossy(&found);
        let mut found = found.split_whitespace();
        let arch = Arch::new(found.next().unwrap_or_default());
        let binary = self.node_binaries.get(&arch).ok_or_else(|| {
            HostError::Failed(format!("there is no refit for Linux on {arch}; give one with --node-binary {arch}=PATH"))
        })?;
        let digest = binary.digest().await?.to_string();
        if found.next() == Some(&digest) {
            return Ok(());
        }
        let install = Script::new(include_str!("scripts/install.sh"), [&self.state_dir, &digest, &arch.to_string()])?;
        send(link, &install, &binary.path).await
    }

    pub(super) async fn send_missing_blobs(&self, link: &Link, steps: &[Step]) -> Result<(), HostError> {
        let blobs = steps.iter().flat_map(Step::blobs).collect::<BTreeSet<_>>().into_iter().collect();
        let missing = match self.serve(link, &Request::Missing { blobs }).await? {
            Reply::Missing { blobs } => blobs,
            other => return Err(unexpected(other)),
        };
        for digest in missing {
            let absent = || HostError::Failed(format!("the artifact {} is not on this machine", digest.short()));
            let path = lock(&self.blobs).get(&digest).cloned().ok_or_else(absent)?;
            let receive = Script::new(r#""$1" host receive "$2""#, [self.node_binary_path(), digest.to_string()])?;
            send(link, &receive, &path).await?;
        }
        Ok(())
    }

    pub(super) async fn serve(&self, link: &Link, request: &Request) -> Result<Reply, HostError> {
        let request = serde_json::to_vec(request).map_err(|error| HostError::Failed(error.to_string()))?;
        let script = Script::new(r#""$1" host serve"#, [self.node_binary_path()])?;
        let reply = link.run(&script, &request[..], MAX_REPLY_MIB).await?;
        serde_json::from_slice(&reply).map_err(|error| {
            let said = last_words(&String::from_utf8_lossy(&reply)).unwrap_or_default();
            HostError::Failed(format!("cannot understand the host's reply {said:?}: {error}"))
        })
    }

    fn node_binary_path(&self) -> String {
        format!("{}/bin/refit", self.state_dir)
    }
}

/// The error for any reply but the one that a request hopes for.
pub fn unexpected(reply: Reply) -> HostError {
    match reply {
        Reply::Fenced { epoch } => HostError::Fenced(epoch),
        Reply::Failed { error } => HostError::Failed(error),
        Reply::Done | Reply::Missing { .. } | Reply::Started { .. } => {
            HostError::Failed("the host's reply does not fit the request; is its refit of another version?".to_owned())
        }
    }
}

async fn send(link: &Link, receiver: &Script, path: &Path) -> Result<(), HostError> {
    let file = File::open(path).await.map_err(|error| unreadable(path, &error))?;
    link.run(receiver, file, MAX_REPLY_MIB).await.map(drop)
}

fn unreadable(path: &Path, error: &io::Error) -> HostError {
    HostError::Failed(format!("cannot read {} on this machine: {error}", path.display()))
}
