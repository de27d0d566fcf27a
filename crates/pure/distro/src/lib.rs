//! What each Kubernetes distribution needs for an upgrade: host facts and a goal in, rollouts out.

mod detect;
pub mod kubeadm;
pub mod releases;

pub use detect::{Unsupported, detect};
use refit_model::{
    Snapshot, Version,
    etcd::EtcdEndpoint,
    goal::Goal,
    host::{HostFacts, Probe},
    policy::Policy,
    rollout::Rollout,
};

pub trait Distribution: Sync {
    fn name(&self) -> &'static str;

    /// What to ask each host.
    fn probe(&self) -> Probe;

    /// The programs without which a host cannot be upgraded. Others of the probe are replaced only where they exist.
    fn required_programs(&self) -> &'static [&'static str];

    /// The address and port of this host's own API server, as the host sees them.
    fn api_server(&self, host: &HostFacts) -> Option<(String, u16)>;

    fn etcd_member(&self, name: &str, host: &HostFacts) -> Option<EtcdEndpoint>;

    /// What a restore needs from a control-plane host, beside etcd's snapshot.
    fn backup_paths(&self, host: &HostFacts) -> Vec<String>;

    /// The version that all of the control plane has reached. `None` if no API server answered.
    fn control_plane_version(&self, snapshot: &Snapshot) -> Option<Version>;

    /// The etcd that an upgrade to `target` would run. `None` if that is not known.
    fn target_etcd(&self, snapshot: &Snapshot, target: &Version) -> Option<TargetEtcd>;

    /// The same goal gives the same rollouts and step ids at any point of the upgrade.
    fn rollouts(&self, goal: &Goal, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan>;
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
