//! Where rollouts come from.

use refit_distro::{CannotPlan, Distribution, rollback};
use refit_model::{Snapshot, goal::Goal, policy::Policy, rollout::Rollout};

pub trait Source {
    /// Asked again whenever nodes come or go. The same work must keep its rollout's name and its step's id.
    fn rollouts(&self, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan>;
}

/// The upgrade of the distribution itself, or its rollback.
pub struct Upgrade<'a> {
    pub distribution: &'a dyn Distribution,
    pub goal: &'a Goal,
}

impl Source for Upgrade<'_> {
    fn rollouts(&self, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan> {
        match &self.goal.undoes {
            Some(undone) => rollback::rollouts(self.distribution, self.goal, undone, snapshot, policy),
            None => self.distribution.rollouts(self.goal, snapshot, policy),
        }
    }
}
