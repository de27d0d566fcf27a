//! The phases that differ where a Job does the work. Its state stands in for the host's journal.

use jiff::SignedDuration;
use refit_model::{
    jobs::{JobPart, JobState, Jobs, NodeJobs},
    ledger::{FailureKind, Phase, Slot},
    progress::Wait,
    rollout::{Disruption, Proof, Rollout, Target},
};

use super::{Holder, Move, first_phase};
use crate::{Action, JobOrder, Memory, gates, proof};

/// From the end of a script until its node has gone down.
const SHUTDOWN_ALLOWANCE: SignedDuration = SignedDuration::from_mins(2);

pub(super) struct JobHolder<'a, 'h> {
    pub holder: &'a Holder<'h>,
    pub rollout: &'a Rollout,
    pub target: &'a Target,
    pub jobs: &'a Jobs,
    pub own: &'a NodeJobs,
}

impl JobHolder<'_, '_> {
    pub fn next(&self, memory: &mut Memory) -> Move {
        let (holder, may_begin) = (self.holder, !self.holder.stopping && !self.jobs.is_withdrawn && !self.own.is_done);
        if let Some(slot) = self.after_a_boot() {
            memory.restart_proof_of(&holder.node.name);
            return Move::Change(slot);
        }
        match (holder.slot.phase, &self.own.prepare, &self.own.apply) {
            (Phase::Preparing | Phase::Draining, ..) | (Phase::Applying, _, JobState::Absent) if !may_begin => {
                holder.put_back()
            }
            (Phase::Preparing, JobState::Absent, _) => self.run(JobPart::Prepare, memory),
            (Phase::Preparing, JobState::Complete(_), _) => Move::Change(holder.enter(first_phase(self.target))),
            (Phase::Preparing, state, _) => self.await_end(state),
            (Phase::Draining, ..) => holder.draining(memory),
            (Phase::Applying, ..) => self.applying(memory),
            (Phase::Proving, ..) => holder.proving(self.rollout, memory),
            (Phase::Returning, ..) => self.returning(memory),
            (Phase::PuttingBack, ..) => self.putting_back(memory),
        }
    }

    /// The slot, if the node has booted since it was written. Only a boot after the Job's start counts.
    fn after_a_boot(&self) -> Option<Slot> {
        let Holder { node, slot, .. } = self.holder;
        let has_begun =
            slot.phase == Phase::Proving || slot.phase == Phase::Applying && self.own.apply != JobState::Absent;
        let reboots = slot.reboots.saturating_add(u32::from(has_begun && !slot.boot.is_empty()));
        let mut next = Slot { boot: node.boot_id.clone(), reboots, ..(*slot).clone() };
        if slot.boot.is_empty() && slot.phase == Phase::Applying {
            // An adopted Job has not come through admission.
            next.already_failing =
                proof::failing_node_pods(&node.name, self.holder.at.snapshot).map(|(key, _)| key).collect();
        }
        (slot.boot != node.boot_id && !node.boot_id.is_empty()).then_some(next)
    }

    fn applying(&self, memory: &Memory) -> Move {
        let Holder { node, slot, at, .. } = self.holder;
        let has_cordoned = self.own.is_adopted && self.target.disruption != Disruption::Restart;
        if has_cordoned && node.cordoned_by_others() {
            let claim = Action::Cordon { node: (*node).clone(), claim: slot.rollout.clone() };
            return Move::Stay(Wait::Cordon { error: memory.errors.get(&node.name).cloned() }, vec![claim]);
        }
        let has_rebooted = |times: u32| self.jobs.reboots.is_some_and(|limit| slot.reboots >= limit.max(times));
        let patience = if node.ready { SHUTDOWN_ALLOWANCE } else { at.policy.deadlines.step };
        match &self.own.apply {
            JobState::Complete(_) => self.prove(),
            // One reboot may be someone else's, so it counts only if it has killed the script.
            JobState::CutShort(..) if has_rebooted(1) => self.prove(),
            _ if has_rebooted(2) => self.prove(),
            JobState::CutShort(since, _) if !memory.is_overdue(*since, patience, at.now) => {
                let activity = "its Job was killed; waiting to see whether the node reboots".to_owned();
                Move::Stay(Wait::Step { activity }, vec![])
            }
            JobState::Absent => match gates::control_plane(&node.name, at.snapshot, at.ledger) {
                Some(wait) => self.holder.wait(wait, vec![], FailureKind::JobFailed, memory),
                None => self.run(JobPart::Apply, memory),
            },
            state => self.await_end(state),
        }
    }

    fn prove(&self) -> Move {
        Move::Change(self.holder.enter(Phase::Proving))
    }

    /// A Job has a deadline of its own.
    fn await_end(&self, state: &JobState) -> Move {
        match state {
            JobState::Failed(cause) | JobState::CutShort(_, cause) => {
                self.holder.fail(FailureKind::JobFailed, cause.clone())
            }
            JobState::Running(activity) => Move::Stay(Wait::Step { activity: activity.clone() }, vec![]),
            JobState::Absent | JobState::Complete(_) => Move::Stay(Wait::Settling, vec![]),
        }
    }

    fn run(&self, part: JobPart, memory: &Memory) -> Move {
        self.order("starting its Job", Some(part), memory)
    }

    fn order(&self, activity: &str, part: Option<JobPart>, memory: &Memory) -> Move {
        let node = self.holder.node;
        let activity = memory.errors.get(&node.name).map_or(activity.to_owned(), |it| format!("{activity}: {it}"));
        let order = JobOrder { rollout: self.rollout.name.clone(), node: node.clone(), part };
        self.holder.wait(Wait::Step { activity }, vec![Action::Job(order)], FailureKind::JobFailed, memory)
    }

    /// The mark comes before the slot is freed, since it is the only record that the node is done.
    fn returning(&self, memory: &Memory) -> Move {
        let Holder { slot, at, .. } = self.holder;
        let ended = if let JobState::Complete(time) = self.own.apply { time.min(slot.since) } else { slot.since };
        match self.holder.returning(memory) {
            Move::Free if self.own.is_done => Move::Free,
            Move::Free if at.now.duration_since(ended) < self.jobs.delay => Move::Stay(Wait::Delay, vec![]),
            Move::Free => self.order("marking it as done", None, memory),
            other => other,
        }
    }

    /// Nothing undoes a Job, so a node that it has left broken keeps its cordon and its slot until it is well.
    fn putting_back(&self, memory: &Memory) -> Move {
        let Holder { node, slot, at, .. } = self.holder;
        // Once a person has edited the Plan, a pod that stays unready must not keep the mended Plan away.
        let has_failed = at.ledger.failures_of(&node.name).any(|failure| failure.rollout == slot.rollout);
        let must_be_well = !node.ready && !self.own.is_done || has_failed;
        match proof::missing(node, &Proof::default(), &slot.already_failing, at.snapshot).filter(|_| must_be_well) {
            Some(wait) => Move::Stay(Wait::Repair { problem: wait.to_string() }, vec![]),
            None => self.holder.returning(memory),
        }
    }
}
