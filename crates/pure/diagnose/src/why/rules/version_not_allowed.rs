use refit_model::{
    Version,
    dossier::{Doc, Object, Tone},
    finding::Family,
};

use crate::why::{
    case::Case,
    clue::Clue,
    motion::is_updating,
    remedy::{run, say},
    rule::{BLANK, Cause, Strength},
};

pub(super) static CAUSE: Cause = Cause {
    name: "version-not-allowed",
    family: Family::VersionSkew,
    about: "The versions do not go together: a minor would be skipped, the tool is older or newer than the target \
        allows, a kubelet is too far from its API server, or the step is a downgrade.",
    headlines: &["the versions do not go together"],
    certain: &[
        "higher than the kubeadm minor release",
        "higher than the kubeadm version",
        "lower than the kubeadm minor release",
        "kubeadm can upgrade only",
        "kubeadm can downgrade only",
        "is too high; kubeadm",
        "only supports deploying clusters with the control plane version",
        "kubelet version is higher than the control plane",
        "There are kubelets in this cluster that are too old",
        "Kubelet version * is lower than kubeadm can support",
        "can only be used to upgrade to Kubernetes version",
        "is equal to or lower than the minimum supported version",
        "KubeletVersion]",
        "unsupported version skew",
        "unsupported kubelet minor version",
        "KubeletMinorVersion",
        "exceeds the supported minor version skew",
        "is higher than * current version",
        "Current * version * is higher than",
        "downgrade * is not supported",
        "downgrades are not supported",
        "rollbacks are not supported",
        "is less than the current target",
        "is a multi-minor",
        "skip * minor version",
        "can only upgrade one minor",
        "only support* version * or newer",
        "only supports Kubernetes version",
        "is not a supported version",
        "requires kubeVersion",
        "chart requires kubeVersion",
        "is incompatible with Kubernetes",
        "minimum supported version",
        "Ansible must be",
        "ansible version * is not supported",
        "Unsupported ansible version",
        "must be upgraded to * before",
        "This upgrade playbook must be run against",
        "client version * is too old",
        "client is newer than server",
        "client and server don't have same version",
        "GLIBC_* not found",
        "incompatible CNI versions",
        "requires * or later",
        "requires * or higher",
        "requires * or greater",
        "kubelet is configured to not run on a host using cgroup v1",
        "emulation version * is not between",
        "current release of Kubespray only support",
        "has no attribute v1.",
        "has no attribute 1.",
        "needs to be at least",
        "Failed to initialize CSINode* could not find the requested resource",
    ],
    likely: &[
        "is not compatible with",
        "not fresh enough",
        "minimum version",
        "is too old",
        "is too new",
        "unsupported version",
        "version is not supported",
        "incompatible version",
        "version skew",
        "available at a version that is higher than requested",
        "available at a version that is different from requested",
        "or greater is required",
        "or later is required",
        "or newer is required",
        "version * is required",
    ],
    faint: &[
        "version mismatch",
        "[upgrade/version] FATAL",
        "the --version argument is invalid",
        "the version argument is invalid",
    ],
    inspect,
    remedies: &[
        run("see where each node stands", "kubectl get nodes -o wide"),
        say("go one minor at a time, with the tool of that minor, and the control plane before the nodes"),
    ],
    ..BLANK
};

/// No kubelet is newer than the API servers, so the newest one stands in for them.
fn inspect(case: &Case<'_>) -> Vec<Clue> {
    let kubelet = |node: &Object| node.at("status.nodeInfo.kubeletVersion").text().parse::<Version>().ok();
    let is_server = |node: &&Object| {
        ["control-plane", "master"].iter().any(|role| node.label(&format!("node-role.kubernetes.io/{role}")).exists())
    };
    let newest_server = case.all("Node").filter(is_server).filter_map(kubelet).max();
    let Some(newest) = case.all("Node").filter_map(kubelet).max() else { return Vec::new() };
    let clues = case.all("Node").filter_map(|node| {
        let own = kubelet(node)?;
        // A control-plane node's kubelet may be one minor behind its own API server.
        let (strength, fact) = match newest_server.as_ref().map(|server| (own.minors_ahead_of(server), server)) {
            _ if newest.minors_ahead_of(&own) > refit_distro::releases::kubelet_lag_allowed(&own) => {
                (Strength::Likely, format!("is too far behind {newest}"))
            }
            Some((1.., server)) if node.is_troubled() => {
                (Strength::Likely, format!("is newer than the control plane's {server}"))
            }
            _ => return None,
        };
        let fact = format!("the kubelet on {} at {own} {fact}", node.id.name);
        let clue = case.clue(&CAUSE, strength, node, Doc::absent()).in_tone(Tone::Error);
        Some(clue.citing(case.cite(node.at("status.nodeInfo.kubeletVersion"), &fact)).saying(fact))
    });
    clues.chain(bad_hop(case)).collect()
}

/// An update that was forced back to an older minor, or past the next one.
fn bad_hop(case: &Case<'_>) -> Option<Clue> {
    let version = case.version().filter(|version| is_updating(version) && case.is_openshift)?;
    let [now, before, ..] = version.at("status.history").items() else { return None };
    let [to, from] = [now, before].map(|entry| entry.get("version").text().parse::<Version>().ok());
    let fact = format!("the update goes from {} to {}", before.get("version").text(), now.get("version").text());
    to.zip(from).filter(|(to, from)| to.major == from.major && !(0..=1).contains(&to.minors_ahead_of(from)))?;
    Some(
        case.clue(&CAUSE, Strength::Likely, version, Doc::absent())
            .citing(case.cite(before.get("version"), &fact))
            .saying(fact),
    )
}
