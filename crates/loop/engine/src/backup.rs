//! Taking a backup: etcd's snapshot, and the files that a restore needs beside it.

use futures::future::join_all;
use refit_distro::Distribution;
use refit_model::{
    Snapshot,
    backup::{Backup, BackupInfo},
};

use crate::world::{Clock, Etcd, Hosts, Parts, Store};

/// Backs up from a healthy member, with the files of every control-plane host that the snapshot has facts of.
pub async fn take_backup(
    world: &impl Parts,
    distribution: &dyn Distribution,
    snapshot: &Snapshot,
    label: &str,
) -> Result<Backup, String> {
    let etcd = snapshot.etcd.as_ref().ok_or("etcd was not asked")?;
    // An alarm does not keep a member from giving a snapshot, and it is just when one is wanted. The leader is spared.
    let readable = etcd.answers().filter(|(_, member)| member.read_error.is_none());
    let (source, member) = readable
        .min_by_key(|(_, member)| member.leader == Some(member.id))
        .ok_or_else(|| format!("no etcd member can serve a read: {}", etcd.problems().join("; ")))?;
    let endpoint = snapshot.host(source).and_then(|facts| distribution.etcd_member(source, facts));
    let endpoint = endpoint.ok_or_else(|| format!("{source} runs no etcd member"))?;

    let reachable = snapshot.control_plane().filter_map(|node| Some((&node.name, snapshot.host(&node.name)?)));
    let archives = reachable.map(async |(host, facts)| {
        match world.hosts().archive(host, &distribution.backup_paths(facts)).await {
            Ok(archive) => Ok((host.clone(), archive)),
            Err(error) => Err(format!("cannot collect the PKI and manifests of {host}: {error}")),
        }
    });
    let files = join_all(archives).await.into_iter().collect::<Result<_, _>>()?;

    let info = BackupInfo {
        label: label.to_owned(),
        taken_at: world.clock().now(),
        source: source.to_owned(),
        etcd_version: member.version.clone(),
        kubernetes_version: snapshot.api_server_versions().map(|(_, version)| version.clone()).min(),
    };
    let stream = world
        .etcd()
        .snapshot(&endpoint)
        .await
        .map_err(|error| format!("etcd on {source} gave no snapshot: {error}"))?;
    world.store().keep(info, stream, files).await
}
