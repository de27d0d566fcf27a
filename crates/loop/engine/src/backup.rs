//! Taking a backup: a snapshot of the datastore, and the files that a restore needs beside it.

use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use refit_distro::{Datastore, Distribution};
use refit_model::{
    Snapshot,
    backup::{Backup, BackupInfo, DatastoreKind},
    etcd::{Endpoints, EtcdView},
};

use crate::world::{Clock, Etcd, Hosts, Parts, SnapshotStream, Store};

/// A backup on its way to a store, as [`Store::keep`] takes it.
pub type Incoming = (BackupInfo, SnapshotStream, Vec<(String, Vec<u8>)>);

pub async fn take_backup(
    world: &impl Parts,
    distribution: &dyn Distribution,
    snapshot: &Snapshot,
    label: &str,
) -> Result<Backup, String> {
    let (info, stream, files) = begin_backup(world, distribution, snapshot, label).await?;
    world.store().keep(info, stream, files).await
}

/// With the files of every control-plane host that the snapshot has facts of.
pub async fn begin_backup(
    world: &impl Parts,
    distribution: &dyn Distribution,
    snapshot: &Snapshot,
    label: &str,
) -> Result<Incoming, String> {
    let files = collect_files(world, distribution, snapshot).await?;
    let (now, kubernetes_version) =
        (world.clock().now(), snapshot.api_server_versions().map(|(_, it)| it.clone()).min());
    let (info, stream) = match distribution.datastore(snapshot) {
        Datastore::Etcd => {
            let view = snapshot.etcd.as_ref().ok_or("etcd was not asked")?;
            begin_etcd_backup(world.etcd(), &distribution.etcd_members(snapshot), view, label, now).await?
        }
        Datastore::Sqlite { host, path } => {
            let stream = world.hosts().copy_database(&host, &path).await;
            let stream = stream.map_err(|error| format!("{host} gave no copy of {path}: {error}"))?;
            (info(label, now, DatastoreKind::Sqlite, Some(host)), stream)
        }
        Datastore::External => (info(label, now, DatastoreKind::External, None), stream::empty().boxed_local()),
    };
    if files.is_empty() {
        return Err("no control-plane host can be reached, and a restore needs their files".to_owned());
    }
    Ok((BackupInfo { kubernetes_version, ..info }, stream, files))
}

/// An alarm does not keep a member from giving a snapshot, and it is just when one is wanted. The leader is spared.
pub async fn begin_etcd_backup(
    etcd: &impl Etcd,
    members: &Endpoints,
    view: &EtcdView,
    label: &str,
    now: Timestamp,
) -> Result<(BackupInfo, SnapshotStream), String> {
    let readable = view.followers_first().into_iter().find(|(_, member)| member.read_error.is_none());
    let (name, member) =
        readable.ok_or_else(|| format!("no etcd member can serve a read: {}", view.problems().join("; ")))?;
    let endpoint = members.get(name).ok_or_else(|| format!("{name} runs no etcd member"))?.clone()?;
    let stream = etcd.snapshot(&endpoint).await.map_err(|error| format!("etcd on {name} gave no snapshot: {error}"))?;
    let info = info(label, now, DatastoreKind::Etcd, Some(name.to_owned()));
    Ok((BackupInfo { etcd_version: Some(member.version.clone()), ..info }, stream))
}

fn info(label: &str, taken_at: Timestamp, datastore: DatastoreKind, source: Option<String>) -> BackupInfo {
    BackupInfo { label: label.to_owned(), taken_at, datastore, source, etcd_version: None, kubernetes_version: None }
}

async fn collect_files(
    world: &impl Parts,
    distribution: &dyn Distribution,
    snapshot: &Snapshot,
) -> Result<Vec<(String, Vec<u8>)>, String> {
    let reachable = snapshot.control_plane().filter_map(|node| Some((node, snapshot.host(&node.name)?)));
    let archives = reachable.map(async |(node, facts)| {
        let failed = |error: String| format!("cannot collect the keys and settings of {}: {error}", node.name);
        let paths = distribution.backup_paths(node, facts).map_err(failed)?;
        let archive = world.hosts().archive(&node.name, &paths).await.map_err(|error| failed(error.to_string()))?;
        Ok((node.name.clone(), archive))
    });
    join_all(archives).await.into_iter().collect()
}
