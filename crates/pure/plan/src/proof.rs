//! What must be seen after a step.

use refit_model::{
    Snapshot,
    ledger::{Evicted, Slot},
    node::Node,
    pod::Pod,
    progress::Wait,
    rollout::Proof,
};

use crate::{availability::Availability, gates::api_server_problem};

/// The first part of the node's proof that does not hold.
pub(crate) fn missing(node: &Node, proof: &Proof, slot: &Slot, snapshot: &Snapshot) -> Option<Wait> {
    if let Some(wanted) = proof.kubelet.as_ref().filter(|wanted| node.kubelet.as_ref() < Some(wanted)) {
        return Some(Wait::KubeletVersion { wanted: wanted.clone() });
    }
    if !node.ready {
        return Some(Wait::NodeReady { message: node.ready_message.clone() });
    }
    if let Some(wait) = node.is_control_plane().then(|| missing_of_control_plane(&node.name, proof, snapshot)).flatten()
    {
        return Some(wait);
    }
    unready_pod(&node.name, slot, snapshot, |pod| !pod.mirror)
}

/// A static pod that is not Ready. Their probes start late, so they need only be Ready by the end of the settling.
pub(crate) fn unready_static_pod(node: &str, slot: &Slot, snapshot: &Snapshot) -> Option<Wait> {
    unready_pod(node, slot, snapshot, |pod| pod.mirror)
}

fn unready_pod(node: &str, slot: &Slot, snapshot: &Snapshot, counts: fn(&Pod) -> bool) -> Option<Wait> {
    let (_, pod) =
        failing_node_pods(node, snapshot).find(|(key, pod)| counts(pod) && !slot.already_failing.contains(key))?;
    Some(Wait::PodReady { pod: pod.name.clone() })
}

fn missing_of_control_plane(host: &str, proof: &Proof, snapshot: &Snapshot) -> Option<Wait> {
    let outdated = || {
        let (wanted, running) = (proof.api_server.as_ref()?, &snapshot.api_servers.get(host)?.as_ref().ok()?.version);
        (running.core() < wanted.core()).then(|| format!("the API server on {host} is at {running}, not {wanted}"))
    };
    if let Some(problem) = api_server_problem(host, snapshot).or_else(outdated) {
        return Some(Wait::ApiServer { problem });
    }
    snapshot.etcd.as_ref()?.member_problem(host).map(|problem| Wait::Etcd { problem })
}

/// The node's DaemonSet pods and static pods that are not Ready, each under a key that its successor will share.
pub(crate) fn failing_node_pods<'a>(node: &str, snapshot: &'a Snapshot) -> impl Iterator<Item = (String, &'a Pod)> {
    snapshot.pods_on(node).filter(|pod| !pod.is_available() && !pod.is_finished()).filter_map(|pod| {
        let key = if pod.mirror { pod.name.to_string() } else { pod.daemon_set()?.to_string() };
        Some((key, pod))
    })
}

/// The first evicted workload that is not as available as it was. One that was scaled down meanwhile owes less.
pub(crate) fn unavailable_workload(
    evicted: &[Evicted],
    snapshot: &Snapshot,
    availability: &Availability<'_>,
) -> Option<Wait> {
    evicted.iter().find_map(|Evicted { workload, available_before }| {
        let wanted = snapshot.workloads.get(workload)?.desired.min(*available_before);
        let available = availability.of(workload);
        (available < wanted).then(|| Wait::Workload { workload: workload.clone(), available, wanted })
    })
}
