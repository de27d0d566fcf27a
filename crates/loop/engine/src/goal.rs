//! Keeps the goal in the cluster, from its beginning to its end.

use futures::{StreamExt, stream};
use jiff::SignedDuration;
use refit_model::{
    Snapshot,
    backup::Record,
    goal::{ClusterVersion, Goal, HistoryState},
    ledger::Ledger,
};

use crate::{
    Event, Outcome, Setup,
    observer::PARALLEL_HOSTS,
    record,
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
        let Some(stored) = record::load(world).await? else { return Ok(()) };
        record::save(
            world,
            &Record { goal: goal.clone(), completed: true, way_back: None, ..stored.clone() },
            Some(&stored),
        )
        .await
    };
    insist(clock, deadline, report, conclude).await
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
    record::amend(world, goal, |record| {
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
