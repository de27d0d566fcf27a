//! What the scheduler answers.

use refit_model::{
    jobs::{JobPart, Removal},
    ledger::{Ledger, Slot},
    node::Node,
    pod::Pod,
    request::Order,
    step::Step,
    surge::MachineOrder,
};

#[derive(Debug)]
pub struct Decision {
    /// To be stored first. If that fails, the actions are void.
    pub ledger: Ledger,
    pub actions: Vec<Action>,
    pub standing: Standing,
    /// The nodes to read afresh for the next decision.
    pub focus: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Working,
    /// All is done, but on the nodes that were skipped.
    Finished,
    /// An abort was asked for, and no node is in progress any more.
    Aborted,
    /// Work is left, and none of it can go on. The ledger's failures say why.
    Halted,
}

/// Each is asked for again in every decision until its effect is seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Stage {
        host: String,
        rollout: String,
        steps: Vec<Step>,
    },
    Backup {
        label: String,
        rollout: String,
    },
    CheckGates,
    RunHook(HookCall),
    Cordon {
        node: Node,
        claim: String,
    },
    /// Asks new pods to keep off the node, or no longer.
    Shun {
        node: Node,
        shunned: bool,
    },
    Evict {
        pod: Pod,
    },
    /// In another way than by a plain eviction.
    Remove {
        pod: Pod,
        removal: Removal,
    },
    Job(JobOrder),
    Machines(MachineOrder),
    Start {
        host: String,
        order: Order,
    },
    /// Learns how a host stands, without giving it an order.
    ReadJournal {
        host: String,
    },
    Uncordon {
        node: Node,
    },
}

/// Runs at least once: a crash before its result is stored runs it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookCall {
    pub host: String,
    /// Its phase tells which hook: `Preparing` the one before the node, and else the one after.
    pub slot: Slot,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobOrder {
    pub rollout: String,
    pub node: Node,
    /// The Job to create. `None` marks the node as done.
    pub part: Option<JobPart>,
}
