//! Which state a cluster is in, by its objects or by its hosts' journals.

use std::collections::BTreeMap;

use jiff::Timestamp;
use refit_model::{
    Format, Snapshot,
    backup::{ClusterIdentity, Record},
    control::Control,
    dossier::{Dossier, ObjectId},
    goal::ClusterVersion,
    host::HostError,
    jobs::PLANS,
    journal::{Journal, StepState},
    ledger::{Failure, Lease, Ledger},
    progress::{RolloutProgress, Wait},
    text::counted,
};
use refit_release::VersionObject;

use super::{HostStep, ReleaseStatus, State, Status};
use crate::sight::Pool;

impl Status {
    fn new(cluster: ClusterIdentity, state: State) -> Self {
        Self {
            format: Format,
            cluster,
            state,
            release: None,
            failing: None,
            from: None,
            to: None,
            rollback: false,
            holder: None,
            kubelets: BTreeMap::new(),
            rollouts: Vec::new(),
            nodes: Vec::new(),
            failures: Vec::new(),
            skipped: Vec::new(),
            backups: Vec::new(),
            api_error: None,
            hosts: Vec::new(),
        }
    }

    pub fn from_cluster(
        cluster: ClusterIdentity,
        nodes: &Snapshot,
        version: Option<ClusterVersion>,
        ledger: Option<Ledger>,
        lease: Option<Lease>,
        now: Timestamp,
    ) -> Self {
        let mut status = Self::new(cluster, State::Idle);
        for (_, kubelet) in nodes.kubelet_versions() {
            *status.kubelets.entry(kubelet.clone()).or_default() += 1;
        }
        let ledger = match ledger {
            Some(shift) if shift.goal == PLANS && version.as_ref().is_none_or(ClusterVersion::is_over) => {
                if !shift.slots.is_empty() || !shift.failures.is_empty() {
                    return status.of_a_shift(shift);
                }
                None
            }
            other => other,
        };
        let Some(version) = version else { return status };
        let ledger = ledger.filter(|ledger| ledger.goal == version.goal.id).unwrap_or_default();
        let holder = lease.as_ref().and_then(|lease| lease.current_holder(now)).map(str::to_owned);
        let is_held = ledger
            .progress
            .rollouts
            .iter()
            .any(|rollout| matches!(rollout.waiting, Some(Wait::Paused { held_on: Some(_) })));
        Self {
            state: match &holder {
                _ if version.is_complete() => State::Completed,
                _ if version.is_over() => State::Aborted,
                _ if ledger.control == Control::Pause || (is_held && holder.is_some()) => State::Paused,
                Some(_) => State::Upgrading,
                None if ledger.failures.is_empty() => State::Interrupted,
                None => State::Halted,
            },
            to: Some(version.goal.target().clone()),
            rollback: version.goal.undoes.is_some(),
            from: Some(version.goal.from),
            holder,
            rollouts: ledger.progress.rollouts,
            nodes: ledger.progress.nodes,
            failures: ledger.failures,
            skipped: ledger.skipped.into_iter().collect(),
            backups: ledger.backups.into_iter().map(|backup| backup.name).collect(),
            ..status
        }
    }

    /// Of the operator's work on Plans and pools.
    fn of_a_shift(self, Ledger { progress, failures, .. }: Ledger) -> Self {
        let needs_a_person = |it: &Failure| !it.has_changed_nothing() && (it.halts() || progress.nodes.is_empty());
        let state = if failures.iter().any(needs_a_person) { State::Halted } else { State::Upgrading };
        let holder = Some("the cluster's operator".to_owned());
        Self { state, holder, rollouts: progress.rollouts, nodes: progress.nodes, failures, ..self }
    }

    /// OKD calls its version completed while its pools go on.
    pub fn with_pools(mut self, pools: &[Pool]) -> Self {
        let is_behind = |pool: &&Pool| pool.done < pool.total;
        let bars = pools.iter().map(|it| RolloutProgress {
            name: format!("pool {}", it.name),
            done: it.done,
            total: it.total,
            waiting: (it.is_paused && is_behind(&it)).then(|| Wait::Source { problem: "it is paused".to_owned() }),
            seconds_left: None,
        });
        let is_moving = pools.iter().filter(is_behind).any(|pool| !pool.is_paused && pool.degraded == 0);
        let degraded = pools.iter().find(|pool| pool.degraded > 0).map(|Pool { name, degraded, .. }| {
            format!("pool {name} has {}; `refit why` names the cause", counted(*degraded, "degraded node"))
        });
        self.failing = self.failing.or(degraded);
        match self.state {
            State::Idle | State::Completed | State::Aborted if is_moving => {
                let (holder, rollouts) = (Some("the cluster's operator".to_owned()), bars.collect());
                Self { state: State::Upgrading, holder, rollouts, from: None, to: None, ..self }
            }
            State::Upgrading if self.rollouts.is_empty() => Self { rollouts: bars.collect(), ..self },
            _ => self,
        }
    }

    /// A release outlasts the upgrade of Kubernetes in it, and leaves that without an engine between its two levels.
    pub fn with_release(self, version: &VersionObject) -> Self {
        let (status, conditions) = (&version.status, &version.status.conditions);
        let failing = conditions.that_is("Failing", true).map(|it| it.message.clone());
        if status.desired.image.is_empty() {
            return Self { failing, ..self };
        }
        let release = ReleaseStatus {
            version: status.desired.version.clone(),
            progress: conditions.get("Progressing").map(|it| it.message.clone()).unwrap_or_default(),
            refusal: conditions.that_is("ReleaseAccepted", false).map(|it| it.message.clone()),
        };
        let (state, holder) = match self.state {
            _ if version.is_paused() => (State::Paused, self.holder),
            State::Idle if !status.is_updating() => (State::Completed, None),
            State::Idle | State::Interrupted | State::Completed if status.is_updating() => {
                (State::Upgrading, Some("the cluster's operator".to_owned()))
            }
            state => (state, self.holder),
        };
        Self { release: Some(release), failing, state, holder, ..self }
    }

    /// Also of an upgrade that OpenShift's operators or Rancher's controller are running.
    pub fn from_dossier(cluster: ClusterIdentity, dossier: &Dossier) -> Self {
        let (ledger, field) = dossier.ledger().unzip();
        let now = field.and_then(|field| dossier.now(field.place.source)).unwrap_or_default();
        let status =
            Self::from_cluster(cluster, &dossier.snapshot(), dossier.cluster_version(), ledger, dossier.lease(), now);
        if status.state != State::Idle {
            return status;
        }
        let version = dossier.find(&ObjectId::cluster_version());
        let history = version.map_or(&[][..], |version| version.at("status.history").items());
        let [to, from] = [0, 1].map(|index| history.get(index)?.get("version").text().parse().ok());
        let said = |name| Some(version?.condition(name)?.message().text().to_owned());
        let desired = version.map(|it| it.at("status.desired")).filter(|it| !it.get("image").text().is_empty());
        let release = desired.map(|it| ReleaseStatus {
            version: it.get("version").text().to_owned(),
            progress: said("Progressing").unwrap_or_default(),
            refusal: None,
        });
        let failing = said("Failing").filter(|_| version.is_some_and(|it| it.holds("Failing")));
        let status = Self { release, failing, ..status };
        let holder = match () {
            _ if version.is_some_and(|version| version.holds("Progressing")) => "the cluster-version operator",
            _ if dossier.all("Plan").any(|plan| !plan.at("status.applying").items().is_empty()) => {
                "system-upgrade-controller"
            }
            _ => return status,
        };
        Self { state: State::Upgrading, from, to, holder: Some(holder.to_owned()), ..status }
    }

    pub fn from_hosts(
        record: &Record,
        journals: BTreeMap<&String, Result<Journal, HostError>>,
        api_error: String,
    ) -> Self {
        let mut hosts = Vec::new();
        for (host, journal) in journals {
            let none = |detail: String| HostStep { host: host.clone(), step: None, state: None, detail };
            let steps = journal.iter().flat_map(|journal| &journal.steps);
            let own: Vec<_> = steps.filter_map(|(id, entry)| Some((record.goal.rollout_of(id)?, entry))).collect();
            if own.is_empty() {
                hosts.push(none(journal.as_ref().map_or_else(ToString::to_string, |_| "not started".to_owned())));
            }
            hosts.extend(own.into_iter().map(|(rollout, entry)| {
                let detail = match entry.state {
                    StepState::Running | StepState::Reverting => entry.activity(),
                    _ => entry.error.clone().unwrap_or_default(),
                };
                HostStep { step: Some(rollout.to_owned()), state: Some(entry.state), ..none(detail) }
            }));
        }
        Self {
            from: Some(record.goal.from.clone()),
            to: Some(record.goal.target().clone()),
            rollback: record.goal.undoes.is_some(),
            backups: record.pinned.clone(),
            api_error: Some(api_error),
            hosts,
            ..Self::new(record.cluster.clone(), State::ApiUnavailable)
        }
    }
}

#[cfg(test)]
mod tests {
    use refit_model::ledger::FailureKind;

    use super::*;

    fn idle() -> Status {
        Status::new(ClusterIdentity::of_bare_etcd(&[]), State::Idle)
    }

    #[test]
    fn a_degraded_pool_is_failing_and_not_under_way() {
        let pool = |degraded| Pool {
            name: "infra".to_owned(),
            config: String::new(),
            done: 2,
            total: 3,
            degraded,
            is_paused: false,
        };
        assert_eq!(idle().with_pools(&[pool(0)]).state, State::Upgrading);
        let status = idle().with_pools(&[pool(1)]);
        assert_eq!(status.state, State::Idle);
        assert!(status.failing.unwrap().starts_with("pool infra has 1 degraded node"));
    }

    #[test]
    fn what_the_operator_tries_again_by_itself_is_no_halt() {
        let state = |kind| {
            let failure = Failure { kind, rollout: "os".to_owned(), host: None, message: String::new() };
            idle().of_a_shift(Ledger { failures: vec![failure], ..Ledger::default() }).state
        };
        assert_eq!(state(FailureKind::Staging), State::Upgrading);
        assert_eq!(state(FailureKind::JobFailed), State::Halted);
    }
}
