//! Which nodes start next.

use std::collections::BTreeSet;

use refit_model::{
    ledger::{Ledger, Phase, Slot},
    progress::Wait,
    rollout::{Rollout, Target},
};

use crate::{Action, Memory, Situation, gates, proof::failing_node_pods, situation::journal_entry, slot::first_phase};

/// A wait names this many of the nodes that use up the budget, which keeps the ledger small.
const NAMED_NODES: usize = 50;

/// Hands out slots under the one budget that all rollouts share.
pub(crate) struct Admission<'a> {
    at: &'a Situation<'a>,
    memory: &'a Memory,
    out_of_service: BTreeSet<&'a str>,
    limit: usize,
}

impl<'a> Admission<'a> {
    pub fn new(at: &'a Situation<'a>, memory: &'a Memory) -> Self {
        let unavailable = at.snapshot.nodes.values().filter(|node| !node.in_service()).map(|node| node.name.as_str());
        // From the stored ledger: a slot that is freed in this decision is handed out in the next.
        let out_of_service = unavailable.chain(at.ledger.slots.keys().map(String::as_str)).collect();
        let limit = |rollout: &Rollout| match (&rollout.jobs, &rollout.terms) {
            (None, Some(terms)) => terms.budget,
            // A Plan is there for years, and must not widen the others' budget while it has nothing to do.
            _ if rollout.closed().is_some() => 1,
            (Some(jobs), _) if jobs.nodes.values().all(|node| node.is_done) => 1,
            (Some(jobs), _) => rollout.width().max(jobs.budget),
            (None, None) => rollout.width(),
        };
        Self { at, memory, out_of_service, limit: at.rollouts.iter().map(limit).max().unwrap_or(1) }
    }

    /// Claims slots in `ledger` for as many of the `waiting` targets as may start, and says why the next may not.
    pub fn admit(
        &mut self,
        rollout: &Rollout,
        waiting: &[&'a Target],
        ledger: &mut Ledger,
        actions: &mut Vec<Action>,
    ) -> Option<Wait> {
        let mut in_progress = self.at.ledger.slots.values().filter(|slot| slot.rollout == rollout.name).count();
        if in_progress >= rollout.width() {
            return None;
        }
        if let Some(problem) = rollout.closed().cloned() {
            return Some(Wait::Plan { problem });
        }
        if let Some(wait) = gates::skew(&rollout.proof, self.at.snapshot) {
            return Some(wait);
        }

        let mut first_wait = None;
        for target in waiting.iter().take(if rollout.strict_order { 1 } else { usize::MAX }) {
            if let Some(problem) = rollout.jobs.as_ref().and_then(|jobs| jobs.nodes.get(&target.host)?.unready.as_ref())
            {
                first_wait.get_or_insert_with(|| Wait::Plan { problem: problem.clone() });
            } else if ledger.slots.contains_key(&target.host) || !self.has_room_for(target) {
                first_wait.get_or_insert_with(|| self.budget_wait());
            } else if let Some(wait) = gates::control_plane(&target.host, self.at.snapshot, ledger) {
                first_wait.get_or_insert(wait);
            } else if let Some(wait) = self.closed_gate(actions) {
                return Some(wait);
            } else if let Some(backup) = gates::backup(rollout, self.at, self.memory) {
                actions.push(backup);
                return Some(Wait::Backup);
            } else {
                ledger.slots.insert(target.host.clone(), self.slot(rollout, target));
                self.out_of_service.insert(&target.host);
                in_progress += 1;
                if in_progress >= rollout.width() {
                    return None;
                }
            }
        }
        first_wait
    }

    fn has_room_for(&self, target: &Target) -> bool {
        let host = &target.host;
        if !self.out_of_service.contains(host.as_str()) {
            return self.out_of_service.len() < self.limit;
        }
        // Work on a node that is out anyway costs nothing, but only a fresh read shows that it still is.
        self.at.focus.contains(host) && !self.at.ledger.slots.contains_key(host) && self.is_unavailable(host)
    }

    fn is_unavailable(&self, host: &str) -> bool {
        self.at.snapshot.nodes.get(host).is_some_and(|node| node.claim.is_none() && !node.in_service())
    }

    fn budget_wait(&self) -> Wait {
        let out = self.out_of_service.iter().take(NAMED_NODES).map(ToString::to_string).collect();
        Wait::Budget { out, limit: self.limit }
    }

    /// Gates may list many objects, so they are read only while a node could otherwise start.
    fn closed_gate(&self, actions: &mut Vec<Action>) -> Option<Wait> {
        self.at.policy.gates.first()?;
        if !actions.contains(&Action::CheckGates) {
            actions.push(Action::CheckGates);
        }
        match &self.memory.gates {
            Some(Ok(())) => None,
            answer => Some(Wait::Gate { problem: answer.clone().and_then(Result::err) }),
        }
    }

    fn slot(&self, rollout: &Rollout, target: &Target) -> Slot {
        let prepares = self.at.hooked.before || rollout.jobs.as_ref().is_some_and(|jobs| jobs.prepares);
        Slot {
            attempt: journal_entry(self.at.snapshot, target).map_or(1, |entry| entry.attempt.saturating_add(1)),
            already_failing: failing_node_pods(&target.host, self.at.snapshot).map(|(key, _)| key).collect(),
            ..Slot::new(&rollout.name, if prepares { Phase::Preparing } else { first_phase(target) }, self.at.now)
        }
    }
}
