//! Steers evicted pods away from the nodes that have yet to be drained, so that most of them move only once.

use std::collections::BTreeSet;

use refit_model::{
    ledger::{Ledger, Phase},
    progress::Wait,
    rollout::{Disruption, Rollout, Target},
};

use crate::{Action, Memory, Situation, pace::Pacer};

/// Of writes in one decision. The others follow in the next.
const AT_ONCE: usize = 256;
/// With fewer nodes, an evicted pod has no choice between one that is through and one that is not.
const FEWEST_NODES: usize = 3;

/// A rollout goes on, and ends, without a taint that cannot be changed.
const MOST_TRIES: u32 = 60;

pub(crate) struct Steering<'a> {
    /// The nodes that pods should keep off.
    shunned: BTreeSet<&'a str>,
    /// Those that hold a slot, and do not move.
    resting: BTreeSet<String>,
}

impl<'a> Steering<'a> {
    pub fn new(resting: BTreeSet<String>) -> Self {
        Self { shunned: BTreeSet::new(), resting }
    }

    /// Only while the rollout moves: at rest, all new pods would pile up on the nodes that are through. Nor should they
    /// on canaries.
    pub fn add(
        &mut self,
        at: &Situation<'_>,
        rollout: &Rollout,
        waiting: &[&'a Target],
        wait: Option<&Wait>,
        next: &Ledger,
    ) {
        let moves = |ledger: &Ledger| {
            ledger.slots.iter().any(|(host, it)| it.rollout == rollout.name && !self.resting.contains(host))
        };
        let is_moving = match wait {
            Some(Wait::Halted | Wait::Paused { .. } | Wait::Aborting) => false,
            _ => {
                moves(at.ledger)
                    || moves(next)
                    || wait == Some(&Wait::Gate { problem: None }) && next.tallies.contains_key(&rollout.name)
            }
        };
        let nodes = rollout.targets.len() + rollout.terms.as_ref().map_or(0, |terms| terms.done);
        let is_of_use =
            rollout.backup.is_none() && nodes >= FEWEST_NODES && Pacer::new(at, rollout).canaries_left().is_none();
        if is_moving && is_of_use && !at.policy.pace.never_steers {
            self.shunned
                .extend(waiting.iter().filter(|it| it.disruption == Disruption::Drain).map(|it| it.host.as_str()));
        }
    }

    pub fn actions(&self, at: &Situation<'_>, next: &Ledger, memory: &Memory) -> Vec<Action> {
        let due = at.snapshot.nodes.values().filter(|node| {
            // Its cordon or its uncordon is due, and one of two writes would lose.
            let is_being_patched = next.slots.get(&node.name).is_some_and(|slot| match slot.phase {
                Phase::Preparing | Phase::Draining => !node.unschedulable,
                Phase::Returning | Phase::PuttingBack => node.claim.is_some(),
                Phase::Applying | Phase::Proving => false,
            });
            node.is_shunned != self.shunned.contains(node.name.as_str())
                && !is_being_patched
                && memory.failed_taints.get(&node.name).is_none_or(|tries| *tries < MOST_TRIES)
        });
        due.take(AT_ONCE).map(|node| Action::Shun { node: (**node).clone(), shunned: !node.is_shunned }).collect()
    }
}
