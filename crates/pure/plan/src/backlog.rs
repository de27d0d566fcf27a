//! What is left of each rollout, and whether it may go on.

use std::collections::BTreeSet;

use refit_model::{
    jobs::PLANS,
    ledger::{Failure, FailureKind, Ledger},
    rollout::{Rollout, Target},
};

use crate::{Situation, is_done, situation::holds_slot};

/// What is left of one rollout.
pub(crate) struct Backlog<'a> {
    pub rollout: &'a Rollout,
    pub undone: usize,
    /// How many of the undone targets a person has given up on.
    pub skipped: usize,
    /// The undone targets that have not started, and that no failure has set aside.
    pub waiting: Vec<&'a Target>,
    pub halted: bool,
    /// The rollout before it that has not ended.
    pub behind: Option<&'a str>,
}

impl Backlog<'_> {
    pub fn is_open(&self) -> bool {
        !self.halted && self.behind.is_none() && !self.waiting.is_empty()
    }
}

pub(crate) fn backlogs<'a>(at: &Situation<'a>, next: &Ledger) -> Vec<Backlog<'a>> {
    let mut backlogs: Vec<Backlog<'a>> = Vec::new();
    for rollout in at.rollouts {
        let mut waiting: Vec<_> =
            rollout.targets.iter().filter(|target| !is_done(rollout, target, at.snapshot, at.ledger)).collect();
        let failures =
            next.failures.iter().filter(|failure| !rollout.stands_alone() || failure.rollout == rollout.name);
        let set_aside: BTreeSet<&str> = failures.filter_map(|failure| failure.host.as_deref()).collect();
        let undone = waiting.len();
        waiting.retain(|target| !at.ledger.skipped.contains(&target.host));
        let skipped = undone - waiting.len();
        waiting.retain(|target| {
            !set_aside.contains(target.host.as_str()) && !holds_slot(at.ledger, &target.host, rollout)
        });

        // Nodes go on past one that would not drain. The control plane never does, since that would widen the skew.
        let has_ended = |earlier: &Backlog<'_>| match rollout.backup {
            Some(_) => earlier.undone == earlier.skipped,
            None => {
                earlier.waiting.is_empty() && !at.ledger.slots.values().any(|slot| slot.rollout == earlier.rollout.name)
            }
        };
        let earlier = || backlogs.iter().filter(|earlier| rollout.after.contains(&earlier.rollout.name));
        let behind = earlier().find(|earlier| earlier.behind.is_some() || !has_ended(earlier));
        let behind = behind.map(|earlier| earlier.rollout.name.as_str());
        let halted = is_halted(&rollout.name, next) || earlier().any(|earlier| earlier.halted);
        backlogs.push(Backlog { rollout, undone, skipped, waiting, halted, behind });
    }
    backlogs
}

/// A host that cannot be staged halts all of an upgrade, since no node starts before all are staged.
pub(crate) fn is_halted(rollout: &str, ledger: &Ledger) -> bool {
    let halts_all = |failure: &Failure| failure.kind == FailureKind::Staging && ledger.goal != PLANS;
    ledger.failures.iter().any(|failure| halts_all(failure) || (failure.halts() && failure.rollout == rollout))
}
