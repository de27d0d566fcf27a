//! What happened in a simulated world, as the world saw it.

use std::time::Duration;

use refit_model::{
    Version,
    journal::StepState,
    ledger::{Failure, Phase},
    pod::Controller,
};

/// The rollout of the one Plan that is simulated, and the name of its work on each node.
pub const PLAN: &str = "job/tool";

/// In order, each with the time since the simulation began. It opens with the state of each node and server.
pub type Trace = Vec<(Duration, Fact)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// What the API shows of a node, at the start and after each report of its kubelet.
    Node {
        node: String,
        kubelet: Option<Version>,
        ready: bool,
        own_pods_ready: bool,
    },
    /// A control-plane node's static pods, at the start and after each change.
    Server {
        host: String,
        version: Version,
        api_up: bool,
        etcd_up: bool,
    },
    CordonedByOthers {
        node: String,
    },
    UncordonedByOthers {
        node: String,
    },
    Left {
        node: String,
    },
    /// The ledger has gone back in time.
    Restored,
    /// And with it, refit's cordon on this node.
    Reclaimed {
        node: String,
        is_claimed: bool,
    },
    PowerCut {
        host: String,
    },
    /// How many pods a workload has available, at the start and after each change.
    Available {
        workload: Controller,
        pods: u32,
    },

    Staged {
        host: String,
        step: String,
    },
    BackedUp {
        oldest_api_server: Option<Version>,
    },
    Cordoned {
        node: String,
        rollout: String,
    },
    Uncordoned {
        node: String,
    },
    Evicted {
        node: String,
        /// `None` if it has lost nothing by that.
        workload: Option<Controller>,
        /// By how many pods this took a disruption budget below its minimum.
        shortfall: u32,
    },
    StepBegan {
        host: String,
        step: String,
    },
    StepEnded {
        host: String,
        step: String,
        state: StepState,
    },
    LedgerWritten {
        slots: Vec<HeldSlot>,
        failures: Vec<Failure>,
    },

    /// An engine has started or woken, or the Lease has changed hands.
    EngineWatching,
    /// An engine has said on its terminal why it has long been able to do nothing, or the API has been away.
    EngineHindered,
    /// An engine has said that the upgrade is complete, or halted.
    EngineConcluded {
        completed: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeldSlot {
    pub host: String,
    pub rollout: String,
    pub phase: Phase,
    /// Whether `refit status` would say what the node waits for.
    pub has_reason: bool,
}
