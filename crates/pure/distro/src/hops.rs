//! An upgrade over several minors. The control plane takes each hop, and a worker as few as version skew allows.

use refit_model::{
    Snapshot, Version,
    goal::{Goal, Release},
    node::Node,
};

use crate::releases::{kubelet_lag_allowed, kubelet_lag_allowed_by_kubeadm};

/// More than three years of releases.
pub const MOST_HOPS: i64 = 10;

/// The minors that an API server has to pass, each at its patch 0. None where no one upgrade leads to the target.
pub fn minors_between(running: &Version, target: &Version) -> Vec<Version> {
    if !(2..=MOST_HOPS).contains(&target.minors_ahead_of(running)) {
        return Vec::new();
    }
    (running.minor + 1..target.minor).map(|minor| Version::new(running.major, minor, 0)).collect()
}

/// Those minors as hops, for checks that run before their releases are known.
pub fn unresolved_between(running: &Version, target: &Version) -> Vec<Release> {
    minors_between(running, target).into_iter().map(Release::without_artifacts).collect()
}

/// Whether that kubelet stands in the way of the control plane's `hop`.
pub fn is_too_old(kubelet: &Version, hop: &Version, snapshot: &Snapshot) -> bool {
    let is_kubeadms = snapshot.kubeadm.is_some();
    hop.minors_ahead_of(kubelet)
        > if is_kubeadms { kubelet_lag_allowed_by_kubeadm(kubelet, hop) } else { kubelet_lag_allowed(kubelet) }
}

/// Whether the worker has a step in the hop with that index. A step that it has begun stays in the plan.
pub(crate) fn worker_takes(hop: usize, step: &str, node: &Node, goal: &Goal, snapshot: &Snapshot) -> bool {
    let has_begun = snapshot.host(&node.name).is_some_and(|host| host.journal.steps.contains_key(step));
    let mut kubelet = node.kubelet.as_ref();
    for (index, [this, next]) in goal.hops.array_windows().enumerate() {
        let is_due = kubelet.is_some_and(|kubelet| is_too_old(kubelet, &next.version, snapshot));
        if index == hop {
            return is_due || has_begun;
        }
        kubelet = if is_due { Some(&this.version) } else { kubelet };
    }
    true
}
