//! The way of a set back to its replicas. It takes a mark to say which machine goes, and the mark must come first.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use refit_model::{
    ledger::{Phase, Slot},
    node::Node,
    progress::{NodeProgress, Wait},
    surge::{MachineOrder, MachineSet, Member, SPARE_MACHINES, Surge},
    text::some_of,
};

use super::{denial, mark, rival, scale};
use crate::{
    Action, Memory, Situation,
    availability::Availability,
    drain::{self, Drain},
    proof::unavailable_workload,
    slot::Holder,
};

/// A machine that is made just as its set is lowered has no mark, and the set would then remove any one.
const TIME_TO_APPEAR: SignedDuration = SignedDuration::from_secs(30);

/// What one decision does for all sets that have a surge.
pub(super) struct Return<'a> {
    at: &'a Situation<'a>,
    memory: &'a Memory,
    since: Timestamp,
    pub actions: Vec<Action>,
    pub drains: BTreeMap<String, Slot>,
    /// The spare that is being drained, if one is.
    pub nodes: Vec<NodeProgress>,
    /// Of the first set.
    pub wait: Option<String>,
    pub failure: Option<String>,
}

impl<'a> Return<'a> {
    pub fn new(at: &'a Situation<'a>, memory: &'a Memory, since: Timestamp) -> Self {
        let (actions, drains, nodes) = Default::default();
        Self { at, memory, since, actions, drains, nodes, wait: None, failure: None }
    }

    pub fn attend(&mut self, set: &MachineSet, surge: Surge, gives_back: bool) {
        let wait = match () {
            _ if surge.is_lowered => self.see_off(set, surge),
            _ if gives_back => self.lower(set, surge),
            _ => return self.keep(set, surge),
        };
        self.wait.get_or_insert(denial(set, self.memory).unwrap_or(wait));
    }

    /// The spares serve, also those that had begun to leave.
    fn keep(&mut self, set: &MachineSet, surge: Surge) {
        for (name, machine) in set.live_spares(&surge) {
            let claimed = self.node_of(machine).filter(|node| node.claim.is_some());
            self.actions.extend(claimed.map(|node| Action::Uncordon { node: node.clone() }));
            self.order(mark(set, name, false));
        }
        self.record(set, surge);
    }

    fn lower(&mut self, set: &MachineSet, mut surge: Surge) -> String {
        let mut spares = set.live_spares(&surge);
        // What others have added stays, and what they have taken is not taken again.
        let removable = u32::try_from(spares.len() as i64 + set.vacancies().max(0)).unwrap_or(u32::MAX);
        let surplus = set.replicas.saturating_sub(surge.replicas_before).min(surge.added).min(removable);
        spares.sort_by_key(|(_, machine)| self.node_of(machine).is_some_and(|node| node.ready));
        let (leaving, staying) = spares.split_at(spares.len().min(surplus as usize));
        // A drain sets the clock back, and begins only once that time is over.
        let mut names = leaving.iter().filter_map(|(_, machine)| machine.node.as_ref());
        let is_early = leaving.len() < surplus as usize
            && self.at.now.duration_since(self.since) < TIME_TO_APPEAR
            && !names.any(|name| self.at.ledger.borrowed.drains.contains_key(name));
        let early = || is_early.then(|| format!("{} may be about to make a machine", set.id));
        if let Some(wait) = rival(set, &surge).filter(|_| surplus > 0).or_else(early) {
            self.keep(set, surge);
            return wait;
        }

        let nodes: Vec<_> = leaving.iter().filter_map(|(_, machine)| self.node_of(machine)).collect();
        let occupied: Vec<_> = nodes.into_iter().filter(|node| !self.empty(node)).map(|node| &node.name).collect();
        if !occupied.is_empty() {
            self.record(set, surge);
            return format!("draining {}", some_of(&occupied));
        }
        let marks = leaving.iter().map(|(name, _)| mark(set, name, true));
        let marks: Vec<_> = marks.chain(staying.iter().map(|(name, _)| mark(set, name, false))).flatten().collect();
        let replicas = set.replicas - surplus;
        if marks.is_empty() {
            surge.spares.retain(|name, _| staying.iter().all(|(kept, _)| *kept != name));
            self.order([scale(set, replicas, Some(Surge { is_lowered: true, ..surge }))]);
        }
        self.order(marks);
        format!("scaling {} back to {replicas}", set.id)
    }

    fn see_off(&mut self, set: &MachineSet, mut surge: Surge) -> String {
        let (id, live) = (&set.id, set.live_spares(&surge));
        let wait = match surge.spares.first_key_value() {
            None => {
                self.order([scale(set, set.replicas, None)]);
                return format!("{id} is back at {}", set.replicas);
            }
            Some((name, Some(node))) if !set.machines.contains_key(name) => {
                format!("node {node} is still there, though its machine is gone; delete it")
            }
            Some((name, _)) => format!("{id} is removing machine {name}"),
        };
        // The set has removed another machine after all, or has been raised again. These are ordinary ones now.
        if set.machines.len() <= set.replicas as usize {
            let unmarks: Vec<_> = live.iter().filter_map(|(name, _)| mark(set, name, false)).collect();
            surge.spares.retain(|name, _| !unmarks.is_empty() || live.iter().all(|(kept, _)| *kept != name));
            self.order(unmarks);
        }
        self.record(set, surge);
        wait
    }

    /// Returns whether the node's pods are gone, and available elsewhere.
    fn empty(&mut self, node: &Node) -> bool {
        let (at, name) = (self.at, &node.name);
        let stored = at.ledger.borrowed.drains.get(name);
        if stored.is_none() && !self.nodes.is_empty() {
            // It waits for its turn, and takes none of the pods that are on the move.
            let cordon = Action::Cordon { node: node.clone(), claim: SPARE_MACHINES.to_owned() };
            self.actions.extend((!node.unschedulable).then_some(cordon));
            return false;
        }
        let mut slot = stored.cloned().unwrap_or_else(|| Slot::new(SPARE_MACHINES, Phase::Draining, at.now));
        let (availability, before) = (&Availability::new(at.snapshot), &slot.clone());
        let holder = Holder { node, slot: before, work: None, stopping: false, at, availability };
        // Only a kubelet that is there can finish a deletion.
        let is_abandoned =
            !node.ready && at.snapshot.pods_on(name).all(|it| it.terminating || it.belongs_to_its_node());
        let (mut waiting, mut deadline) = (None, at.policy.deadlines.drain);
        match at.focus.contains(name).then(|| drain::next(&holder, self.memory)) {
            None => {}
            Some(Drain::Record(next)) => slot = next,
            Some(Drain::Impossible(reason)) => self.failure = Some(format!("{name} would not drain: {reason}")),
            Some(Drain::Going(wait, actions)) if !is_abandoned => {
                waiting = Some(wait);
                self.actions.extend(actions);
            }
            Some(Drain::Going(..) | Drain::Empty) => {
                waiting = slot.evicted.iter().find_map(|it| unavailable_workload(it, at.snapshot, availability));
                deadline = deadline.saturating_add(at.policy.deadlines.workloads);
                if waiting.is_none() {
                    // What the next spare's drain takes from them is not this one's to wait for.
                    self.drains.insert(name.clone(), Slot { evicted: Vec::new(), ..slot });
                    return true;
                }
            }
        }
        self.note_drain(name, slot, waiting, deadline);
        false
    }

    fn note_drain(&mut self, node: &str, slot: Slot, waiting: Option<Wait>, deadline: SignedDuration) {
        if let Some(wait) = waiting.as_ref().filter(|_| self.memory.is_overdue(slot.since, deadline, self.at.now)) {
            self.failure = Some(format!("{node} would not drain: after {deadline:#}, {wait}"));
        }
        let (rollout, phase, since) = (slot.rollout.clone(), slot.phase, slot.since);
        self.nodes.push(NodeProgress { node: node.to_owned(), rollout, phase, since, waiting });
        self.drains.insert(node.to_owned(), slot);
    }

    fn node_of(&self, machine: &Member) -> Option<&'a Node> {
        self.at.snapshot.spares.nodes.get(machine.node.as_ref()?).map(AsRef::as_ref)
    }

    /// Stores which machines are the spares, so that a later one cannot be taken for them.
    fn record(&mut self, set: &MachineSet, surge: Surge) {
        self.order((set.surge.as_ref() != Some(&surge)).then(|| scale(set, set.replicas, Some(surge))));
    }

    fn order(&mut self, orders: impl IntoIterator<Item = MachineOrder>) {
        self.actions.extend(orders.into_iter().map(Action::Machines));
    }
}
