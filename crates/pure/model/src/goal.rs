//! What an upgrade is to reach, frozen when it starts, and the ClusterVersion that holds it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Digest, Format, Version, finding::Waiver, node::Arch, text::stamped};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Goal {
    pub format: Format<1>,
    /// Starts the id of each of its steps, so that a later upgrade to the same version is new work.
    pub id: String,
    /// The oldest API server when the goal was set.
    pub from: Version,
    /// The releases on the way, each at most one minor after the one before.
    pub hops: Vec<Release>,
    pub waivers: Vec<Waiver>,
    pub choices: Choices,
    /// The flags for hooks, gates and encryption that it began with. Their values stay on the machine that has them.
    pub safeguards: Vec<String>,
    /// The operator has begun it, and goes on with it. Any other goal is left to the command line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_operators: bool,
    /// Makes it a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<Undone>,
}

/// An upgrade that is to be undone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Undone {
    /// Its id.
    pub goal: String,
    /// Those on which it has run a step.
    pub hosts: BTreeMap<String, Before>,
    /// The artifacts that it may have left on them.
    pub staged: Vec<Digest>,
}

/// What a host ran when an upgrade began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Before {
    pub kubelet: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_server: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etcd: Option<Version>,
    /// Of its static pods, by manifest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, String>,
}

/// How the distribution is to go about it. Frozen with the goal, so that every node is treated alike, whoever
/// continues the upgrade and with whatever flags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Choices {
    /// Leave the running etcd as it is.
    pub keep_etcd: bool,
    /// The patch that every etcd member gets first, where the next minor needs that.
    pub etcd_stop: Option<Version>,
    /// A folder of kubeadm patches, on the nodes.
    pub kubeadm_patches: Option<String>,
    /// A kubeadm `UpgradeConfiguration`, as JSON.
    pub kubeadm_config: Option<String>,
    /// Phases for kubeadm to skip: those asked for, and the add-ons that the cluster has removed.
    pub kubeadm_skip_phases: Vec<String>,
    /// A kubelet's step also reboots a host that asks for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reboot_if_required: bool,
}

impl Goal {
    pub fn new(from: Version, hops: Vec<Release>, waivers: Vec<Waiver>, now: Timestamp) -> Self {
        let id = Self::id_at(now);
        Self {
            format: Format,
            id,
            from,
            hops,
            waivers,
            choices: Choices::default(),
            safeguards: Vec::new(),
            is_operators: false,
            undoes: None,
        }
    }

    /// Ids sort by time.
    pub fn id_at(now: Timestamp) -> String {
        stamped("upgrade-", now)
    }

    pub fn target(&self) -> &Version {
        self.hops.last().map_or(&self.from, |release| &release.version)
    }

    /// The hops before the target.
    pub fn on_the_way(&self) -> &[Release] {
        self.hops.split_last().map_or(&[], |(_, earlier)| earlier)
    }

    /// What it may leave staged on a host.
    pub fn blobs(&self) -> Vec<Digest> {
        let own = self.hops.iter().flat_map(|release| &release.artifacts).map(|artifact| artifact.digest);
        own.chain(self.undoes.iter().flat_map(|undone| undone.staged.clone())).collect()
    }

    pub fn step_id(&self, rollout: &str) -> String {
        format!("{}/{rollout}", self.id)
    }

    /// The rollout that a step is of, if it is one of this goal's.
    pub fn rollout_of<'a>(&self, step: &'a str) -> Option<&'a str> {
        step.strip_prefix(&self.id)?.strip_prefix('/')
    }

    /// Whether the step is another upgrade's.
    pub fn supersedes(&self, step: &str) -> bool {
        step.starts_with("upgrade-") && self.rollout_of(step).is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub version: Version,
    pub artifacts: Vec<Artifact>,
    /// The etcd that the release's own list of images names, if it has such a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etcd: Option<Version>,
    /// From the same list, those that a node needs in order to start, without their registry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    #[serde(flatten)]
    pub kind: ArtifactKind,
    /// A program's name, or an image archive's file name.
    pub name: String,
    pub digest: Digest,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum ArtifactKind {
    Program { arch: Arch },
    ImageArchive,
}

/// Of the image archives that k3s and RKE2 load. They publish the first three, of which the first is the smallest.
pub const ARCHIVE_ENDINGS: [&str; 8] = [".tar.zst", ".tar.gz", ".tar", ".tzst", ".tgz", ".tar.lz4", ".tar.bz2", ".tbz"];

impl Release {
    pub fn without_artifacts(version: Version) -> Self {
        Self { version, artifacts: Vec::new(), etcd: None, images: Vec::new() }
    }

    pub fn program(&self, name: &str, arch: &Arch) -> Option<&Artifact> {
        let kind = ArtifactKind::Program { arch: arch.clone() };
        self.artifacts.iter().find(|artifact| artifact.name == name && artifact.kind == kind)
    }

    pub fn image_archives(&self) -> impl Iterator<Item = &Artifact> {
        self.artifacts.iter().filter(|artifact| artifact.kind == ArtifactKind::ImageArchive)
    }
}

/// The engine's part of the ClusterVersion `version`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterVersion {
    /// The latest goal, whether reached or not.
    pub goal: Goal,
    /// Newest first. The first entry is the goal's.
    pub history: Vec<HistoryEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub version: Version,
    pub state: HistoryState,
    pub started_time: Timestamp,
    pub completion_time: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HistoryState {
    Partial,
    Completed,
}

impl ClusterVersion {
    const HISTORY_LIMIT: usize = 100;

    pub fn begin(previous: Option<Self>, goal: Goal, now: Timestamp) -> Self {
        let version = goal.target().clone();
        let entry = HistoryEntry { version, state: HistoryState::Partial, started_time: now, completion_time: None };
        // A rollback may cut the one before short.
        let end = |entry: HistoryEntry| HistoryEntry { completion_time: entry.completion_time.or(Some(now)), ..entry };
        let earlier = previous.into_iter().flat_map(|previous| previous.history).map(end);
        Self { goal, history: std::iter::once(entry).chain(earlier).take(Self::HISTORY_LIMIT).collect() }
    }

    /// An aborted upgrade stays `Partial`, as on OpenShift.
    pub fn end(&mut self, state: HistoryState, now: Timestamp) {
        if let Some(entry) = self.history.first_mut() {
            entry.state = state;
            entry.completion_time = Some(now);
        }
    }

    pub fn is_complete(&self) -> bool {
        self.history.first().is_some_and(|entry| entry.state == HistoryState::Completed)
    }

    /// Completed or aborted.
    pub fn is_over(&self) -> bool {
        self.history.first().is_some_and(|entry| entry.completion_time.is_some())
    }
}
