//! What each Kubernetes distribution needs for an upgrade: host facts and a goal in, rollouts out.

mod detect;
pub mod etcd_host;
pub mod hops;
pub mod kubeadm;
mod managed;
pub mod okd;
mod proofs;
pub mod rancher;
pub mod releases;
pub mod restore;
pub mod rollback;
mod targets;

use std::{collections::BTreeMap, time::Duration};

pub use detect::{Unsupported, detect, detect_on_host, detection_probe};
pub use managed::Managed;
pub use proofs::NodeProof;
use refit_model::{
    Digest, Flavor, Snapshot, Version,
    etcd::{Endpoints, EtcdEndpoint},
    goal::{Choices, Goal, Release},
    host::{HostFacts, Immutable, Probe, Program},
    inspection::Inspection,
    launch::Launch,
    node::{Arch, Node},
    policy::Policy,
    request::{Trial, TrialOutput},
    rollout::Rollout,
    step::Op,
};
use restore::Part;

pub trait Distribution: Sync {
    fn name(&self) -> &'static str;

    /// Whose releases it installs.
    fn flavor(&self) -> Flavor;

    /// What to ask the node's host.
    fn probe(&self, node: &Node) -> Probe;

    /// What to look at there before an upgrade.
    fn inspection(&self, node: &Node, host: &HostFacts, snapshot: &Snapshot) -> Inspection;

    /// The programs that an upgrade replaces on this host, by name, or why it cannot be upgraded.
    fn programs<'a>(&self, node: &Node, host: &'a HostFacts) -> Result<BTreeMap<&'static str, &'a Program>, String>;

    /// The image archives that this host cannot do without, by their names in a release.
    fn image_archives(&self, _: &Node, _: &HostFacts) -> Vec<String> {
        Vec::new()
    }

    /// The address and port of this host's own API server, as the host sees them.
    fn api_server(&self, node: &Node, host: &HostFacts) -> Option<(String, u16)>;

    fn etcd_member(&self, node: &Node, host: &HostFacts) -> Option<EtcdEndpoint>;

    fn etcd_members(&self, snapshot: &Snapshot) -> Endpoints {
        members_on_nodes(self, snapshot)
    }

    fn datastore(&self, _: &Snapshot) -> Datastore {
        Datastore::Etcd
    }

    /// What a restore needs from a control-plane host, beside the datastore's snapshot.
    fn backup_paths(&self, node: &Node, host: &HostFacts) -> Result<Vec<String>, String>;

    /// The version that all of the control plane has reached. `None` if no API server answered.
    fn control_plane_version(&self, snapshot: &Snapshot) -> Option<Version>;

    /// The etcd that an upgrade to `target` would run. `None` if that is not known, or there is none. The `release`
    /// may know best, once it is fetched.
    fn target_etcd(&self, snapshot: &Snapshot, target: &Version, release: Option<&Release>) -> Option<TargetEtcd>;

    /// Adds what the cluster needs to what a person has `asked` for, or says why that cannot be done.
    fn choices(&self, asked: Choices, snapshot: &Snapshot, target: &Version) -> Result<Choices, String>;

    /// A host, and a trial on it that shows which files the goal would rewrite.
    fn preview(&self, _: &Goal, _: &Snapshot) -> Option<(String, Trial)> {
        None
    }

    /// A trial that writes the host's files anew for the version that it runs, so that any change is an edit by hand.
    fn regeneration(&self, _: &Goal, _: &HostFacts) -> Option<Trial> {
        None
    }

    /// Of either trial.
    fn previewed_changes(&self, _: &TrialOutput) -> Vec<FileChange> {
        Vec::new()
    }

    /// The same goal gives the same rollouts and step ids at any point of the upgrade.
    fn rollouts(&self, goal: &Goal, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan>;

    /// How a host sees by itself that its node is well after a change of its configuration. Each proof gets `within`.
    fn node_proof(&self, _node: &Node, _host: &HostFacts, _within: Duration) -> Result<NodeProof, String> {
        Err(format!("{} configures its nodes by itself", self.name()))
    }

    /// What to ask a server, given what it has said so far, for [`Distribution::launch`].
    fn launch_probe(&self, _: &HostFacts) -> Probe {
        Probe::default()
    }

    /// The options that its Node would report, from the host alone.
    fn launch(&self, _: &HostFacts) -> Result<Launch, String> {
        Ok(Launch::default())
    }

    /// What a restore does on this node.
    fn part(&self, node: &Node, host: &HostFacts) -> Result<Part, String>;

    /// The etcd that the host would start, where its files tell.
    fn installed_etcd(&self, _: &HostFacts) -> Option<Version> {
        None
    }

    /// What brings the cluster's own objects back to `version`, once the programs of `host` are back at it.
    fn reconfiguration(&self, _: &Version, _: &Choices, _host: &HostFacts) -> Vec<Op> {
        Vec::new()
    }
}

fn members_on_nodes(distribution: &(impl Distribution + ?Sized), snapshot: &Snapshot) -> Endpoints {
    let endpoint = |node: &Node| {
        let found = distribution.etcd_member(node, snapshot.facts_of(&node.name)?);
        found.ok_or_else(|| "its host has no manifest for it".to_owned())
    };
    snapshot.control_plane().filter(|node| node.runs_etcd()).map(|node| (node.name.clone(), endpoint(node))).collect()
}

/// Where the cluster's objects are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Datastore {
    /// On the nodes, or with kubeadm on hosts of its own.
    Etcd,
    Sqlite {
        host: String,
        path: String,
    },
    External,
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
    /// Built into the release, so it cannot be kept back.
    Shipped(Version),
    /// Some patch of this version's minor.
    Bundled(Version),
    /// What the newest known release ships, for one that is newer still.
    AtLeast(Version),
}

impl TargetEtcd {
    pub fn version(&self) -> &Version {
        let (Self::Pinned(version) | Self::Shipped(version) | Self::Bundled(version) | Self::AtLeast(version)) = self;
        version
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Pinned(_) | Self::Shipped(_))
    }
}

impl std::fmt::Display for TargetEtcd {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pinned(version) => write!(f, "{version} (the cluster's pin)"),
            Self::Shipped(version) => write!(f, "{version} (the release's own)"),
            Self::AtLeast(version) => write!(f, "{version} or later (the release's own)"),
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

fn program_in(release: &Release, name: &str, arch: &Arch) -> Result<Digest, String> {
    let absent = || format!("the goal has no {name} {} for {arch}", release.version);
    release.program(name, arch).map(|artifact| artifact.digest).ok_or_else(absent)
}

/// etcd takes zero for its default too.
fn etcd_quota(given: Option<u64>) -> u64 {
    given.filter(|bytes| *bytes > 0).unwrap_or(2 << 30)
}

/// Why RPMs cannot be installed into the running system, if they cannot.
fn obstacle_to_rpms(host: &HostFacts) -> Option<&'static str> {
    match host.immutable {
        Some(Immutable::RpmOstree) => Some("refit installs only RKE2 through rpm-ostree, which manages this host"),
        Some(Immutable::TransactionalUpdate) => {
            Some("refit installs only RKE2 through transactional-update, which manages this host")
        }
        Some(Immutable::ReadOnlyUsr) => Some("/usr is mounted read-only"),
        None => (!host.has_rpm_front_end).then_some("the host has no dnf, yum or zypper"),
    }
}
