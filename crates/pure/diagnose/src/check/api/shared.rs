//! The upgrade's own rules, as far as the API can decide them.

use std::sync::Arc;

use refit_distro::{detect, hops::unresolved_between, kubeadm::Kubeadm};
use refit_model::{
    Snapshot,
    dossier::Dossier,
    finding::{Finding, Waiver},
    goal::Choices,
    snapshot::ApiServer,
};

use super::{Outlook, Platform, course::api_servers};
use crate::check::{Context, check};

/// The others need `Snapshot::hosts` and `Snapshot::etcd`, which only a way into the nodes can fill.
pub const SHARED_RULES: [&str; 7] = [
    "node-not-ready",
    "version-downgrade",
    "version-skips-minor",
    "kubelet-too-old",
    "too-many-nodes-out",
    "pod-blocks-drain",
    "release-unknown",
];

/// OKD has its own versions, its own pace, and drains that stop for no pod.
pub(super) fn rules_on(platform: Platform) -> &'static [&'static str] {
    if platform == Platform::Okd { &["node-not-ready"] } else { &SHARED_RULES }
}

pub(super) fn snapshot(dossier: &Dossier) -> Snapshot {
    let mut snapshot = Snapshot { pods: Default::default(), ..dossier.snapshot() };
    for resident in dossier.census.all() {
        let pod = &resident.pod;
        Arc::make_mut(snapshot.pods.entry(resident.node.clone()).or_default()).insert(pod.name.clone(), pod.clone());
    }
    dossier.assume_daemon_sets(&mut snapshot);
    let servers = api_servers(dossier).into_iter();
    snapshot.api_servers =
        servers.map(|(name, version)| (name.to_owned(), Ok(ApiServer { version, ready: true }))).collect();
    snapshot
}

pub(super) fn findings(outlook: &Outlook<'_>, waivers: &[Waiver]) -> Vec<Finding> {
    let context = Context {
        snapshot: outlook.snapshot,
        // These rules ask it only for the control plane's version, which kubeadm's tells for any cluster.
        distribution: detect(outlook.snapshot).unwrap_or(&Kubeadm),
        target: &outlook.course.target,
        on_the_way: &unresolved_between(&outlook.course.running, &outlook.course.target),
        choices: &Choices::default(),
        release: None,
        policy: outlook.policy,
        resuming: None,
    };
    let mut findings = check(&context, waivers);
    findings.retain(|finding| rules_on(outlook.course.platform).contains(&finding.rule));
    findings
}
