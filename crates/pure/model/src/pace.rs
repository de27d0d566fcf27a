//! Which nodes go, in which order and when; and how fast they have gone.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Snapshot, labels::Selector, node::Node, window::Window};

pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// By default all nodes go, as fast as the budgets allow.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    pub scope: Scope,
    /// Nodes go in groups that share the values of these labels, and one group at a time.
    pub order_by: Vec<String>,
    /// So many workers of each rollout go first, and the others wait until those have soaked.
    pub canaries: usize,
    pub soak: SignedDuration,
    /// If there are any, a node starts only while one is open.
    pub windows: Vec<Window>,
    /// Leaves it to chance whether an evicted pod lands on a node that has yet to be drained.
    pub never_steers: bool,
}

/// The workers that an upgrade takes. The control plane always goes, since no kubelet may be ahead of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    All,
    ControlPlane,
    Named(BTreeSet<String>),
    Selected(Selector),
}

/// Whether it is of workers. Then for each label: whether they lack it, its value as a number, and as text.
pub type Group<'a> = (bool, Vec<(bool, Option<i64>, Option<&'a str>)>);

impl Pace {
    /// Groups sort in their order. Without labels, all nodes are of one.
    pub fn group_of<'a>(&self, node: &'a Node) -> Group<'a> {
        let values = self.order_by.iter().map(|key| node.labels.get(key));
        let values = Vec::from_iter(values.map(|value| (value.is_none(), value.and_then(|it| it.parse().ok()), value)));
        (!values.is_empty() && !node.is_control_plane(), values)
    }

    /// Names a label to order by that no node has, as after a slip of the finger.
    pub fn check_order(&self, snapshot: &Snapshot) -> Result<(), String> {
        let is_unknown = |label: &&String| snapshot.nodes.values().all(|node| node.labels.get(label).is_none());
        let Some(label) = self.order_by.iter().find(is_unknown) else { return Ok(()) };
        Err(format!("no node has the label {label:?} to be ordered by; label the nodes, or leave that order out"))
    }

    /// `None` while nodes may start.
    pub fn next_window(&self, now: Timestamp) -> Option<Timestamp> {
        self.windows.iter().filter_map(|window| window.next_open(now)).min().filter(|opens| *opens > now)
    }
}

impl Scope {
    pub fn has(&self, node: &Node) -> bool {
        node.is_control_plane()
            || match self {
                Self::All => true,
                Self::ControlPlane => false,
                Self::Named(names) => names.contains(&node.name),
                Self::Selected(selector) => selector.matches(&node.labels),
            }
    }
}

/// The nodes that refit has seen through one rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub nodes: usize,
    /// For which they have held their slots, all together.
    pub seconds: u64,
    /// When the last was through.
    pub last: Timestamp,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub canaries: Vec<String>,
    /// A further worker has followed them.
    #[serde(default)]
    pub has_gone_on: bool,
}

impl Tally {
    /// Those in progress count as half way.
    pub fn seconds_for(&self, waiting: usize, in_progress: usize, width: usize) -> Option<u64> {
        let (each, abreast) = (self.seconds.checked_div(self.nodes as u64)?, width.min(waiting + in_progress));
        each.saturating_mul((2 * waiting + in_progress) as u64).checked_div(2 * abreast as u64)
    }
}
