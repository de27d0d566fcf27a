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

    /// How many of its targets may be in progress at once.
    pub fn width(&self) -> usize {
        self.max_unavailable.of(self.targets.len())
    }
}
