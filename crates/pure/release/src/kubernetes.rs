//! Kubernetes as two components of a release, at the levels that they have on OpenShift.

use refit_model::{Snapshot, Version, ledger::Ledger};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    ControlPlane,
    /// All of them.
    Nodes,
}

impl Part {
    pub fn level(self) -> u32 {
        match self {
            Self::ControlPlane => 20,
            Self::Nodes => 80,
        }
    }

    /// How far Kubernetes may go while that level is being applied.
    pub fn open_at(level: u32) -> Option<Self> {
        [Self::Nodes, Self::ControlPlane].into_iter().find(|part| part.level() <= level)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ControlPlane => "the control plane",
            Self::Nodes => "the nodes",
        }
    }

    /// Its nodes that are older than `target`, or that the upgrade whose `ledger` this is has not finished with.
    pub fn unfinished<'a>(self, target: &Version, snapshot: &'a Snapshot, ledger: &Ledger) -> Vec<&'a str> {
        let own =
            snapshot.nodes.values().filter(|it| !it.is_windows() && (self == Self::Nodes || it.is_control_plane()));
        let left = own.filter(|node| node.kubelet.as_ref() < Some(target) || ledger.slots.contains_key(&node.name));
        left.map(|node| node.name.as_str()).collect()
    }
}
