//! The way of one node through its phases.

mod job;

use jiff::SignedDuration;
use refit_model::{
    control::Control,
    jobs::Jobs,
    journal::StepState,
    ledger::{Evicted, Failure, FailureKind, Phase, Slot},
    node::Node,
    pod::Controller,
    progress::Wait,
    request::Order,
    rollout::{Disruption, Rollout, Target},
    step::Op,
};

use self::job::JobHolder;
use crate::{
    Action, HookCall, Memory, Situation,
    availability::Availability,
    drain::{self, Drain},
    gates, proof,
    situation::journal_entry,
};

/// How much longer than the step's own deadline the host is given to revert it and say so.
const REVERT_ALLOWANCE: SignedDuration = SignedDuration::from_mins(5);
/// A pod that was not Ready at the claim may only have been restarting, so the proof waits this long for it too.
const RESTART_ALLOWANCE: SignedDuration = SignedDuration::from_secs(30);
/// By default an API server gives a request up after this long.
const REQUEST_LIFETIME: SignedDuration = SignedDuration::from_mins(1);

pub(crate) enum Move {
    Stay(Wait, Vec<Action>),
    Change(Slot),
    /// The slot as it is to be kept.
    Fail(Slot, Failure),
    Free,
}

/// After the hook, if there is one.
pub(crate) fn first_phase(target: &Target) -> Phase {
    match target.disruption {
        Disruption::Cordon | Disruption::Drain => Phase::Draining,
        Disruption::Restart => Phase::Applying,
    }
}

/// A node that holds a slot.
pub(crate) struct Holder<'a> {
    pub node: &'a Node,
    pub slot: &'a Slot,
    /// `None` while its host cannot be planned for.
    pub work: Option<(&'a Rollout, &'a Target)>,
    /// Its rollout has halted, or a person has put on the brake.
    pub stopping: bool,
    pub at: &'a Situation<'a>,
    pub availability: &'a Availability<'a>,
}

impl Holder<'_> {
    pub fn next(&self, memory: &mut Memory) -> Move {
        self.note_workloads(memory);
        if let (Some((rollout, target)), Some(jobs)) = (self.work, self.jobs())
            && let Some(own) = jobs.nodes.get(&target.host)
        {
            return JobHolder { holder: self, rollout, target, jobs, own }.next(memory);
        }
        let may_begin = !self.stopping && !self.is_given_up();
        match (self.slot.phase, self.work) {
            (Phase::Preparing, work) => match (self.hook(self.at.hooked.before, FailureKind::BeforeHook, memory), work)
            {
                (Some(waiting), _) => waiting,
                (None, Some((_, target))) if may_begin => Move::Change(self.enter(first_phase(target))),
                (None, _) => self.put_back(),
            },
            (Phase::Draining, Some(_)) if may_begin => self.draining(memory),
            (Phase::Draining, _) => self.put_back(),
            (Phase::Applying, Some((rollout, target))) => self.applying(rollout, target, memory),
            (Phase::Applying | Phase::Proving, _) if self.is_given_up() => self.put_back(),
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

    fn note_workloads(&self, memory: &mut Memory) {
        if matches!(self.slot.phase, Phase::Preparing | Phase::Draining) {
            memory.seen_back.remove(&self.node.name);
        } else if self.slot.phase != Phase::PuttingBack && !self.slot.evicted.is_empty() {
            let back = self.slot.evicted.iter().filter(|it| self.shortfall(it).is_none()).map(|it| it.workload.clone());
            memory.seen_back.entry(self.node.name.clone()).or_default().extend(back);
        }
    }

    fn shortfall(&self, evicted: &Evicted) -> Option<Wait> {
        proof::unavailable_workload(evicted, self.at.snapshot, self.availability)
    }

    /// One that has been back, and is short again by a later drain, is that slot's to wait for. In a large cluster
    /// there might be no moment at which all are whole.
    fn is_anothers(&self, workload: &Controller, memory: &Memory) -> bool {
        let has_been_back = |host: &String| memory.seen_back.get(host).is_some_and(|back| back.contains(workload));
        let owes = |(host, slot): (&String, &Slot)| {
            slot.evicted.iter().any(|it| it.workload == *workload) && !has_been_back(host)
        };
        has_been_back(&self.node.name) && self.at.ledger.slots.iter().any(owes)
    }

    fn jobs(&self) -> Option<&Jobs> {
        self.work?.0.jobs.as_ref()
    }

    /// Skipped, or failed in an upgrade that is being aborted.
    fn is_given_up(&self) -> bool {
        let (ledger, host) = (self.at.ledger, &self.node.name);
        ledger.skipped.contains(host)
            || (ledger.control == Control::Abort && ledger.failures_of(host).any(Failure::parks))
    }

    /// `None` once the hook has succeeded, or if there is none. The hook's job has a deadline of its own.
    fn hook(&self, exists: bool, kind: FailureKind, memory: &Memory) -> Option<Move> {
        let host = &self.node.name;
        match memory.hooks.get(host).filter(|(slot, _)| slot == self.slot) {
            None if exists => {
                let call = HookCall { host: host.clone(), slot: self.slot.clone() };
                Some(Move::Stay(Wait::Hook, vec![Action::RunHook(call)]))
            }
            Some((_, Err(error))) if !self.is_given_up() => Some(self.fail(kind, error.clone())),
            _ => None,
        }
    }

    fn draining(&self, memory: &Memory) -> Move {
        let (wait, actions) = match drain::next(self, memory) {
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

    fn applying(&self, rollout: &Rollout, target: &Target, memory: &Memory) -> Move {
        let (host, snapshot, ledger) = (&self.node.name, self.at.snapshot, self.at.ledger);
        let entry = journal_entry(snapshot, target);
        // A step that runs is seen to its end even then, unless its host has fallen silent.
        let is_running = snapshot.host(host).is_some_and(|facts| facts.journal.active().is_some());
        if self.is_given_up() && (memory.errors.contains_key(host) || !is_running) {
            return self.put_back();
        }
        // The config may be what ails the node's own member.
        let undoes_a_config = rollout.terms.is_some() && matches!(target.step.ops.first(), Some(Op::Undo { .. }));
        let (gate, activity) = match entry {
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
            None if undoes_a_config => (gates::rest_of_control_plane(host, snapshot, ledger), "starting".to_owned()),
            None => (gates::control_plane(host, snapshot, ledger), "starting".to_owned()),
        };
        let order = Order {
            step: target.step.clone(),
            epoch: ledger.epoch,
            attempt: self.slot.attempt,
            timeout_seconds: self.at.policy.deadlines.step.as_secs().unsigned_abs(),
        };
        let read_journal = Action::ReadJournal { host: host.clone() };
        if let Some(backup) = gates::backup(rollout, self.at, memory).filter(|_| entry.is_none() && gate.is_none()) {
            let has_failed = ledger.failures.iter().any(|failure| failure.kind == FailureKind::Backup);
            let actions = std::iter::once(read_journal).chain((!has_failed).then_some(backup)).collect();
            return self.wait(Wait::Backup, actions, FailureKind::OutcomeUnknown, memory);
        }
        let (wait, action) = match gate {
            // The trouble may be the step itself, started by an order whose reply was lost.
            Some(wait) => (wait, read_journal),
            None => (Wait::Step { activity }, Action::Start { host: host.clone(), order }),
        };
        let wait = memory.errors.get(host).map_or(wait, |error| Wait::Host { error: error.clone() });
        self.wait(wait, vec![action], FailureKind::OutcomeUnknown, memory)
    }

    fn proving(&self, rollout: &Rollout, memory: &mut Memory) -> Move {
        let allowance = RESTART_ALLOWANCE.min(self.at.policy.deadlines.proof / 2);
        let has_had_time = memory.is_overdue(self.slot.since, allowance, self.at.now);
        let excused = if has_had_time { &self.slot.already_failing[..] } else { &[] };
        if let Some(wait) = proof::missing(self.node, &rollout.proof, excused, self.at.snapshot) {
            memory.restart_proof_of(&self.node.name);
            return self.wait(wait, vec![], FailureKind::Unproven, memory);
        }
        // A new kubelet recreates its static pods some seconds after its Node says Ready.
        let restarts_static_pods = self.node.is_control_plane() && rollout.proof.kubelet.is_some();
        let settle = self.at.policy.settle.saturating_mul(if restarts_static_pods { 2 } else { 1 });
        let settle = self.jobs().and_then(|jobs| jobs.settle).filter(|_| self.slot.reboots == 0).unwrap_or(settle);
        let since = *memory.healthy_since.entry(self.node.name.clone()).or_insert(self.at.now);
        if self.at.now.duration_since(since) < settle {
            return Move::Stay(Wait::Settling, vec![]);
        }
        if let Some(wait) = proof::unready_static_pod(&self.node.name, excused, self.at.snapshot) {
            return self.wait(wait, vec![], FailureKind::Unproven, memory);
        }
        // A Node says Ready for most of a minute after its host has gone, and no journal speaks for a Job.
        if let Some(now) = self.jobs().and_then(|jobs| jobs.nodes.get(&self.node.name)?.heartbeat.as_ref())
            && memory.heartbeats.entry(self.node.name.clone()).or_insert_with(|| now.clone()) == now
        {
            return self.wait(Wait::Heartbeat, vec![], FailureKind::Unproven, memory);
        }
        memory.restart_proof_of(&self.node.name);
        Move::Change(self.enter(Phase::Returning))
    }

    /// The uncordon comes first, since some of the evicted pods may fit nowhere else.
    fn returning(&self, memory: &Memory) -> Move {
        if self.node.claim.is_some() {
            let wait = Wait::Uncordon { error: memory.errors.get(&self.node.name).cloned() };
            let uncordon = Action::Uncordon { node: self.node.clone() };
            return self.wait(wait, vec![uncordon], FailureKind::StillCordoned, memory);
        }
        if self.may_yet_be_cordoned(memory) {
            return Move::Stay(Wait::LateCordon, vec![]);
        }
        let mut evicted = self.slot.evicted.iter();
        let short = evicted.find_map(|it| self.shortfall(it).filter(|_| !self.is_anothers(&it.workload, memory)));
        // A sick replica may be the very reason that the node would not drain, and the others must still go on.
        let gives_way = self.slot.phase == Phase::PuttingBack
            && memory.is_overdue(self.slot.since, self.at.policy.deadlines.workloads, self.at.now);
        match short.filter(|_| !self.is_given_up() && !gives_way) {
            Some(wait) => self.wait(wait, vec![], FailureKind::WorkloadsUnavailable, memory),
            None => self.hook(self.at.hooked.after, FailureKind::AfterHook, memory).unwrap_or(Move::Free),
        }
    }

    /// A cordon that got no answer may land late, and must not find its slot given to another node.
    fn may_yet_be_cordoned(&self, memory: &Memory) -> bool {
        memory.cordons_sent.get(&self.node.name) == Some(&self.node.revision)
            && !memory.is_overdue(self.slot.since, REQUEST_LIFETIME, self.at.now)
    }

    /// Waits until the phase's deadline, and then fails with what it waited for.
    fn wait(&self, wait: Wait, actions: Vec<Action>, kind: FailureKind, memory: &Memory) -> Move {
        let deadlines = &self.at.policy.deadlines;
        let deadline = match self.slot.phase {
            Phase::Preparing => deadlines.hook,
            Phase::Draining => self.jobs().and_then(|jobs| jobs.drain.deadline).unwrap_or(deadlines.drain),
            Phase::Applying => deadlines.step.saturating_add(REVERT_ALLOWANCE),
            Phase::Proving => deadlines.proof.saturating_add(self.jobs().and_then(|it| it.settle).unwrap_or_default()),
            Phase::Returning | Phase::PuttingBack => {
                deadlines.workloads.saturating_add(self.jobs().map(|jobs| jobs.delay).unwrap_or_default())
            }
        };
        match memory.is_overdue(self.slot.since, deadline, self.at.now) {
            false => Move::Stay(wait, actions),
            true if self.is_given_up() => Move::Free,
            // It has failed already.
            true if self.jobs().is_some() && self.slot.phase == Phase::PuttingBack => Move::Stay(wait, actions),
            true => self.fail(kind, format!("after {deadline:#}, {wait}")),
        }
    }

    fn fail(&self, kind: FailureKind, message: String) -> Move {
        let kind =
            if self.jobs().is_some() && kind != FailureKind::WouldNotDrain { FailureKind::JobFailed } else { kind };
        let failure = Failure { kind, rollout: self.slot.rollout.clone(), host: Some(self.node.name.clone()), message };
        let slot = if failure.parks() { self.slot.clone() } else { self.enter(Phase::PuttingBack) };
        Move::Fail(slot, failure)
    }

    fn put_back(&self) -> Move {
        Move::Change(self.enter(Phase::PuttingBack))
    }

    fn enter(&self, phase: Phase) -> Slot {
        Slot { phase, since: self.at.now, ..self.slot.clone() }
    }
}
