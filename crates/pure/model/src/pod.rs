//! What refit keeps of pods, their controllers and their disruption budgets.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    labels::{Labels, Selector, Shared},
    resources::Share,
};

/// Marks refit's own pods, which no drain of refit's removes.
pub const STAYS_LABEL: &str = "refit.dev/stays";

/// A namespaced object's name, shown as `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectName {
    pub namespace: Shared,
    pub name: Shared,
}

impl ObjectName {
    pub fn new(namespace: impl Into<Shared>, name: impl Into<Shared>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub name: ObjectName,
    pub uid: Shared,
    /// By the API server's clock. It tells a pod from the successor that returns to a cordoned node.
    pub created: Timestamp,
    pub labels: Labels,
    pub controller: Option<Controller>,
    pub phase: PodPhase,
    pub ready: bool,
    pub terminating: bool,
    /// The API's reflection of a static pod.
    pub mirror: bool,
    /// Its first container's, if it is a mirror.
    pub static_image: Option<Shared>,
    pub has_empty_dir: bool,
    /// Of its containers. Nothing in a dump.
    pub requests: Share,
}

impl Pod {
    pub fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    /// Ready, and not on its way out.
    pub fn is_available(&self) -> bool {
        self.ready && !self.terminating
    }

    /// A drain leaves it where it is.
    pub fn belongs_to_its_node(&self) -> bool {
        self.mirror || self.daemon_set().is_some() || self.labels.get(STAYS_LABEL).is_some()
    }

    pub fn daemon_set(&self) -> Option<&Controller> {
        self.controller.as_ref().filter(|controller| controller.kind == ControllerKind::DaemonSet)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

impl PodPhase {
    pub fn of(phase: &str) -> Self {
        match phase {
            "" | "Pending" => Self::Pending,
            "Running" => Self::Running,
            "Succeeded" => Self::Succeeded,
            "Failed" => Self::Failed,
            _ => Self::Unknown,
        }
    }
}

/// The owner that is marked as a pod's controller.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Controller {
    pub kind: ControllerKind,
    #[serde(flatten)]
    pub name: ObjectName,
}

/// The first three are those of the `apps` group; a custom resource of the same name is `Other`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ControllerKind {
    DaemonSet,
    ReplicaSet,
    StatefulSet,
    Other,
}

impl ControllerKind {
    pub fn of(api_version: &str, kind: &str) -> Self {
        match (api_version.starts_with("apps/"), kind) {
            (true, "DaemonSet") => Self::DaemonSet,
            (true, "ReplicaSet") => Self::ReplicaSet,
            (true, "StatefulSet") => Self::StatefulSet,
            _ => Self::Other,
        }
    }
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ControllerKind::Other => self.name.fmt(f),
            kind => write!(f, "{kind:?} {}", self.name),
        }
    }
}

/// A DaemonSet, ReplicaSet or StatefulSet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// `spec.replicas`, or a DaemonSet's `status.desiredNumberScheduled`.
    pub desired: u32,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub disruptions_allowed: u32,
    pub current_healthy: u32,
    pub desired_healthy: u32,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub always_evicts_unhealthy: bool,
}
