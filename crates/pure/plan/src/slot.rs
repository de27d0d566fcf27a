//! The way of one node through its phases.

use jiff::SignedDuration;
use refit_model::{
    journal::StepState,
    ledger::{Failure, FailureKind, Phase, Slot},
    node::Node,
    progress::Wait,
    rollout::{Rollout, Target},
    step::Order,
};

use crate::{
    Action, Memory, Situation,
    availability::Availability,
    drain::{self, Drain},
    gates, proof,
    situation::journal_entry,
};

/// How much longer than the step's own deadline the host is given to revert it and say so.
const REVERT_ALLOWANCE: SignedDuration = SignedDuration::from_mins(5);

pub(crate) enum Move {
    Stay(Wait, Vec<Action>),
    Change(Slot),
    /// The slot as it is to be kept.
    Fail(Slot, Failure),
    Free,
}

/// A node that holds a slot.
pub(crate) struct Holder<'a> {
    pub node: &'a Node,
    pub slot: &'a Slot,
    /// `None` while its host cannot be planned for.
    pub work: Option<(&'a Rollout, &'a Target)>,
    pub halted: bool,
    pub at: &'a Situation<'a>,
    pub availability: &'a Availability<'a>,
}

impl Holder<'_> {
    pub fn next(&self, memory: &mut Memory) -> Move {
        match (self.slot.phase, self.work) {
            (Phase::Draining, Some(_)) if !self.halted => self.draining(memory),
            (Phase::Draining, _) => Move::Change(self.enter(Phase::PuttingBack)),
            (Phase::Applying, Some((_, target))) => self.applying(target, memory),
            (Phase::Proving, Some((rollout, _))) => self.proving(rollout, memory),
            (Phase::Applying | Phase::Proving, None) => {
                let error = match self.at.snapshot.hosts.get(&self.node.name) {
                    Some(Err(error)) => error.to_string(),
                    _ => format!("it is no part of {}", self.slot.rollout),
                };
                self.wait(Wait::Host { error }, vec![], FailureKind::OutcomeUnknown, memory)
            }
            (Phase::Returning | Phase::PuttingBack, _) => self.returning(memory),
        }
    }

    fn draining(&self, memory: &Memory) -> Move {
        let (wait, actions) = match drain::next(self.node, self.slot, self.at, self.availability, memory) {
            Drain::Record(slot) => return Move::Change(slot),
            Drain::Impossible(reason) => return self.fail(FailureKind::WouldNotDrain, reason),
            Drain::Going(wait, actions) => (wait, actions),
            // A drain takes time, and the rest of the control plane may have suffered meanwhile.
            Drain::Empty => match gates::control_plane(&self.node.name, self.at.snapshot, self.at.ledger) {
                Some(wait) => (wait, vec![]),
                None => return Move::Change(self.enter(Phase::Applying)),
            },
        };
        self.wait(wait, actions, FailureKind::WouldNotDrain, memory)
    }

    fn applying(&self, target: &Target, memory: &Memory) -> Move {
        let (host, snapshot, ledger) = (&self.node.name, self.at.snapshot, self.at.ledger);
        let (gate, activity) = match journal_entry(snapshot, target) {
            Some(entry) if entry.state == StepState::Committed => return Move::Change(self.enter(Phase::Proving)),
            Some(entry) if entry.attempt >= self.slot.attempt => {
                let error = entry.error.clone().unwrap_or_default();
                match entry.state {
                    StepState::Reverted => return self.fail(FailureKind::Reverted, error),
                    StepState::Stalled => return self.fail(FailureKind::Stalled, error),
                    _ => (None, entry.activity()),
                }
            }
            // The slot may be an old one that a crash left unused, so the gate is asked once more.
            Some(_) => (gates::rest_of_control_plane(host, snapshot, ledger), "starting again".to_owned()),
            None => (gates::control_plane(host, snapshot, ledger), "starting".to_owned()),
        };
        let order = Order {
            step: target.step.clone(),
            epoch: ledger.epoch,
            attempt: self.slot.attempt,
            timeout_seconds: self.at.policy.deadlines.step.as_secs().unsigned_abs(),
        };
        let (wait, action) = match gate {
            // The trouble may be the step itself, started by an order whose reply was lost.
            Some(wait) => (wait, Action::ReadJournal { host: host.clone() }),
            None => (Wait::Step { activity }, Action::Start { host: host.clone(), order }),
        };
        let wait = memory.errors.get(host).map_or(wait, |error| Wait::Host { error: error.clone() });
        self.wait(wait, vec![action], FailureKind::OutcomeUnknown, memory)
    }

    fn proving(&self, rollout: &Rollout, memory: &mut Memory) -> Move {
        if let Some(wait) = proof::missing(self.node, &rollout.proof, self.slot, self.at.snapshot) {
            memory.healthy_since.remove(&self.node.name);
            return self.wait(wait, vec![], FailureKind::Unproven, memory);
        }
        // A new kubelet recreates its static pods some seconds after its Node says Ready.
        let settle = self.at.policy.settle.saturating_mul(if self.node.is_control_plane() { 2 } else { 1 });
        let since = *memory.healthy_since.entry(self.node.name.clone()).or_insert(self.at.now);
        if self.at.now.duration_since(since) < settle {
            return Move::Stay(Wait::Settling, vec![]);
        }
        memory.healthy_since.remove(&self.node.name);
        Move::Change(self.enter(Phase::Returning))
    }

    /// The uncordon comes first, since some of the evicted pods may fit nowhere else.
    fn returning(&self, memory: &Memory) -> Move {
        if self.node.claim.is_some() {
            let wait = Wait::Uncordon { error: memory.errors.get(&self.node.name).cloned() };
            let uncordon = Action::Uncordon { node: self.node.clone() };
            return self.wait(wait, vec![uncordon], FailureKind::StillCordoned, memory);
        }
        match proof::unavailable_workload(&self.slot.evicted, self.at.snapshot, self.availability) {
            Some(wait) => self.wait(wait, vec![], FailureKind::WorkloadsUnavailable, memory),
            None => Move::Free,
        }
    }

    /// Waits until the phase's deadline, and then fails with what it waited for.
    fn wait(&self, wait: Wait, actions: Vec<Action>, kind: FailureKind, memory: &Memory) -> Move {
        let deadlines = &self.at.policy.deadlines;
        let deadline = match self.slot.phase {
            Phase::Draining => deadlines.drain,
            Phase::Applying => deadlines.step.saturating_add(REVERT_ALLOWANCE),
            Phase::Proving => deadlines.proof,
            Phase::Returning | Phase::PuttingBack => deadlines.workloads,
        };
        if memory.is_overdue(self.slot.since, deadline, self.at.now) {
            return self.fail(kind, format!("after {deadline:#}, {wait}"));
        }
        Move::Stay(wait, actions)
    }

    fn fail(&self, kind: FailureKind, message: String) -> Move {
        let failure = Failure { kind, rollout: self.slot.rollout.clone(), host: Some(self.node.name.clone()), message };
        let slot = if failure.parks() { self.slot.clone() } else { self.enter(Phase::PuttingBack) };
        Move::Fail(slot, failure)
    }

    fn enter(&self, phase: Phase) -> Slot {
        Slot { phase, since: self.at.now, ..self.slot.clone() }
    }
}
