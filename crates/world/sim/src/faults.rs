//! What can be made to go wrong.

use std::time::Duration;

use refit_model::{Version, node::Node};

use crate::Origin;

/// Chances from 0 to 1, drawn for each call of any engine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// That a read which may be stale is.
    pub stale_read: f64,
    /// That a write gets no reply. It has then landed, has not, or lands some seconds later.
    pub lost_reply: f64,
    /// That someone else has touched an object just before a conditional write to it.
    pub conflict: f64,
}

/// Something that happens to the cluster at once.
#[derive(Clone, Debug)]
pub enum Upset {
    /// With every server well, as behind a broken load balancer.
    ApiOutage(Duration),
    /// By one who then dies.
    LeaseTaken,
    /// By someone else, unless the node is cordoned already.
    Cordon(String, Duration),
    Join(Box<Node>),
    /// The host dies, and its Node is deleted.
    Leave(String),
    /// Brings back refit's objects, cordons and taints as they were in that state.
    Restore(Box<Origin>),
}

/// Something wrong with one host, until it is mended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Defect {
    /// A kubelet of this version exits at once.
    KubeletWillNotStart(Version),
    /// A kubelet of this version runs, and reports its node as not Ready.
    KubeletNeverReady(Version),
    KubeadmFails,
    /// A new k3s or RKE2 leaves the node's static pods at their images.
    StaticPodsStay,
    /// A new k3s or RKE2 leaves the node's etcd member at its version.
    EtcdStays,
}

/// Befalls one engine at one of its writes, be it to the API, a host or the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interruption {
    pub mishap: Mishap,
    pub moment: Moment,
    /// Counted from 1.
    pub write: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Crash,
    /// As a laptop whose lid is closed. A write that it was about to send goes out when it wakes.
    Freeze(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before,
    /// The write has landed, and the engine has not heard so.
    After,
}
