//! The one shape that all work takes before the scheduler sees it.

use crate::{Version, jobs::Jobs, policy::Unavailable, step::Step};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollout {
    /// Unique among all rollouts, such as `v1.34.3/workers`.
    pub name: String,
    /// The rollouts that must end first. They come earlier in any list that holds this one.
    pub after: Vec<String>,
    /// In the order in which they are taken.
    pub targets: Vec<Target>,
    /// No target may be taken ahead of its turn, even if that would cost no slot.
    pub strict_order: bool,
    pub max_unavailable: Unavailable,
    /// The label of the backup that must exist, and be recent, before each target starts.
    pub backup: Option<String>,
    pub proof: Proof,
    /// Where Jobs do the work. The targets' steps are then empty.
    pub jobs: Option<Jobs>,
    /// For a rollout of steps that serves no goal.
    pub terms: Option<Terms>,
}

/// How such a rollout stands now. Its targets are only the hosts that can be worked on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// Why no further node may start.
    pub closed: Option<String>,
    /// Nodes that may be out of service in the whole cluster.
    pub budget: usize,
    /// Of its nodes that are no targets: how many need nothing, and how many cannot be worked on.
    pub done: usize,
    pub left_out: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub host: String,
    pub disruption: Disruption,
    pub step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disruption {
    /// Services restart, and pods stay.
    Restart,
    /// Cordoned first, and its pods stay.
    Cordon,
    /// Cordoned and emptied first.
    Drain,
}

/// The versions that a target must show afterwards, beside being healthy. They also tell which skew it must respect.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proof {
    /// A target that runs none, but moves with those that do, is held to their skew.
    pub api_server: Option<Version>,
    pub kubelet: Option<Version>,
    /// The least, where the target runs a member.
    pub etcd: Option<Version>,
    /// By the images of those that are Kubernetes' own components.
    pub static_pods: Option<Version>,
    /// The work goes back to these versions, so a later one does not do.
    pub backward: bool,
}

impl Proof {
    pub fn is_met<T: Ord>(&self, running: T, wanted: T) -> bool {
        if self.backward { running == wanted } else { running >= wanted }
    }
}

impl Rollout {
    pub fn target(&self, host: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.host == host)
    }

    /// Whether the failures of other rollouts are nothing to it. Those of an upgrade belong together.
    pub fn stands_alone(&self) -> bool {
        self.jobs.is_some() || self.terms.is_some()
    }

    /// Why its source lets no further node start.
    pub fn closed(&self) -> Option<&String> {
        self.jobs.iter().flat_map(|jobs| &jobs.closed).chain(self.terms.iter().flat_map(|terms| &terms.closed)).next()
    }

    /// How many of its targets may be in progress at once.
    pub fn width(&self) -> usize {
        self.max_unavailable.of(self.targets.len())
    }
}
