//! Which nodes start next.

use std::collections::BTreeSet;

use refit_model::{
    ledger::{Ledger, Phase, Slot},
    node::Node,
    progress::Wait,
    rollout::{Disruption, Rollout, Target},
};

use crate::{
    Action, Memory, Situation, availability::Availability, gates, pace::Pacer, proof::failing_node_pods, queue::Queue,
    room::Room, situation::journal_entry, slot::first_phase,
};

/// A wait names this many of the nodes that use up the budget, which keeps the ledger small.
const NAMED_NODES: usize = 50;

/// The slots that have yet to cordon, and no longer may: others have gone out since their claim, or they were out
/// themselves then, and so cost nothing.
pub(crate) fn beyond_the_budget<'a>(at: &Situation<'a>) -> BTreeSet<&'a String> {
    let in_service =
        || at.ledger.slots.iter().filter(|(host, _)| at.snapshot.nodes.get(*host).is_some_and(|it| it.in_service()));
    let at_work = in_service().filter(|(_, slot)| matches!(slot.phase, Phase::Applying | Phase::Proving)).count();
    // A stale view must not send a node back.
    let fresh = BTreeSet::from_iter(at.focus).into_iter().filter_map(|host| at.snapshot.nodes.get(host));
    let out = fresh.filter(|node| !node.in_service()).count() + at_work;
    let next = in_service().filter(|(_, slot)| slot.phase == Phase::Draining).map(|(host, _)| host);
    next.skip(budget_of(at.rollouts).saturating_sub(out)).collect()
}

/// How many nodes may be out of service.
pub(crate) fn budget_of(rollouts: &[Rollout]) -> usize {
    let own = |rollout: &Rollout| match (&rollout.jobs, &rollout.terms) {
        (None, Some(terms)) => terms.budget,
        // A Plan is there for years, and must not widen the others' budget while it has nothing to do.
        _ if rollout.closed().is_some() => 1,
        (Some(jobs), _) if jobs.nodes.values().all(|node| node.is_done) => 1,
        (Some(jobs), _) => rollout.width().max(jobs.budget),
        (None, None) => rollout.width(),
    };
    rollouts.iter().map(own).max().unwrap_or(1)
}

/// Hands out slots under the one budget that all rollouts share.
pub(crate) struct Admission<'a> {
    at: &'a Situation<'a>,
    memory: &'a Memory,
    availability: &'a Availability<'a>,
    /// Summed up when it is first needed.
    room: Option<Room<'a>>,
    out_of_service: BTreeSet<&'a str>,
    /// Those that hold a slot, and do not move.
    resting: BTreeSet<String>,
    limit: usize,
}

impl<'a> Admission<'a> {
    pub fn new(
        at: &'a Situation<'a>,
        memory: &'a Memory,
        availability: &'a Availability<'a>,
        resting: BTreeSet<String>,
    ) -> Self {
        let unavailable = at.snapshot.nodes.values().filter(|node| !node.in_service()).map(|node| node.name.as_str());
        // From the stored ledger: a slot that is freed in this decision is handed out in the next.
        let out_of_service = unavailable.chain(at.ledger.slots.keys().map(String::as_str)).collect();
        Self { at, memory, availability, resting, room: None, out_of_service, limit: budget_of(at.rollouts) }
    }

    /// Claims slots in `ledger` for as many of the `waiting` targets as may start, and says why the next may not.
    pub fn admit(
        &mut self,
        rollout: &'a Rollout,
        waiting: &[&'a Target],
        ledger: &mut Ledger,
        actions: &mut Vec<Action>,
    ) -> Option<Wait> {
        let mut in_progress = self.at.ledger.slots.values().filter(|slot| slot.rollout == rollout.name).count();
        if in_progress >= rollout.width() {
            return None;
        }
        if let Some(problem) = rollout.closed().cloned() {
            return Some(Wait::Source { problem });
        }
        let pacer = Pacer::new(self.at, rollout);
        let width = pacer.canaries_left().unwrap_or(usize::MAX).min(rollout.width());
        let full = (width < rollout.width()).then_some(Wait::Canaries);
        if in_progress >= width {
            return full;
        }
        if let Some(wait) = pacer.hold().or_else(|| gates::skew(&rollout.proof, self.at.snapshot)) {
            return Some(wait);
        }
        let due =
            match pacer.whose_turn(&waiting[..waiting.len().min(if rollout.strict_order { 1 } else { usize::MAX })]) {
                Ok(due) => due,
                Err(wait) => return Some(wait),
            };

        // The choice is among those that could start. The others only give the reason for a wait.
        let unready = |target: &Target| rollout.jobs.as_ref()?.nodes.get(&target.host)?.unready.clone();
        let of_unready = due.iter().find_map(|target| unready(target)).map(|problem| Wait::Source { problem });
        let ready = due.into_iter().filter(|target| unready(target).is_none());
        let (mut queue, mut first_wait) = (Queue::new(self.at, self.availability, ready.collect(), ledger), None);
        // Choosing takes time, and is of use only while the choice can start beside others.
        while let Some(target) = if first_wait.is_none() && width > 1 { queue.best() } else { queue.first() } {
            if let Some(wait) = self.obstacle(target, ledger, first_wait.is_none()) {
                first_wait.get_or_insert(wait);
            } else if let Some(wait) = self.closed_gate(actions) {
                return Some(wait);
            } else if let Some(backup) = gates::backup(rollout, self.at, self.memory) {
                actions.push(backup);
                return Some(Wait::Backup);
            } else {
                ledger.slots.insert(target.host.clone(), self.slot(rollout, target));
                self.out_of_service.insert(&target.host);
                if let Some(node) = self.drained_node(target) {
                    queue.note_drain(&node.name);
                    self.room.iter_mut().for_each(|room| room.note_drain(node));
                }
                in_progress += 1;
                if in_progress >= width {
                    return full;
                }
            }
        }
        first_wait.or(of_unready)
    }

    /// What keeps this very target waiting. Only one that `is_told` names the nodes that are out.
    fn obstacle(&mut self, target: &Target, ledger: &Ledger, is_told: bool) -> Option<Wait> {
        if ledger.slots.contains_key(&target.host) || !self.is_within_budget(target) {
            let out = self.out_of_service.iter().take(if is_told { NAMED_NODES } else { 0 });
            return Some(Wait::Budget { out: out.map(ToString::to_string).collect(), limit: self.limit });
        }
        gates::control_plane(&target.host, self.at.snapshot, ledger).or_else(|| {
            // With no other node in progress, waiting would make no room.
            let node =
                self.drained_node(target).filter(|_| ledger.slots.keys().any(|host| !self.resting.contains(host)))?;
            let room = self.room.get_or_insert_with(|| Room::new(self.at.snapshot, ledger));
            (!room.can_spare(node)).then_some(Wait::Room)
        })
    }

    fn drained_node(&self, target: &Target) -> Option<&'a Node> {
        self.at.snapshot.nodes.get(&target.host).filter(|_| target.disruption == Disruption::Drain).map(AsRef::as_ref)
    }

    fn is_within_budget(&self, target: &Target) -> bool {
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

    /// Gates may list many objects, so they are read only while a node could otherwise start.
    fn closed_gate(&self, actions: &mut Vec<Action>) -> Option<Wait> {
        if self.at.policy.gates.is_empty() && !self.at.hooked.gate {
            return None;
        }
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
        let node = self.at.snapshot.nodes.get(&target.host).filter(|_| rollout.jobs.is_some());
        Slot {
            boot: node.map(|node| node.boot_id.clone()).unwrap_or_default(),
            attempt: journal_entry(self.at.snapshot, target).map_or(1, |entry| entry.attempt.saturating_add(1)),
            already_failing: failing_node_pods(&target.host, self.at.snapshot).map(|(key, _)| key).collect(),
            ..Slot::new(&rollout.name, if prepares { Phase::Preparing } else { first_phase(target) }, self.at.now)
        }
    }
}
