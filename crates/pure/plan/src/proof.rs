//! What must be seen after a step.

use refit_model::{Snapshot, Version, ledger::Evicted, node::Node, pod::Pod, progress::Wait, rollout::Proof};

use crate::{availability::Availability, gates::api_server_problem};

const COMPONENTS: [&str; 4] = ["kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"];

/// The first part of the node's proof that does not hold. `excused` has keys of [`failing_node_pods`].
pub(crate) fn missing(node: &Node, proof: &Proof, excused: &[String], snapshot: &Snapshot) -> Option<Wait> {
    if let Some(wanted) = proof.kubelet.as_ref().filter(|wanted| !proof.is_met(node.kubelet.as_ref(), Some(wanted))) {
        return Some(Wait::KubeletVersion { wanted: wanted.clone() });
    }
    if !node.ready {
        return Some(Wait::NodeReady { message: node.ready_message.clone() });
    }
    missing_of_api_server(node, proof, snapshot)
        .or_else(|| missing_of_etcd(node, proof, snapshot))
        .or_else(|| outdated_static_pod(node, proof, snapshot))
        .or_else(|| unready_pod(&node.name, excused, snapshot, |pod| !pod.mirror))
}

/// A static pod that is not Ready. Their probes start late, so they need only be Ready by the end of the settling.
pub(crate) fn unready_static_pod(node: &str, excused: &[String], snapshot: &Snapshot) -> Option<Wait> {
    unready_pod(node, excused, snapshot, |pod| pod.mirror)
}

fn unready_pod(node: &str, excused: &[String], snapshot: &Snapshot, counts: fn(&Pod) -> bool) -> Option<Wait> {
    let (_, pod) = failing_node_pods(node, snapshot).find(|(key, pod)| counts(pod) && !excused.contains(key))?;
    Some(Wait::PodReady { pod: pod.name.clone() })
}

fn missing_of_api_server(node: &Node, proof: &Proof, snapshot: &Snapshot) -> Option<Wait> {
    let host = &node.name;
    let outdated = || {
        let (wanted, running) = (proof.api_server.as_ref()?, snapshot.api_server_version(host)?);
        falls_short(proof, running, wanted).then(|| format!("the API server on {host} is at {running}, not {wanted}"))
    };
    api_server_problem(node, snapshot).or_else(outdated).map(|problem| Wait::ApiServer { problem })
}

fn missing_of_etcd(node: &Node, proof: &Proof, snapshot: &Snapshot) -> Option<Wait> {
    let (host, etcd) = (&node.name, snapshot.etcd_on(&node.name)?);
    let outdated = || {
        let (wanted, running) = (proof.etcd.as_ref()?, &etcd.0.get(host)?.as_ref().ok()?.version);
        (!proof.is_met(&running.core(), wanted)).then(|| format!("etcd on {host} is at {running}, not {wanted}"))
    };
    etcd.member_problem(host).or_else(outdated).map(|problem| Wait::Etcd { problem })
}

/// Static pods outlive a restart of what has written them, so a new kubelet says nothing of their version.
fn outdated_static_pod(node: &Node, proof: &Proof, snapshot: &Snapshot) -> Option<Wait> {
    let wanted = proof.static_pods.as_ref()?;
    let is_outdated = |pod: &&Pod| {
        pod.labels.get("component").is_some_and(|component| COMPONENTS.contains(&component))
            && pod
                .static_image
                .as_deref()
                .and_then(release_of)
                .is_some_and(|running| falls_short(proof, &running, wanted))
    };
    let pod = snapshot.pods_on(&node.name).find(is_outdated)?;
    Some(Wait::PodVersion { pod: pod.name.clone(), wanted: wanted.clone() })
}

/// A patch can have several builds. They count only where both versions name theirs.
fn falls_short(proof: &Proof, running: &Version, wanted: &Version) -> bool {
    let compared = if running.flavor() == wanted.flavor() { Version::release } else { Version::core };
    !proof.is_met(compared(running), compared(wanted))
}

/// `v1.34.3+rke2r1` for `…:v1.34.3-rke2r1-build20251210`.
fn release_of(image: &str) -> Option<Version> {
    let tag = Version::of_image(image)?;
    let build = tag.pre.iter().flat_map(|pre| pre.split('-')).find(|part| part.starts_with("rke2r"));
    Some(Version { build: build.map(str::to_owned), ..tag.core() })
}

/// The node's DaemonSet pods and static pods that are not Ready, each under a key that its successor will share.
pub(crate) fn failing_node_pods<'a>(node: &str, snapshot: &'a Snapshot) -> impl Iterator<Item = (String, &'a Pod)> {
    snapshot.pods_on(node).filter(|pod| !pod.is_available() && !pod.is_finished()).filter_map(|pod| {
        let key = if pod.mirror { pod.name.to_string() } else { pod.daemon_set()?.to_string() };
        Some((key, pod))
    })
}

/// Unless it is as available as it was. One that was scaled down meanwhile owes less.
pub(crate) fn unavailable_workload(
    Evicted { workload, available_before }: &Evicted,
    snapshot: &Snapshot,
    availability: &Availability<'_>,
) -> Option<Wait> {
    let wanted = snapshot.workloads.get(workload)?.desired.min(*available_before);
    let available = availability.of(workload);
    (available < wanted).then(|| Wait::Workload { workload: workload.clone(), available, wanted })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_build_of_the_same_patch_is_outdated() {
        let wanted = "v1.33.7+rke2r3".parse().unwrap();
        let outdated =
            ["v1.33.7-rke2r1-build20251210", "v1.33.7-rke2r3-build20260127", "v1.33.7", "v1.33.6"].map(|tag| {
                falls_short(
                    &Proof::default(),
                    &release_of(&format!("my-build.invalid/kubernetes:{tag}")).unwrap(),
                    &wanted,
                )
            });
        assert_eq!(outdated, [true, false, false, true]);
    }
}
