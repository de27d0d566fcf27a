//! What refit keeps of a Node.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Flavor, Version, labels::Labels, launch::Launch, resources::Share, surge::Backing};

/// Set in the same patch as refit's cordon, to the rollout's name. A cordon without it is someone else's.
pub const CLAIM_ANNOTATION: &str = "refit.dev/claim";
/// With the effect `PreferNoSchedule`, on a node that is soon to be drained.
pub const WAITING_TAINT: &str = "refit.dev/waiting";
pub const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";
/// k3s and RKE2 keep it true of their nodes. Elsewhere it may mean anything.
pub const ETCD_LABEL: &str = "node-role.kubernetes.io/etcd";
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

/// Such a taint comes and goes with a node's state, and says nothing of what the node is for.
pub fn mirrors_a_condition(taint: &str) -> bool {
    taint.starts_with("node.kubernetes.io/")
}

/// An object's `resourceVersion`. Opaque: it can only be compared for equality, or made a precondition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Revision(pub String);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    /// Empty in a dump.
    pub uid: String,
    pub revision: Revision,
    pub labels: Labels,
    /// Internal addresses first.
    pub addresses: Vec<String>,
    /// `None` until the kubelet has reported one that parses.
    pub kubelet: Option<Version>,
    pub arch: Arch,
    /// `linux` or `windows`.
    pub os: String,
    /// Such as `containerd://1.7.24`. Empty in a dump.
    pub runtime: String,
    pub machine_id: String,
    pub boot_id: String,
    pub ready: bool,
    /// The Ready condition's message.
    pub ready_message: String,
    pub unschedulable: bool,
    /// The value of [`CLAIM_ANNOTATION`].
    pub claim: Option<String>,
    /// The keys of taints that keep pods off (`NoSchedule` and `NoExecute`).
    pub taints: Vec<String>,
    /// It has [`WAITING_TAINT`].
    pub is_shunned: bool,
    /// Nothing in a dump.
    pub allocatable: Share,
    pub launch: Launch,
    pub backing: Option<Backing>,
    pub created: Option<Timestamp>,
    pub config: ConfigMarks,
}

/// The annotations that say where a node stands in its MachineConfigPool. One that is absent is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConfigMarks {
    pub current: String,
    pub desired: String,
    pub state: String,
    pub reason: String,
    pub desired_drain: String,
    pub applied_drain: String,
    /// Rises whenever its host has changed, so that a return to an earlier config is a new step.
    pub serial: u64,
    /// When drift was last repaired. It is on the Node, since a repair may reboot the operator's own host.
    pub repaired: Option<Timestamp>,
}

impl ConfigMarks {
    pub fn has_failed(&self) -> bool {
        is_failed_config_state(&self.state)
    }
}

pub(crate) fn is_failed_config_state(state: &str) -> bool {
    matches!(state, "Degraded" | "Unreconcilable")
}

impl Node {
    pub fn is_control_plane(&self) -> bool {
        self.runs_api_server() || self.runs_etcd()
    }

    pub fn runs_api_server(&self) -> bool {
        self.labels.get(CONTROL_PLANE_LABEL).is_some()
    }

    pub fn runs_etcd(&self) -> bool {
        match self.kubelet.as_ref().map(Version::flavor) {
            Some(Flavor::K3s | Flavor::Rke2) => self.labels.get(ETCD_LABEL).is_some(),
            Some(Flavor::Kubernetes) | None => self.runs_api_server(),
        }
    }

    pub fn is_windows(&self) -> bool {
        self.os == "windows"
    }

    pub fn in_service(&self) -> bool {
        self.ready && !self.unschedulable
    }

    pub fn cordoned_by_others(&self) -> bool {
        self.unschedulable && self.claim.is_none()
    }
}

/// A processor architecture by the name that Kubernetes gives it, such as `amd64`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Arch(String);

impl Arch {
    /// Takes the kernel's and Rust's names too. Keeps only letters and digits, since the name goes into paths.
    pub fn new(name: &str) -> Self {
        Self(match name {
            "x86_64" => "amd64".to_owned(),
            "aarch64" => "arm64".to_owned(),
            "armv7l" | "armhf" => "arm".to_owned(),
            other => other.chars().filter(char::is_ascii_alphanumeric).collect(),
        })
    }
}

impl From<String> for Arch {
    fn from(name: String) -> Self {
        Self::new(&name)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
