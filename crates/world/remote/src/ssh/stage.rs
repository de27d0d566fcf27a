//! Talking to refit's host part, and sending it the artifacts that it lacks.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use refit_model::{
    Digest,
    host::HostError,
    request::{Reply, Request},
    step::Step,
};
use tokio::fs::File;

use super::{Ssh, failure::last_words, link::Link, lock, script::Script};

pub const MAX_REPLY_MIB: usize = 16;

impl Ssh {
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

pub fn unreadable(path: &Path, error: &io::Error) -> HostError {
    HostError::Failed(format!("cannot read {} on this machine: {error}", path.display()))
}
