//! Looks at the hosts, tries their steps out, and takes a trial backup. Nothing of it stays.

mod hosts;
pub mod okd;
pub mod plans;

use jiff::{SignedDuration, Timestamp};
use refit_diagnose::rehearsal::{Observations, Seen};
use refit_distro::{Datastore, Distribution};
use refit_engine::begin_backup;
use refit_model::{Snapshot, goal::Goal, policy::Policy, rollout::Rollout};

use crate::{live::Live, view};

#[derive(Clone, Copy)]
pub struct Rehearser<'a> {
    pub live: &'a Live,
    pub distribution: &'a dyn Distribution,
    pub snapshot: &'a Snapshot,
    pub policy: &'a Policy,
    /// `None` where refit would not do the upgrade itself, and an error where it cannot plan it.
    pub work: Option<Result<(&'a Goal, &'a [Rollout]), &'a str>>,
    /// The upgrade is to follow.
    pub keeps_downloads: bool,
}

impl Rehearser<'_> {
    pub async fn observe(self) -> Observations {
        view::note("Rehearsing on the hosts, and taking a trial backup");
        let (hosts, backup) = futures::join!(self.on_hosts(), self.try_backup());
        Observations { now: Timestamp::now(), hosts, backup, ..Observations::default() }
    }

    async fn try_backup(self) -> Seen<Option<String>> {
        let Self { live, distribution, snapshot, policy, work, .. } = self;
        if work.is_some_and(|work| work.is_ok_and(|(_, rollouts)| rollouts.iter().all(|it| it.backup.is_none()))) {
            return None;
        }
        if snapshot.control_plane().all(|node| snapshot.host(&node.name).is_none()) {
            return Some(Err("no control-plane host can be reached; give an --inventory".to_owned()));
        }
        let is_silent = snapshot.etcd.as_ref().is_none_or(|etcd| etcd.answers().next().is_none());
        if is_silent && distribution.datastore(snapshot) == Datastore::Etcd {
            let problems = snapshot.etcd.iter().flat_map(|etcd| etcd.problems());
            return Some(Err(problems.take(1).collect()));
        }
        let trial =
            async { live.store.try_keeping(begin_backup(&live.world(), distribution, snapshot, "trial").await?).await };
        Some(Ok(within(policy.deadlines.backup, trial).await.and_then(|outcome| outcome).err()))
    }
}

pub async fn within<T>(deadline: SignedDuration, work: impl Future<Output = T>) -> Result<T, String> {
    tokio::time::timeout(deadline.unsigned_abs(), work).await.map_err(|_| format!("it did not end within {deadline:#}"))
}
