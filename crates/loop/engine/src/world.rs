//! The only ways in which the engine reaches the world. Live clusters and the simulator both implement them.
//!
//! Every call ends within a deadline of its implementation's own, except those said to be long, which the engine ends
//! by dropping the future. Dropping any future must be safe at every await. Calls may run concurrently, on one thread.

use std::collections::BTreeSet;

use bytes::Bytes;
use futures::stream::LocalBoxStream;
use jiff::{SignedDuration, Timestamp};
use refit_model::{
    Digest, Snapshot,
    backup::{Backup, BackupInfo, Record},
    etcd::{EtcdEndpoint, MemberStatus},
    gate::Objects,
    goal::ClusterVersion,
    host::{HostError, HostFacts, Probe},
    journal::Journal,
    ledger::{Lease, Ledger},
    node::{Node, Revision},
    pod::Pod,
    request::Order,
    snapshot::ApiServer,
    step::Step,
    surge::{MachineOrder, MachineSet, SetName},
};

/// The parts that an engine runs on.
pub struct World<'a, C, H, E, S, K> {
    pub cluster: &'a C,
    pub hosts: &'a H,
    pub etcd: &'a E,
    pub store: &'a S,
    pub clock: &'a K,
}

impl<C, H, E, S, K> Clone for World<'_, C, H, E, S, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C, H, E, S, K> Copy for World<'_, C, H, E, S, K> {}

/// Any [`World`], so that the engine's code names one type parameter rather than five.
pub trait Parts: Copy {
    type Cluster: Cluster;

    fn cluster(&self) -> &Self::Cluster;
    fn hosts(&self) -> &impl Hosts;
    fn etcd(&self) -> &impl Etcd;
    fn store(&self) -> &impl Store;
    fn clock(&self) -> &impl Clock;
}

impl<C: Cluster, H: Hosts, E: Etcd, S: Store, K: Clock> Parts for World<'_, C, H, E, S, K> {
    type Cluster = C;

    fn cluster(&self) -> &C {
        self.cluster
    }

    fn hosts(&self) -> &impl Hosts {
        self.hosts
    }

    fn etcd(&self) -> &impl Etcd {
        self.etcd
    }

    fn store(&self) -> &impl Store {
        self.store
    }

    fn clock(&self) -> &impl Clock {
        self.clock
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// No answer, or one that says to come back. Worth trying again.
    #[error("the API server does not answer: {0}")]
    Unavailable(String),
    /// Not logged in, not allowed, a certificate that is not trusted, or data that cannot be understood.
    #[error("{0}")]
    Refused(String),
}

/// How a write ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Write<T = ()> {
    Done(T),
    /// It certainly did not happen.
    Refused(Refusal),
    /// It may have happened, or may still.
    Unknown(String),
}

impl<T> Write<T> {
    /// For a caller that does the same after any other end: tell of it, and look again.
    pub fn done(self) -> Result<T, String> {
        match self {
            Self::Done(value) => Ok(value),
            Self::Refused(refusal) => Err(refusal.to_string()),
            Self::Unknown(reason) => Err(reason),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// A precondition failed: the object has changed, already exists, or is gone.
    #[error("the object has changed")]
    Conflict,
    /// A disruption budget, or throttling.
    #[error("{0}")]
    NotNow(String),
    #[error("{0}")]
    Denied(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Versioned<T> {
    pub value: T,
    pub revision: Revision,
}

/// A single object of refit's own in the cluster.
pub trait Stored<T> {
    /// May be stale.
    async fn load(&self) -> Result<Option<Versioned<T>>, ReadError>;

    /// Replaces the object if it is at `expected`, or with `None` creates it if it does not exist.
    async fn save(&self, value: &T, expected: Option<&Revision>) -> Write<Revision>;
}

pub trait Cluster: Stored<Lease> + Stored<Ledger> + Stored<ClusterVersion> {
    /// Fills the parts of a snapshot that come from the API. They may be stale, except the nodes in `focus` and the
    /// pods on them, which are at least as new as this call.
    async fn observe(&self, focus: &[String]) -> Result<Snapshot, ReadError>;

    /// Asks the API server that listens at `address` and `port` as seen from `host`, past any load balancer.
    async fn ask_api_server(&self, host: &str, address: &str, port: u16) -> Result<ApiServer, String>;

    /// The objects that a gate names, whole, and at least as new as this call. A resource that the cluster does not
    /// serve is refused by name.
    async fn read_objects(&self, objects: &Objects) -> Result<Vec<serde_json::Value>, ReadError>;

    /// Makes the cluster serve ClusterVersions. Safe to repeat.
    async fn install(&self) -> Write;

    /// Cordons and claims in one patch, if the node is still at its revision.
    async fn cordon(&self, node: &Node, claim: &str) -> Write;

    /// Removes cordon and claim in one patch, if the node is still at its revision.
    async fn uncordon(&self, node: &Node) -> Write;

    /// Adds or removes the taint that asks pods to keep off, if the node is still at its revision.
    async fn shun(&self, node: &Node, shunned: bool) -> Write;

    /// Through the eviction API, and only the pod with this UID. Done also if it is gone already.
    async fn evict(&self, pod: &Pod) -> Write;

    /// The sets that the snapshot's nodes are of, and those in `also` that exist, at least as new as this call.
    async fn machine_sets(&self, snapshot: &Snapshot, also: &BTreeSet<SetName>) -> Result<Vec<MachineSet>, ReadError>;

    async fn order_machines(&self, order: &MachineOrder) -> Write;
}

/// Hosts are named as their nodes are.
pub trait Hosts {
    /// Tells where the cluster thinks a node is, so that it can be found in an inventory or reached without one.
    fn introduce(&self, host: &str, addresses: &[String]);

    /// Needs nothing installed on the host, and leaves nothing there.
    async fn probe(&self, host: &str, probe: &Probe) -> Result<HostFacts, HostError>;

    /// Long. Installs refit's host part, sends the missing blobs, verifies them all, and stages each operation.
    async fn stage(&self, host: &str, steps: &[Step]) -> Result<(), HostError>;

    /// Returns the journal as soon as the order is synced to it. The step runs on without the caller.
    async fn start(&self, host: &str, order: &Order) -> Result<Journal, HostError>;

    /// Long. A tar archive of those of the absolute `paths` that exist.
    async fn archive(&self, host: &str, paths: &[String]) -> Result<Vec<u8>, HostError>;

    /// Long. The SQLite database at `path` as of one instant, though it is in use.
    async fn copy_database(&self, host: &str, path: &str) -> Result<SnapshotStream, HostError>;

    /// Removes staged blobs, and what is kept of finished steps.
    async fn tidy(&self, host: &str, blobs: &[Digest], steps: &[String]) -> Result<(), HostError>;
}

/// The bytes of a snapshot file, trailing digest included.
pub type SnapshotStream = LocalBoxStream<'static, Result<Bytes, String>>;

pub trait Etcd {
    async fn status(&self, endpoint: &EtcdEndpoint) -> Result<MemberStatus, String>;

    /// Long. Does a linearizable read first, since a member that is cut off would stream stale data unasked.
    async fn snapshot(&self, endpoint: &EtcdEndpoint) -> Result<SnapshotStream, String>;
}

/// One cluster's place off the cluster.
pub trait Store {
    /// Long. Writes beside the older backups, verifies, syncs, and only then makes it visible. `files` holds a tar
    /// archive for each host. An external datastore has an empty `snapshot`.
    async fn keep(
        &self,
        info: BackupInfo,
        snapshot: SnapshotStream,
        files: Vec<(String, Vec<u8>)>,
    ) -> Result<Backup, String>;

    /// Whether that backup is here, with all its files at their sizes.
    async fn has(&self, name: &str) -> bool;

    /// Removes old backups beyond the number to keep, but none that the record pins.
    async fn prune(&self) -> Result<(), String>;

    async fn load_record(&self) -> Result<Option<Record>, String>;

    /// Saves the record if the one that would be loaded is still `expected`, and returns whether it did. Engines may
    /// share a store, and one may have slept since it read.
    async fn save_record(&self, record: &Record, expected: Option<&Record>) -> Result<bool, String>;
}

pub trait Clock {
    fn now(&self) -> Timestamp;

    /// From any start. It never jumps, and may stand still while the machine sleeps.
    fn uptime(&self) -> SignedDuration;

    async fn sleep(&self, duration: SignedDuration);
}
