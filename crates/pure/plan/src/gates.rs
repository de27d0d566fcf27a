//! What must hold of the rest of the cluster before a node is touched.

use refit_distro::releases::kubelet_lag_allowed;
use refit_model::{
    Snapshot,
    ledger::Ledger,
    node::Node,
    progress::Wait,
    rollout::{Proof, Rollout},
};

use crate::{Action, Memory, Situation};

/// Why the node's API server is not serving, if it has one that is not.
pub(crate) fn api_server_problem(node: &Node, snapshot: &Snapshot) -> Option<String> {
    let host = node.runs_api_server().then_some(&node.name)?;
    match snapshot.api_servers.get(host) {
        None if snapshot.hosts.is_empty() => None,
        Some(Ok(server)) if server.ready => None,
        Some(Ok(_)) => Some(format!("the API server on {host} is not ready")),
        Some(Err(error)) => Some(format!("the API server on {host} does not answer: {error}")),
        None => Some(format!("the API server on {host} was not asked")),
    }
}

/// etcd comes first, since its loss takes the API server beside it along.
fn server_problem(node: &Node, snapshot: &Snapshot) -> Option<String> {
    // Plans also run where no host can be asked. The static pods then have to speak for themselves.
    if snapshot.hosts.is_empty() {
        let pod = snapshot.pods_on(&node.name).find(|pod| pod.mirror && !pod.is_available())?;
        return Some(format!("pod {} is not Ready", pod.name));
    }
    let of_etcd = snapshot.etcd_on(&node.name).and_then(|etcd| etcd.member_problem(&node.name));
    of_etcd.or_else(|| api_server_problem(node, snapshot))
}

/// Holds back a control-plane node unless the whole control plane is well, so that two are never down at once.
pub(crate) fn control_plane(host: &str, snapshot: &Snapshot, ledger: &Ledger) -> Option<Wait> {
    rest_of_control_plane(host, snapshot, ledger).or_else(|| {
        snapshot.nodes.get(host).filter(|node| node.is_control_plane())?;
        let problem = match &snapshot.etcd {
            Some(etcd) => etcd.problems().into_iter().next()?,
            None if snapshot.hosts.is_empty() => return None,
            None => snapshot.control_plane().any(Node::runs_etcd).then(|| "etcd was not asked".to_owned())?,
        };
        Some(Wait::ControlPlane { problem })
    })
}

/// The same without `host` itself, for another try at a node that its own step has left broken.
pub(crate) fn rest_of_control_plane(host: &str, snapshot: &Snapshot, ledger: &Ledger) -> Option<Wait> {
    snapshot.nodes.get(host).filter(|node| node.is_control_plane())?;
    let problem = snapshot.control_plane().filter(|other| other.name != host).find_map(|other| {
        let name = &other.name;
        if ledger.slots.contains_key(name) {
            Some(format!("{name} is in progress"))
        } else {
            server_problem(other, snapshot).or_else(|| (!other.ready).then(|| format!("{name} is not Ready")))
        }
    })?;
    Some(Wait::ControlPlane { problem })
}

/// Asks for the rollout's backup, unless this engine has a recent one.
pub(crate) fn backup(rollout: &Rollout, at: &Situation<'_>, memory: &Memory) -> Option<Action> {
    let label = rollout.backup.as_ref()?;
    let of_label = at.ledger.backups.iter().filter(|backup| backup.info.label == *label);
    // Not the latest alone, which may be by a clock that was ahead.
    let mut times = of_label.filter_map(|backup| memory.backups.get(&backup.name));
    let is_recent = times.any(|taken| at.now.duration_since(*taken).abs() <= at.policy.backup_max_age);
    (!is_recent).then(|| Action::Backup { label: label.clone(), rollout: rollout.name.clone() })
}

/// Holds back a rollout whose versions would break the skew policy, judged on what every node reports.
pub(crate) fn skew(proof: &Proof, snapshot: &Snapshot) -> Option<Wait> {
    // A rollback passes through the versions of its upgrade, in the opposite order.
    proof.api_server.as_ref().or(proof.kubelet.as_ref()).filter(|_| !proof.backward)?;
    let silent = snapshot
        .control_plane()
        .find(|node| node.runs_api_server() && !matches!(snapshot.api_servers.get(&node.name), Some(Ok(_))));
    if let Some(node) = silent {
        return server_problem(node, snapshot).map(|problem| Wait::ControlPlane { problem });
    }

    let (oldest_host, oldest) = snapshot.api_server_versions().min_by_key(|(_, version)| *version)?;
    let (newest_host, newest) = snapshot.api_server_versions().max_by_key(|(_, version)| *version)?;
    let problem = match proof {
        Proof { api_server: Some(wanted), .. } if wanted.core() < newest.core() => {
            format!("the API server on {newest_host} is at {newest}, so {wanted} would be a downgrade")
        }
        Proof { api_server: Some(wanted), .. } if wanted.minors_ahead_of(oldest) > 1 => {
            format!("the API server on {oldest_host} is at {oldest}, more than a minor behind {wanted}")
        }
        Proof { api_server: Some(wanted), .. } => {
            let too_old = |(_, kubelet): &(_, &_)| wanted.minors_ahead_of(kubelet) > kubelet_lag_allowed(kubelet);
            let (node, kubelet) = snapshot.kubelet_versions().find(too_old)?;
            format!("the kubelet on {node} is at {kubelet}, too old for an API server at {wanted}")
        }
        Proof { kubelet: Some(wanted), .. } if wanted.minors_ahead_of(oldest) > 0 => {
            format!("the API server on {oldest_host} is at {oldest}, too old for a kubelet at {wanted}")
        }
        Proof { .. } => return None,
    };
    Some(Wait::Skew { problem })
}
