//! The upgrade's record, which is kept off the cluster, beside the backups.

use refit_model::{
    Format, Snapshot,
    backup::{ClusterIdentity, Record, RecordedHost},
    goal::{Before, Goal},
    host::HostFacts,
    node::Node,
    rollout::Rollout,
    step::Op,
};

use crate::{
    setback::Setback,
    world::{Parts, Store},
};

pub(crate) async fn load(world: &impl Parts) -> Result<Option<Record>, Setback> {
    world.store().load_record().await.map_err(Setback::Refused)
}

pub(crate) async fn save(world: &impl Parts, record: &Record, expected: Option<&Record>) -> Result<(), Setback> {
    let saved = world.store().save_record(record, expected).await.map_err(Setback::Refused)?;
    if saved { Ok(()) } else { Err(Setback::Raced) }
}

/// Starts the goal's record, unless it has one. `previous` must have been read before the goal was established, or it
/// might be that of a later upgrade.
pub(crate) async fn begin(
    world: &impl Parts,
    previous: Option<Record>,
    cluster: &ClusterIdentity,
    goal: &Goal,
    snapshot: &Snapshot,
    rollouts: &[Rollout],
) -> Result<(), Setback> {
    if previous.as_ref().is_some_and(|record| record.goal.id == goal.id) {
        return Ok(());
    }
    let mut record = Record {
        format: Format,
        cluster: cluster.clone(),
        goal: goal.clone(),
        completed: false,
        hosts: Default::default(),
        pinned: previous.as_ref().map(|record| record.pinned.clone()).unwrap_or_default(),
        way_back: None,
    };
    for node in snapshot.nodes.values() {
        let (addresses, before) = (node.addresses.clone(), before(node, snapshot));
        let host = RecordedHost { addresses, control_plane: node.is_control_plane(), before, kept_files: Vec::new() };
        record.hosts.insert(node.name.clone(), host);
    }
    for target in rollouts.iter().flat_map(|rollout| &rollout.targets) {
        let Some(host) = record.hosts.get_mut(&target.host) else { continue };
        for op in &target.step.ops {
            match op {
                Op::ReplaceFile { path, .. } if !host.kept_files.contains(path) => host.kept_files.push(path.clone()),
                _ => {}
            }
        }
    }
    save(world, &record, previous.as_ref()).await
}

fn before(node: &Node, snapshot: &Snapshot) -> Before {
    let (name, manifests) = (&node.name, snapshot.host(&node.name).into_iter().flat_map(|host| &host.manifests));
    Before {
        kubelet: node.kubelet.clone(),
        api_server: snapshot.api_server_version(name).cloned(),
        etcd: snapshot.etcd.as_ref().and_then(|etcd| Some(etcd.0.get(name)?.as_ref().ok()?.version.clone())),
        images: manifests
            .filter(|(_, pod)| !pod.image.is_empty())
            .map(|(path, pod)| (path.clone(), pod.image.clone()))
            .collect(),
    }
}

/// Whether a backup that is taken now holds nothing that the goal's old versions could not read.
pub(crate) fn is_before_the_change(goal: &Goal, snapshot: &Snapshot) -> bool {
    let has_crossed = |host: &HostFacts| {
        host.journal.steps.values().any(|entry| entry.forward_only && goal.rollout_of(&entry.step.id).is_some())
    };
    snapshot.control_plane().all(|node| snapshot.host(&node.name).is_some_and(|host| !has_crossed(host)))
        && snapshot.api_server_versions().all(|(_, version)| version.minors_ahead_of(&goal.from) == 0)
}

pub(crate) async fn amend(world: &impl Parts, goal: &Goal, change: impl FnOnce(&mut Record)) -> Result<(), Setback> {
    let gone = || Setback::Refused("the upgrade's record beside the backups is gone".to_owned());
    let stored = load(world).await?.ok_or_else(gone)?;
    if stored.goal.id != goal.id {
        return Err(Setback::Refused("the record beside the backups is another upgrade's".to_owned()));
    }
    let mut record = stored.clone();
    change(&mut record);
    save(world, &record, Some(&stored)).await
}
