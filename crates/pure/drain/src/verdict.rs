//! `kubectl drain --ignore-daemonsets`'s rules for one pod.

use std::fmt;

use refit_model::{
    Snapshot,
    pod::{Pod, STAYS_LABEL},
    policy::DrainPolicy,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It belongs to the node: a DaemonSet's pod, a static one, or refit's own.
    Stays,
    Goes,
    /// One such pod stops the drain before its first eviction.
    Objects(Objection),
}

/// What an eviction would lose for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    EmptyDirData,
    Unowned,
}

impl Objection {
    /// The flag that accepts the loss.
    pub fn flag(self) -> &'static str {
        match self {
            Self::EmptyDirData => "--delete-emptydir-data",
            Self::Unowned => "--evict-unowned-pods",
        }
    }

    /// The same for a Plan.
    pub fn field(self) -> &'static str {
        match self {
            Self::EmptyDirData => "spec.drain.deleteEmptydirData",
            Self::Unowned => "spec.drain.force",
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EmptyDirData => "would lose the data in its emptyDir volume",
            Self::Unowned => "has no controller that would replace it",
        })
    }
}

pub fn verdict(pod: &Pod, snapshot: &Snapshot, policy: DrainPolicy) -> Verdict {
    let daemon_set_exists = pod.daemon_set().map(|owner| snapshot.workloads.contains_key(owner));
    let orphaned = pod.controller.is_none() || daemon_set_exists == Some(false);
    if pod.mirror || pod.labels.get(STAYS_LABEL).is_some() || (daemon_set_exists == Some(true) && !pod.is_finished()) {
        Verdict::Stays
    } else if pod.is_finished() || pod.terminating {
        Verdict::Goes
    } else if pod.has_empty_dir && !policy.delete_emptydir_data {
        Verdict::Objects(Objection::EmptyDirData)
    } else if orphaned && !policy.evict_unowned_pods {
        Verdict::Objects(Objection::Unowned)
    } else {
        Verdict::Goes
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use refit_model::pod::{Controller, ControllerKind, ObjectName, PodPhase, Workload};

    use super::*;

    fn owned_by(kind: ControllerKind, name: &str) -> Pod {
        let controller = Controller { kind, name: ObjectName::new("default", name) };
        Pod { controller: Some(controller), phase: PodPhase::Running, ..Pod::default() }
    }

    #[test]
    fn follows_kubectl() {
        let daemon = owned_by(ControllerKind::DaemonSet, "proxy");
        let workloads = Arc::new([(daemon.controller.clone().unwrap(), Workload { desired: 1 })].into());
        let snapshot = Snapshot { workloads, ..Snapshot::default() };
        let replica = owned_by(ControllerKind::Other, "db");
        let bare = Pod { controller: None, ..replica.clone() };
        let (unowned, data) = (Verdict::Objects(Objection::Unowned), Verdict::Objects(Objection::EmptyDirData));

        let cases = [
            (Pod { has_empty_dir: true, ..daemon.clone() }, Verdict::Stays, Verdict::Stays),
            (
                Pod { labels: [(STAYS_LABEL, "true")].into_iter().collect(), ..bare.clone() },
                Verdict::Stays,
                Verdict::Stays,
            ),
            (Pod { phase: PodPhase::Failed, ..daemon }, Verdict::Goes, Verdict::Goes),
            (owned_by(ControllerKind::DaemonSet, "deleted"), unowned, Verdict::Goes),
            (Pod { mirror: true, ..bare.clone() }, Verdict::Stays, Verdict::Stays),
            (Pod { has_empty_dir: true, ..replica.clone() }, data, Verdict::Goes),
            (replica, Verdict::Goes, Verdict::Goes),
            (Pod { phase: PodPhase::Succeeded, has_empty_dir: true, ..bare.clone() }, Verdict::Goes, Verdict::Goes),
            (bare, unowned, Verdict::Goes),
        ];
        let permissive = DrainPolicy { delete_emptydir_data: true, evict_unowned_pods: true };
        for (pod, by_default, on_request) in cases {
            assert_eq!(verdict(&pod, &snapshot, DrainPolicy::default()), by_default, "{pod:?}");
            assert_eq!(verdict(&pod, &snapshot, permissive), on_request, "{pod:?}");
        }
    }
}
