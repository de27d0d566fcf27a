//! The rollouts in force, compiled again only when the nodes change.

use std::collections::BTreeSet;

use refit_distro::CannotPlan;
use refit_model::{Snapshot, ledger::Ledger, policy::Policy, rollout::Rollout};
use refit_plan::Source;

#[derive(Default)]
pub(crate) struct Plan {
    rollouts: Vec<Rollout>,
    /// The nodes that it was made for, and whether each one's host had answered.
    nodes: Vec<(String, bool)>,
    skipped: BTreeSet<String>,
    gap: Option<CannotPlan>,
}

impl Plan {
    pub fn rollouts(&self) -> &[Rollout] {
        &self.rollouts
    }

    /// Up to the control plane's last. All of them while a worker is in progress, since that has to be seen through.
    pub fn before_workers(&self, snapshot: &Snapshot, ledger: &Ledger) -> &[Rollout] {
        let is_worker = |host: &String| snapshot.nodes.get(host).is_some_and(|node| !node.is_control_plane());
        if ledger.slots.keys().any(is_worker) {
            return &self.rollouts;
        }
        &self.rollouts[..self.rollouts.iter().rposition(|it| it.backup.is_some()).map_or(0, |last| last + 1)]
    }

    /// Why the rollouts are out of date, if they are.
    pub fn gap(&self) -> Option<&CannotPlan> {
        self.gap.as_ref()
    }

    pub fn update<'a>(&mut self, sources: impl Iterator<Item = &'a dyn Source>, snapshot: &Snapshot, policy: &Policy) {
        self.gap = None;
        if self.fits(snapshot) {
            return;
        }
        match sources.map(|source| source.rollouts(snapshot, policy)).collect::<Result<Vec<_>, _>>() {
            Ok(rollouts) => {
                self.rollouts = rollouts.concat();
                self.nodes = snapshot.nodes.keys().map(|node| (node.clone(), snapshot.host(node).is_some())).collect();
                self.skipped.clone_from(&snapshot.skipped);
            }
            Err(gap) => self.gap = Some(gap),
        }
    }

    fn fits(&self, snapshot: &Snapshot) -> bool {
        self.skipped == snapshot.skipped
            && self.nodes.iter().map(|(node, _)| node).eq(snapshot.nodes.keys())
            && self.nodes.iter().all(|(node, answered)| *answered || snapshot.host(node).is_none())
    }
}
