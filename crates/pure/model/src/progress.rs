//! Where an upgrade stands and what it waits for, as data. Views only render it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Version,
    ledger::Phase,
    pod::{Controller, ObjectName},
    text::some_of,
};

const MOMENT: &str = "%a %F at %R UTC";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub rollouts: Vec<RolloutProgress>,
    /// Only those that hold a slot.
    pub nodes: Vec<NodeProgress>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloutProgress {
    pub name: String,
    pub done: usize,
    pub total: usize,
    /// Of work, at the pace of the nodes that are through.
    #[serde(default)]
    pub seconds_left: Option<u64>,
    /// Why its next node does not start.
    pub waiting: Option<Wait>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeProgress {
    pub node: String,
    pub rollout: String,
    pub phase: Phase,
    pub since: Timestamp,
    pub waiting: Option<Wait>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Wait {
    // Before a node starts.
    Halted,
    /// `held_on` names a host that was told so directly, while the API was down.
    Paused {
        held_on: Option<String>,
    },
    Aborting,
    After {
        rollout: String,
    },
    Staging {
        hosts: usize,
    },
    Backup,
    Budget {
        out: Vec<String>,
        limit: usize,
    },
    /// The pods of one more node would have no place.
    Room,
    Window {
        opens: Timestamp,
    },
    /// For the canaries in progress, and then for them to soak.
    Canaries,
    Soak {
        until: Timestamp,
    },
    CanaryNotReady {
        node: String,
    },
    /// The nodes that share these labels are not through.
    Group {
        labels: String,
    },
    ControlPlane {
        problem: String,
    },
    Skew {
        problem: String,
    },

    /// `None` until it has been asked.
    Gate {
        problem: Option<String>,
    },

    /// For spare machines to come, or to go.
    Spares {
        problem: String,
    },

    /// As its Plan or its pool says.
    Source {
        problem: String,
    },

    // Before and after it.
    Hook,

    // While it drains.
    Cordon {
        error: Option<String>,
    },
    /// It is being put back, and a cordon that got no answer could still land.
    LateCordon,
    DisruptionBudget {
        pod: ObjectName,
        budget: ObjectName,
        healthy: u32,
        needed: u32,
    },
    EvictionRefused {
        pod: ObjectName,
        message: String,
    },
    PodsLeaving {
        pod: ObjectName,
        others: usize,
    },

    // While its step runs.
    Step {
        activity: String,
    },
    Host {
        error: String,
    },

    // Afterwards.
    NodeReady {
        message: String,
    },
    KubeletVersion {
        wanted: Version,
    },
    ApiServer {
        problem: String,
    },
    Etcd {
        problem: String,
    },
    PodVersion {
        pod: ObjectName,
        wanted: Version,
    },
    PodReady {
        pod: ObjectName,
    },
    Settling,
    Heartbeat,
    Delay,
    /// After a Job has failed.
    Repair {
        problem: String,
    },
    Uncordon {
        error: Option<String>,
    },
    Workload {
        workload: Controller,
        available: u32,
        wanted: u32,
    },
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Halted => write!(f, "halted"),
            Self::Paused { held_on: None } => write!(f, "paused until `refit resume`"),
            Self::Paused { held_on: Some(host) } => write!(f, "paused by a hold on {host} until `refit resume`"),
            Self::Aborting => write!(f, "aborting"),
            Self::Gate { problem: None } => write!(f, "checking the conditions for the next node"),
            Self::Gate { problem: Some(problem) } => f.write_str(problem),
            Self::Hook => write!(f, "running the hook"),
            Self::After { rollout } => write!(f, "comes after {rollout}"),
            Self::Staging { hosts } => write!(f, "staging artifacts ({hosts} to go)"),
            Self::Backup => write!(f, "taking a backup"),
            Self::Budget { out, limit } => write!(f, "{} out of service, and the limit is {limit}", some_of(out)),
            Self::Room => write!(f, "the pods of another node would have no room yet"),
            Self::Window { opens } => write!(f, "the next window opens on {}", opens.strftime(MOMENT)),
            Self::Canaries => write!(f, "the canaries go first"),
            Self::Soak { until } => write!(f, "the canaries soak until {}", until.strftime(MOMENT)),
            Self::CanaryNotReady { node } => write!(f, "the canary {node} is not Ready, or gone"),
            Self::Group { labels } => write!(f, "the nodes with {labels} go first"),
            Self::ControlPlane { problem }
            | Self::Source { problem }
            | Self::Spares { problem }
            | Self::Skew { problem }
            | Self::ApiServer { problem }
            | Self::Etcd { problem } => f.write_str(problem),
            Self::LateCordon => write!(f, "waiting out a cordon that may still land"),
            Self::Cordon { error: None } => write!(f, "cordoning"),
            Self::Cordon { error: Some(error) } => write!(f, "the cordon was refused: {error}"),
            // An eviction closes a budget at once, and its count of healthy pods follows later.
            Self::DisruptionBudget { pod, budget, healthy, needed } if healthy > needed => {
                write!(f, "pod {pod} is held by budget {budget}, whose status allows no further disruption yet")
            }
            Self::DisruptionBudget { pod, budget, healthy, needed } => {
                write!(f, "pod {pod} is held by budget {budget} ({healthy} healthy, {needed} needed)")
            }
            Self::EvictionRefused { pod, message } => write!(f, "the eviction of pod {pod} was refused: {message}"),
            Self::PodsLeaving { pod, others: 0 } => write!(f, "pod {pod} is leaving"),
            Self::PodsLeaving { pod, others } => write!(f, "pod {pod} and {others} more are leaving"),
            Self::Step { activity } => f.write_str(activity),
            Self::Host { error } => write!(f, "no word from the host: {error}"),
            Self::NodeReady { message } if message.is_empty() => write!(f, "the node is not Ready"),
            Self::NodeReady { message } => write!(f, "the node is not Ready: {message}"),
            Self::KubeletVersion { wanted } => write!(f, "the kubelet has not reported {wanted}"),
            Self::PodVersion { pod, wanted } => write!(f, "pod {pod} does not run {wanted} yet"),
            Self::PodReady { pod } => write!(f, "pod {pod} is not Ready"),
            Self::Heartbeat => write!(f, "waiting for a sign of life from the kubelet"),
            Self::Delay => write!(f, "waiting out the delay after its Job"),
            Self::Repair { problem } => write!(f, "out of service until it is well: {problem}"),
            Self::Settling => write!(f, "healthy, settling"),
            Self::Uncordon { error: None } => write!(f, "uncordoning"),
            Self::Uncordon { error: Some(error) } => write!(f, "the uncordon was refused: {error}"),
            Self::Workload { workload, available, wanted } => {
                write!(f, "{workload} has {available} of {wanted} pods available")
            }
        }
    }
}
