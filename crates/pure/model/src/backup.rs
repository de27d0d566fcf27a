//! Backups, and the record of an upgrade that is kept beside them, off the cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, Format, Version,
    etcd::SnapshotSummary,
    goal::{Before, Goal},
};

/// How the labels start of the backups before an upgrade of etcd, and before a restore. The newest of each is never pruned.
pub const BEFORE_ETCD: &str = "before-etcd-";
pub const BEFORE_RESTORE: &str = "before-restore";

/// Known from the kubeconfig alone, and so also while the cluster is down.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterIdentity {
    /// The cluster's name in the kubeconfig. Only for people: most kubeadm clusters are called `kubernetes`.
    pub name: String,
    pub server: String,
    /// Of the cluster's CA certificate, or of the server's address where the kubeconfig has no CA.
    pub fingerprint: Digest,
}

impl ClusterIdentity {
    /// For an etcd that refit reaches with no kubeconfig, which has no server. It is known by its hosts' addresses.
    pub fn of_bare_etcd(hosts: &[String]) -> Self {
        let mut hosts = hosts.to_vec();
        hosts.sort();
        Self { name: "etcd".to_owned(), server: String::new(), fingerprint: Digest::of(hosts.join(" ").as_bytes()) }
    }

    pub fn is_bare_etcd(&self) -> bool {
        self.server.is_empty()
    }
}

/// What is known of a backup before it is taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupInfo {
    /// Such as `before-v1.34.3` or `manual`.
    pub label: String,
    pub taken_at: Timestamp,
    #[serde(default)]
    pub datastore: DatastoreKind,
    /// The host that gave the snapshot.
    pub source: Option<String>,
    pub etcd_version: Option<Version>,
    /// Of the oldest API server, if one answered.
    pub kubernetes_version: Option<Version>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DatastoreKind {
    #[default]
    Etcd,
    Sqlite,
    /// Out of refit's reach, so the backup holds only the hosts' files.
    External,
}

/// A backup that is complete, verified and synced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backup {
    /// Unique in its store, and free of local paths: it is written to the cluster.
    pub name: String,
    #[serde(flatten)]
    pub info: BackupInfo,
    /// `None` for an external datastore.
    pub snapshot: Option<SnapshotSummary>,
}

/// What is needed to follow and continue an upgrade while the API is down.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: Format<1>,
    pub cluster: ClusterIdentity,
    pub goal: Goal,
    /// Or aborted: nothing is left to follow or to continue.
    pub completed: bool,
    /// By node name, as they were when the goal was set.
    pub hosts: BTreeMap<String, RecordedHost>,
    /// Backups that are never pruned, oldest first: this upgrade's, and until it completes those of the one before.
    pub pinned: Vec<String>,
    /// The one of them that a rollback restores: the last from before any host passed its point of no return.
    #[serde(default)]
    pub way_back: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedHost {
    pub addresses: Vec<String>,
    pub control_plane: bool,
    #[serde(flatten)]
    pub before: Before,
    /// The files that the upgrade replaces, whose old content the host keeps.
    pub kept_files: Vec<String>,
}
