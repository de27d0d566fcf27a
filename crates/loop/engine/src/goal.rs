//! Keeps the goal in the cluster, and its record off the cluster.

use futures::{StreamExt, stream};
use jiff::SignedDuration;
use refit_model::{
    Format, Snapshot,
    backup::{ClusterIdentity, Record, RecordedHost},
    goal::{Before, ClusterVersion, Goal, HistoryState},
    host::HostFacts,
    ledger::Ledger,
    node::Node,
    rollout::Rollout,
    step::Op,
};

use crate::{
    Event, Outcome, Setup,
    observer::PARALLEL_HOSTS,
    setback::{Setback, insist},
    world::{Clock, Cluster, Hosts, Parts, Store, Stored, Versioned},
};

/// Writes the setup's goal to the cluster, or finds it there. Returns the ClusterVersion as stored.
pub(crate) async fn establish(world: &impl Parts, setup: &Setup) -> Result<ClusterVersion, Setback> {
    let (cluster, goal) = (world.cluster(), &setup.goal);
    let stop = |reason: String| Err(Setback::Final(Outcome::Stopped(reason)));
    let (stored, revision) = Stored::<ClusterVersion>::load(cluster).await?.map(|it| (it.value, it.revision)).unzip();
    let next = match stored {
        Some(stored) if stored.goal.id == goal.id => ClusterVersion { goal: goal.clone(), ..stored },
        // Someone else has set a goal since this one was planned.
        Some(stored) if Some(&stored.goal.id) != setup.follows.as_ref() => match stored.goal.hops == goal.hops {
            true => stored,
            false => return stop(format!("an upgrade to {} was started meanwhile", stored.goal.target())),
        },
        Some(stored) if !stored.is_over() && goal.undoes.is_none() => {
            return stop(format!("the upgrade to {} is under way; finish or abort it first", stored.goal.target()));
        }
        stored => {
            cluster.install().await.or_setback("the ClusterVersion's definition")?;
            ClusterVersion::begin(stored, goal.clone(), world.clock().now())
        }
    };
    // Also when nothing has changed: only a write shows that the read was not stale.
    cluster.save(&next, revision.as_ref()).await.or_setback("the ClusterVersion")?;
    Ok(next)
}

pub(crate) async fn load_record(world: &impl Parts) -> Result<Option<Record>, Setback> {
    world.store().load_record().await.map_err(Setback::Refused)
}

async fn save_record(world: &impl Parts, record: &Record, expected: Option<&Record>) -> Result<(), Setback> {
    let saved = world.store().save_record(record, expected).await.map_err(Setback::Refused)?;
    if saved { Ok(()) } else { Err(Setback::Raced) }
}

/// Starts the goal's record, unless it has one. `previous` must have been read before the goal was established, or it
/// might be that of a later upgrade.
pub(crate) async fn record(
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
    save_record(world, &record, previous.as_ref()).await
}

fn before(node: &Node, snapshot: &Snapshot) -> Before {
    let (name, manifests) = (&node.name, snapshot.host(&node.name).into_iter().flat_map(|host| &host.manifests));
    Before {
        kubelet: node.kubelet.clone(),
        api_server: snapshot.api_servers.get(name).and_then(|server| Some(server.as_ref().ok()?.version.clone())),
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

/// A restore has brought back the goal of the upgrade that it undoes. Puts the rollback's in its place, as reached.
pub async fn conclude_restored_rollback(
    world: &impl Parts,
    goal: &Goal,
    deadline: SignedDuration,
    report: &dyn Fn(Event),
) -> Result<(), Outcome> {
    let (cluster, clock) = (world.cluster(), world.clock());
    let conclude = async || {
        cluster.install().await.or_setback("the ClusterVersion's definition")?;
        let (stored, revision) =
            Stored::<ClusterVersion>::load(cluster).await?.map(|it| (it.value, it.revision)).unzip();
        if stored.as_ref().is_none_or(|stored| stored.goal.id != goal.id) {
            let mut version = ClusterVersion::begin(stored, goal.clone(), clock.now());
            version.end(HistoryState::Completed, clock.now());
            cluster.save(&version, revision.as_ref()).await.or_setback("the ClusterVersion")?;
        }
        if let Some(Versioned { value, revision }) = Stored::<Ledger>::load(cluster).await? {
            let serial = value.serial.saturating_add(1);
            let ledger = Ledger { slots: Default::default(), serial, ..value.for_goal(&goal.id) };
            cluster.save(&ledger, Some(&revision)).await.or_setback("the ledger")?;
        }
        for node in cluster.observe(&[]).await?.nodes.values().filter(|node| node.claim.is_some()) {
            cluster.uncordon(node).await.or_setback("a cordoned node")?;
        }
        let Some(stored) = load_record(world).await? else { return Ok(()) };
        save_record(
            world,
            &Record { goal: goal.clone(), completed: true, way_back: None, ..stored.clone() },
            Some(&stored),
        )
        .await
    };
    insist(clock, deadline, report, conclude).await
}

pub(crate) async fn amend_record(
    world: &impl Parts,
    goal: &Goal,
    change: impl FnOnce(&mut Record),
) -> Result<(), Setback> {
    let gone = || Setback::Refused("the upgrade's record beside the backups is gone".to_owned());
    let stored = load_record(world).await?.ok_or_else(gone)?;
    if stored.goal.id != goal.id {
        return Err(Setback::Refused("the record beside the backups is another upgrade's".to_owned()));
    }
    let mut record = stored.clone();
    change(&mut record);
    save_record(world, &record, Some(&stored)).await
}

/// Clears up, and marks the goal as reached or given up. That comes last, so that a run after a crash does the rest
/// again.
pub(crate) async fn end(
    world: &impl Parts,
    goal: &Goal,
    state: HistoryState,
    snapshot: &Snapshot,
    ledger: &Ledger,
    report: &dyn Fn(Event),
) -> Result<(), Setback> {
    let reached = state == HistoryState::Completed;
    tidy_hosts(world, goal, reached, snapshot, report).await;
    amend_record(world, goal, |record| {
        record.completed = true;
        // Only an upgrade that has completed, with backups of its own here, frees the earlier ones.
        let first_own = record.pinned.iter().position(|name| ledger.backups.iter().any(|backup| backup.name == *name));
        record.pinned.drain(..first_own.filter(|_| reached && goal.undoes.is_none()).unwrap_or(0));
    })
    .await?;
    if let Err(error) = world.store().prune().await {
        report(Event::Warning(format!("old backups were not pruned: {error}")));
    }

    let stored = Stored::<ClusterVersion>::load(world.cluster()).await?;
    let mut stored = stored.filter(|stored| stored.value.goal.id == goal.id).ok_or(Setback::Raced)?;
    stored.value.end(state, world.clock().now());
    world.cluster().save(&stored.value, Some(&stored.revision)).await.or_setback("the ClusterVersion")?;
    Ok(())
}

/// Removes the staged artifacts and, once the goal is `reached`, what earlier upgrades kept. This one's old files stay.
async fn tidy_hosts(world: &impl Parts, goal: &Goal, reached: bool, snapshot: &Snapshot, report: &dyn Fn(Event)) {
    let blobs = goal.blobs();
    let touched = snapshot.nodes.keys().filter_map(|host| Some((host, &snapshot.host(host)?.journal.steps)));
    // A host that ran no step may still have been staged, unless it needed none.
    let was_staged =
        |host: &String| snapshot.nodes.get(host).is_some_and(|node| node.kubelet.as_ref() < Some(goal.target()));
    let touched =
        touched.filter(|(host, steps)| was_staged(host) || steps.keys().any(|step| goal.rollout_of(step).is_some()));
    let tidy = touched.map(async |(host, steps)| {
        let earlier: Vec<_> = steps.keys().filter(|step| reached && goal.supersedes(step)).cloned().collect();
        if let Err(error) = world.hosts().tidy(host, &blobs, &earlier).await {
            report(Event::Warning(format!("staged files were left on {host}: {error}")));
        }
    });
    stream::iter(tidy).buffer_unordered(PARALLEL_HOSTS).collect::<()>().await;
}
