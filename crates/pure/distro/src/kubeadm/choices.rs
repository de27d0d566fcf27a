//! Completes what a person has asked for with what the cluster needs.

use refit_model::{
    Snapshot, Version,
    goal::Choices,
    pod::{Controller, ControllerKind},
};

use super::{
    Config, Kubeadm,
    command::{self, COREDNS, KUBE_PROXY, Verb},
};
use crate::{Distribution, hops::minors_between, releases::etcd_stop_before_next_minor};

pub(super) fn complete(mut choices: Choices, snapshot: &Snapshot, target: &Version) -> Result<Choices, String> {
    // Phases have only ever been added.
    let hops = hops_to(target, snapshot);
    let first = hops.first().unwrap_or(target);
    let exists = |phase: &&String| [Verb::Apply, Verb::Node].iter().any(|verb| verb.has_phase(phase, first));
    if let Some(unknown) = choices.kubeadm_skip_phases.iter().find(|phase| !exists(phase)) {
        return Err(format!("kubeadm {first} has no phase {unknown:?}; `kubeadm upgrade apply --help` lists them"));
    }
    for phase in removed_addons(snapshot) {
        if !choices.kubeadm_skip_phases.iter().any(|skipped| skipped == phase) {
            choices.kubeadm_skip_phases.push(phase.to_owned());
        }
    }
    choices.keep_etcd |= command::turns_off(&choices, "etcdUpgrade");
    choices.etcd_stop = etcd_stop(snapshot, &hops).filter(|_| !choices.keep_etcd);
    Ok(choices)
}

/// The phases that would bring back an add-on which the cluster has removed, or runs by other means.
fn removed_addons(snapshot: &Snapshot) -> impl Iterator<Item = &'static str> {
    let runs = |kind, matches: fn(&str) -> bool| {
        let is_it = |it: &Controller| it.kind == kind && &*it.name.namespace == "kube-system" && matches(&it.name.name);
        snapshot.workloads.keys().any(is_it)
    };
    let is_disabled = |part| Config::of(snapshot).is_some_and(|config| config.is_disabled(part));
    // A Deployment's ReplicaSets add one hash to its name.
    let coredns =
        runs(ControllerKind::ReplicaSet, |name| name.rsplit_once('-').map_or(name, |(name, _)| name) == "coredns");
    let proxy = runs(ControllerKind::DaemonSet, |name| name == "kube-proxy");
    let addons = [(COREDNS, coredns && !is_disabled("dns")), (KUBE_PROXY, proxy && !is_disabled("proxy"))];
    addons.into_iter().filter(|(_, managed)| !managed).map(|(phase, _)| phase)
}

/// Those that the control plane has ahead of it.
fn hops_to(target: &Version, snapshot: &Snapshot) -> Vec<Version> {
    let running = Kubeadm.control_plane_version(snapshot).filter(|running| running < target);
    running.map(|running| [minors_between(&running, target), vec![target.clone()]].concat()).unwrap_or_default()
}

fn etcd_stop(snapshot: &Snapshot, hops: &[Version]) -> Option<Version> {
    let oldest = snapshot.etcd.as_ref()?.answers().map(|(_, member)| &member.version).min()?;
    let mut etcds = hops.iter().filter_map(|hop| Kubeadm.target_etcd(snapshot, hop, None));
    let moves_on = etcds.any(|etcd| etcd.version().minors_ahead_of(oldest) == 1);
    etcd_stop_before_next_minor(oldest).filter(|stop| moves_on && oldest < stop)
}
