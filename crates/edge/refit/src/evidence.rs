//! Puts a dossier together, from files or from a live cluster.

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use refit_cluster::Kube;
use refit_diagnose::why::{API_SERVER, Need, needs};
use refit_dumps::{Purpose, Reader};
use refit_engine::world::ReadError;
use refit_model::{
    Digest,
    backup::ClusterIdentity,
    dossier::{Dossier, Log, ObjectId},
};
use serde_json::json;

use crate::{listing::read_objects, live::Live, view};

const LOGS_AT_ONCE: usize = 8;

/// `-` is standard input.
pub fn from_files(paths: &[PathBuf], purpose: Purpose) -> Result<Dossier> {
    let mut reader = Reader::new(purpose);
    for path in paths {
        if path == Path::new("-") {
            reader.read_stream("stdin", io::stdin().lock());
        } else {
            reader.read_path(path).with_context(|| format!("cannot read {}", path.display()))?;
        }
    }
    Ok(reader.finish())
}

/// For a command whose result has no place for what was skipped, and that needs the nodes.
pub fn cluster_from_files(paths: &[PathBuf], purpose: Purpose) -> Result<(ClusterIdentity, Dossier)> {
    let dossier = from_files(paths, purpose)?;
    view::skipped(&dossier.skipped);
    let cluster = saved_cluster(paths);
    if !shows_a_cluster(&dossier) {
        bail!("{} shows no nodes; give a dump, or the output of `kubectl get nodes -o yaml`", cluster.server);
    }
    Ok((cluster, dossier))
}

pub fn saved_cluster(paths: &[PathBuf]) -> ClusterIdentity {
    let server = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    ClusterIdentity { name: "dump".to_owned(), fingerprint: Digest::of(server.as_bytes()), server }
}

pub fn shows_a_cluster(dossier: &Dossier) -> bool {
    ["Node", "ClusterVersion"].iter().any(|kind| dossier.all(kind).next().is_some())
}

/// Reads the objects, and then just the logs that they point to. What cannot be read is noted, and the rest goes on.
pub async fn from_cluster(live: &Live, use_ssh: bool, purpose: Purpose) -> Result<(Dossier, Timestamp)> {
    let now = Timestamp::now();
    let mut reader = match read_objects(&live.cluster, purpose, now).await {
        Err(error @ ReadError::Unavailable(_)) => return Ok((without_api(live, use_ssh, error, now).await?, now)),
        outcome => outcome?,
    };
    let dossier = reader.dossier();
    live.introduce(&dossier.snapshot());

    let wanted = needs(dossier).into_iter().filter(|need| use_ssh || matches!(need, Need::Log { .. }));
    let mut fetched = stream::iter(wanted).map(|need| fetch(live, need)).buffered(LOGS_AT_ONCE);
    while let Some((name, log, text)) = fetched.next().await {
        match text {
            Ok(text) => reader.add_live_log(&name, log, &text, now),
            Err(error) => reader.skip(&name, error),
        }
    }
    Ok((reader.finish(), now))
}

pub async fn for_check(cluster: &Kube) -> Result<Dossier> {
    Ok(read_objects(cluster, Purpose::Check, Timestamp::now()).await?.finish())
}

async fn fetch(live: &Live, need: Need) -> (String, Log, Result<Vec<u8>>) {
    match need {
        Need::Log { pod, container, previous } => {
            let text = live.cluster.log(&pod, &container, previous).await.map_err(Into::into);
            (
                format!("log of {pod}, container {container}"),
                Log { about: Some(pod), container, previous, ..Log::default() },
                text,
            )
        }
        Need::Journal { node } => {
            let text = live.ssh.recent_logs(&node, false).await.map_err(Into::into);
            (format!("journal of {node}"), Log { about: Some(ObjectId::node(&node)), ..Log::default() }, text)
        }
    }
}

/// The control plane's hosts can still tell why the API is down. If none answers either, the trouble may be here.
async fn without_api(live: &Live, use_ssh: bool, error: ReadError, now: Timestamp) -> Result<Dossier> {
    let hosts = if use_ssh { live.known_control_plane().await? } else { Default::default() };
    let logs = futures::future::join_all(hosts.keys().map(|host| live.ssh.recent_logs(host, true))).await;
    if !logs.iter().any(Result::is_ok) {
        bail!("{error}; with --inventory, refit asks the control plane's hosts why");
    }
    let (mut reader, name) = (Reader::default(), live.cluster.identity().name);
    let status = json!({"conditions": [{"type": "Available", "status": "False", "message": error.to_string()}]});
    reader.add_live_object(API_SERVER, &json!({"metadata": {"name": name}, "status": status}), now);
    for (host, text) in hosts.keys().zip(logs) {
        let about = Some(ObjectId::new(API_SERVER, "", &name));
        match text {
            Ok(text) => reader.add_log_from_host(host, Log { about, ..Log::default() }, &text, now),
            Err(error) => reader.skip(&format!("journal of {host}"), error),
        }
    }
    Ok(reader.finish())
}
