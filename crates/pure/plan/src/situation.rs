//! What the scheduler decides from.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use refit_model::{
    Snapshot,
    control::Control,
    journal::{Entry, StepState},
    labels::Shared,
    ledger::{Ledger, Slot},
    node::Revision,
    pod::Controller,
    policy::Policy,
    progress::Wait,
    rollout::{Rollout, Target},
    step::Step,
};

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub snapshot: &'a Snapshot,
    /// The nodes that were read afresh for this snapshot.
    pub focus: &'a [String],
    pub rollouts: &'a [Rollout],
    /// As stored.
    pub ledger: &'a Ledger,
    pub policy: &'a Policy,
    pub hooked: Hooked,
    pub now: Timestamp,
}

/// Which hooks there are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hooked {
    pub before: bool,
    pub after: bool,
    /// A gate beside those of the policy.
    pub gate: bool,
}

impl Situation<'_> {
    /// Why a person has asked that no node start, if anyone has.
    pub(crate) fn brake(&self) -> Option<Wait> {
        let is_held = |host: &&String| self.snapshot.host(host).is_some_and(|facts| facts.held);
        match (self.ledger.control, self.snapshot.control_plane().map(|node| &node.name).find(is_held).cloned()) {
            (Control::Abort, _) => Some(Wait::Aborting),
            (Control::Run, None) => None,
            (_, held_on) => Some(Wait::Paused { held_on }),
        }
    }
}

/// What one engine has learnt by itself. Losing it costs only time: work is verified again, and waits start over.
#[derive(Debug, Default)]
pub struct Memory {
    /// The ids of the steps staged on each host.
    pub staged: BTreeMap<String, BTreeSet<String>>,
    /// The ledger's backups that are known to be in this engine's store, and when each one's age counts from.
    pub backups: BTreeMap<String, Timestamp>,
    /// Why the last cordon, uncordon or order for a host failed, or the last write to a set of machines.
    pub errors: BTreeMap<String, String>,
    /// How many changes of each node's taint have failed in a row.
    pub failed_taints: BTreeMap<String, u32>,
    /// When and why each pod's eviction was last refused, by UID.
    pub refused_evictions: BTreeMap<Shared, (Timestamp, String)>,
    /// How the hook ended that was last run for each host, and for which state of its slot.
    pub hooks: BTreeMap<String, (Slot, Result<(), String>)>,
    /// What the gates showed since the last decision. It is good for the next one only.
    pub gates: Option<Result<(), String>>,
    /// What the spare machines lack as of this decision. No node starts meanwhile.
    pub spares: Option<Wait>,
    /// The evicted workloads that each slot has seen available again since its drain.
    pub(crate) seen_back: BTreeMap<String, BTreeSet<Controller>>,
    /// For each slot, the revision of its node that the last cordon was sent for. Only on that one can it land.
    pub(crate) cordons_sent: BTreeMap<String, Revision>,
    /// The nodes that a fresh read has shown to have left.
    gone: BTreeSet<String>,
    pub(crate) giving_back_since: Option<Timestamp>,
    pub(crate) watching_since: Timestamp,
    pub(crate) healthy_since: BTreeMap<String, Timestamp>,
    /// What each node's heartbeat was when its proof had settled.
    pub(crate) heartbeats: BTreeMap<String, String>,
    /// Since when nothing has been in progress, and whether a gate or a spare machine is the reason.
    pub(crate) idle_since: Option<(Timestamp, bool)>,
}

impl Memory {
    /// After a short gap in observation: nobody saw the proofs hold meanwhile.
    pub fn restart_proofs(&mut self) {
        self.healthy_since.clear();
        self.heartbeats.clear();
        self.seen_back.clear();
        self.gates = None;
    }

    pub(crate) fn restart_proof_of(&mut self, host: &str) {
        self.healthy_since.remove(host);
        self.heartbeats.remove(host);
    }

    /// After a long one, such as a laptop's sleep: time that nobody watched counts against no deadline.
    pub fn restart_deadlines(&mut self, now: Timestamp) {
        self.restart_proofs();
        self.watching_since = now;
        self.idle_since = None;
    }

    pub fn note_staged(&mut self, host: &str, steps: &[Step]) {
        self.staged.entry(host.to_owned()).or_default().extend(steps.iter().map(|step| step.id.clone()));
    }

    /// The staged nodes that this snapshot lacks, perhaps only because it is older than they are.
    pub(crate) fn missing_nodes(&mut self, at: &Situation<'_>) -> Vec<String> {
        let is_absent = |host: &String| !at.snapshot.nodes.contains_key(host);
        self.gone.retain(is_absent);
        self.gone.extend(at.focus.iter().filter(|host| is_absent(host)).cloned());
        self.staged.keys().filter(|host| is_absent(host) && !self.gone.contains(*host)).cloned().collect()
    }

    pub(crate) fn is_staged(&self, target: &Target) -> bool {
        self.staged.get(&target.host).is_some_and(|steps| steps.contains(&target.step.id))
    }

    pub(crate) fn is_overdue(&self, since: Timestamp, deadline: SignedDuration, now: Timestamp) -> bool {
        // One that lies far ahead is by a clock that is wrong.
        let since =
            if since.duration_since(now) > deadline { self.watching_since } else { since.max(self.watching_since) };
        now.duration_since(since) > deadline
    }
}

pub(crate) fn journal_entry<'a>(snapshot: &'a Snapshot, target: &Target) -> Option<&'a Entry> {
    snapshot.host(&target.host)?.journal.steps.get(&target.step.id)
}

/// Whether nothing is left to do for a target. Its host's journal has the last word; a node that refit never touched
/// is done if it shows the wanted kubelet already.
pub fn is_done(rollout: &Rollout, target: &Target, snapshot: &Snapshot, ledger: &Ledger) -> bool {
    if holds_slot(ledger, &target.host, rollout) {
        return false;
    }
    if let Some(jobs) = &rollout.jobs {
        return jobs.nodes.get(&target.host).is_none_or(|node| node.is_done);
    }
    match (journal_entry(snapshot, target), &rollout.proof.kubelet) {
        (Some(entry), _) => entry.state == StepState::Committed,
        (None, Some(wanted)) if !rollout.proof.backward => {
            snapshot.nodes.get(&target.host).is_some_and(|node| node.kubelet.as_ref() >= Some(wanted))
        }
        (None, _) => false,
    }
}

pub(crate) fn holds_slot(ledger: &Ledger, host: &str, rollout: &Rollout) -> bool {
    ledger.slots.get(host).is_some_and(|slot| slot.rollout == rollout.name)
}
