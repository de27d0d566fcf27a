//! What each Kubernetes distribution needs for an upgrade: host facts and a goal in, rollouts out.

mod detect;
pub mod kubeadm;
pub mod releases;

use std::collections::BTreeMap;

pub use detect::{Unsupported, detect};
use refit_model::{
    Snapshot, Version,
    etcd::EtcdEndpoint,
    goal::{Choices, Goal},
    host::{HostFacts, Probe, Program},
    policy::Policy,
    rollout::Rollout,
    step::{Trial, TrialOutput},
};

pub trait Distribution: Sync {
    fn name(&self) -> &'static str;

    /// What to ask each host.
    fn probe(&self) -> Probe;

    /// The programs that an upgrade replaces on this host, by name, or why it cannot be upgraded.
    fn programs<'a>(&self, host: &'a HostFacts) -> Result<BTreeMap<&'static str, &'a Program>, String>;

    /// The address and port of this host's own API server, as the host sees them.
    fn api_server(&self, host: &HostFacts) -> Option<(String, u16)>;

    fn etcd_member(&self, name: &str, host: &HostFacts) -> Option<EtcdEndpoint>;

    /// What a restore needs from a control-plane host, beside etcd's snapshot.
    fn backup_paths(&self, host: &HostFacts) -> Vec<String>;

    /// The version that all of the control plane has reached. `None` if no API server answered.
    fn control_plane_version(&self, snapshot: &Snapshot) -> Option<Version>;

    /// The etcd that an upgrade to `target` would run. `None` if that is not known.
    fn target_etcd(&self, snapshot: &Snapshot, target: &Version) -> Option<TargetEtcd>;

    /// Adds what the cluster needs to what a person has `asked` for, or says why that cannot be done.
    fn choices(&self, asked: Choices, snapshot: &Snapshot, target: &Version) -> Result<Choices, String>;

    /// A host, and a trial on it that shows which files the goal would rewrite.
    fn preview(&self, goal: &Goal, snapshot: &Snapshot) -> Option<(String, Trial)>;

    fn previewed_changes(&self, output: &TrialOutput) -> Vec<FileChange>;

    /// The same goal gives the same rollouts and step ids at any point of the upgrade.
    fn rollouts(&self, goal: &Goal, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub old: String,
    pub new: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetEtcd {
    /// By the cluster's own configuration.
    Pinned(Version),
    /// Some patch of this version's minor.
    Bundled(Version),
}

impl TargetEtcd {
    pub fn version(&self) -> &Version {
        let (Self::Pinned(version) | Self::Bundled(version)) = self;
        version
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Pinned(_))
    }
}

impl std::fmt::Display for TargetEtcd {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pinned(version) => write!(f, "{version} (the cluster's pin)"),
            Self::Bundled(version) => write!(f, "v{}.{} (the release's own)", version.major, version.minor),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot plan for {host}: {reason}")]
pub struct CannotPlan {
    pub host: String,
    pub reason: String,
}
