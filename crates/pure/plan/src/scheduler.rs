//! One decision: move the nodes in progress, stage, start further nodes, and say how things stand.

use std::collections::{BTreeMap, BTreeSet};

use refit_model::{
    control::Control,
    ledger::{Failure, FailureKind, Ledger, Phase},
    progress::{NodeProgress, Progress, RolloutProgress, Wait},
};

use crate::{
    Action, Decision, Memory, Situation, Standing,
    admission::{Admission, beyond_the_budget},
    availability::Availability,
    backlog::{Backlog, backlogs, is_halted},
    pace::Pacer,
    slot::{Holder, Move},
    steering::Steering,
};

/// Of the nodes that are missing, or out of service without a slot, this many are read afresh for each decision.
const FOCUS_ON_DOUBTFUL: usize = 32;

/// More than an engine works on at once. Asking for thousands in each decision would only cost time.
const STAGE_AT_ONCE: usize = 64;

pub fn decide(at: &Situation<'_>, memory: &mut Memory) -> Decision {
    let mut draft = Draft { at, ledger: at.ledger.clone(), actions: Vec::new(), progress: Progress::default() };
    draft.move_slots(memory);
    draft.return_strays();
    let mut backlogs = backlogs(at, &draft.ledger);
    let staging = draft.stage(&backlogs, memory);
    if staging == 0 {
        draft.leave_out(&mut backlogs);
    }
    let steering = draft.admit(&backlogs, staging, memory);
    draft.actions.extend(steering.actions(at, &draft.ledger, memory));
    memory.gates = None;
    let missing = memory.missing_nodes(at);
    let standing = match draft.standing(&backlogs, memory) {
        Standing::Finished if !missing.is_empty() => Standing::Working,
        standing => standing,
    };

    let Draft { mut ledger, actions, progress, .. } = draft;
    ledger.progress = progress;
    let unavailable =
        at.snapshot.nodes.values().filter(|node| !node.in_service() && !ledger.slots.contains_key(&node.name));
    let doubtful = missing.iter().chain(unavailable.map(|node| &node.name));
    let focus = ledger.slots.keys().chain(doubtful.take(FOCUS_ON_DOUBTFUL)).cloned().collect();
    Decision { ledger, actions, standing, focus }
}

struct Draft<'a> {
    at: &'a Situation<'a>,
    ledger: Ledger,
    actions: Vec<Action>,
    progress: Progress,
}

impl<'a> Draft<'a> {
    fn move_slots(&mut self, memory: &mut Memory) {
        let at = self.at;
        let (availability, is_braked) = (&Availability::new(at.snapshot), at.brake().is_some());
        let one_too_many = beyond_the_budget(at);
        for (host, slot) in &at.ledger.slots {
            let next = match at.snapshot.nodes.get(host) {
                // Only what was read afresh may move a slot.
                _ if !at.focus.contains(host) => None,
                // The node has left the cluster.
                None => Some(Move::Free),
                Some(_) if at.ledger.is_parked(host) => None,
                Some(node) => {
                    let rollout = at.rollouts.iter().find(|rollout| rollout.name == slot.rollout);
                    let work = rollout.and_then(|rollout| Some((rollout, rollout.target(host)?)));
                    let stopping = is_halted(&slot.rollout, at.ledger) || is_braked || one_too_many.contains(host);
                    Some(Holder { node, slot, work, stopping, at, availability }.next(memory))
                }
            };
            let mut waiting = at.ledger.is_parked(host).then_some(Wait::Halted);
            match next {
                None => {}
                Some(Move::Stay(wait, actions)) => {
                    waiting = Some(wait);
                    self.actions.extend(actions);
                }
                Some(Move::Change(slot)) => self.ledger.slots.extend([(host.clone(), slot)]),
                Some(Move::Fail(slot, failure)) => {
                    self.ledger.slots.insert(host.clone(), slot);
                    self.ledger.failures.push(failure);
                }
                Some(Move::Free) => {
                    self.ledger.slots.remove(host);
                    let rollout =
                        at.rollouts.iter().find(|it| it.name == slot.rollout && slot.phase == Phase::Returning);
                    rollout.iter().for_each(|rollout| Pacer::new(at, rollout).count(host, slot, &mut self.ledger));
                }
            }
            self.report(host, waiting);
        }
        for action in &self.actions {
            if let Action::Cordon { node, .. } = action {
                memory.cordons_sent.insert(node.name.clone(), node.revision.clone());
            }
        }
        memory.cordons_sent.retain(|host, _| self.ledger.slots.contains_key(host));
        memory.seen_back.retain(|host, _| self.ledger.slots.contains_key(host));
        self.ledger.tallies.retain(|name, _| at.rollouts.iter().any(|rollout| rollout.name == *name));
    }

    fn report(&mut self, host: &str, waiting: Option<Wait>) {
        if let Some(slot) = self.ledger.slots.get(host) {
            let (node, rollout) = (host.to_owned(), slot.rollout.clone());
            self.progress.nodes.push(NodeProgress { node, rollout, phase: slot.phase, since: slot.since, waiting });
        }
    }

    /// Uncordons nodes that carry a claim and hold no slot: a cordon that landed late, or a ledger that was deleted.
    fn return_strays(&mut self) {
        let claimed = self.at.snapshot.nodes.values().filter(|node| node.claim.is_some());
        let strays = claimed.filter(|node| !self.at.ledger.slots.contains_key(&node.name));
        self.actions.extend(strays.map(|node| Action::Uncordon { node: (**node).clone() }));
    }

    /// Asks for the next hosts to be staged, and returns how many are left in all.
    fn stage(&mut self, backlogs: &[Backlog<'a>], memory: &Memory) -> usize {
        let mut by_host: BTreeMap<&str, (&str, Vec<_>)> = BTreeMap::new();
        let of_steps = backlogs.iter().filter(|backlog| backlog.rollout.jobs.is_none());
        for backlog in of_steps.filter(|backlog| !backlog.halted && self.at.ledger.control != Control::Abort) {
            // A host is left in peace while it is in progress.
            let idle = backlog.waiting.iter().filter(|target| !self.at.ledger.slots.contains_key(&target.host));
            for target in idle.filter(|target| !memory.is_staged(target)) {
                by_host.entry(&target.host).or_insert((&backlog.rollout.name, Vec::new())).1.push(&target.step);
            }
        }
        let hosts = by_host.len();
        for (host, (rollout, steps)) in by_host.into_iter().take(STAGE_AT_ONCE) {
            let steps = steps.into_iter().cloned().collect();
            self.actions.push(Action::Stage { host: host.to_owned(), rollout: rollout.to_owned(), steps });
        }
        hosts
    }

    /// Skips the workers that were not asked for. They are staged first, since kube-proxy moves on every node.
    fn leave_out(&mut self, backlogs: &mut [Backlog<'a>]) {
        for backlog in backlogs.iter_mut().filter(|backlog| !backlog.halted) {
            let pacer = Pacer::new(self.at, backlog.rollout);
            for target in backlog.waiting.extract_if(.., |target| pacer.leaves_out(&target.host)) {
                self.ledger.skipped.insert(target.host.clone());
                backlog.skipped += 1;
            }
        }
    }

    fn admit(&mut self, backlogs: &[Backlog<'a>], staging: usize, memory: &Memory) -> Steering<'a> {
        // They wait for a person, and will free nothing by themselves.
        let resting =
            self.progress.nodes.iter().filter(|it| matches!(it.waiting, Some(Wait::Halted | Wait::Repair { .. })));
        let resting = BTreeSet::from_iter(resting.map(|it| it.node.clone()));
        let (availability, mut steering) = (Availability::new(self.at.snapshot), Steering::new(resting.clone()));
        let mut admission = Admission::new(self.at, memory, &availability, resting);
        let brake = self.at.brake();
        for Backlog { rollout, undone, waiting, halted, behind, .. } in backlogs {
            let wait = match behind {
                _ if waiting.is_empty() => {
                    let with_more_to_do = rollout.terms.as_ref().filter(|terms| terms.left_out > 0);
                    with_more_to_do.and_then(|terms| terms.closed.clone()).map(|problem| Wait::Source { problem })
                }
                _ if *halted => Some(Wait::Halted),
                Some(earlier) => Some(Wait::After { rollout: (*earlier).to_owned() }),
                None if brake.is_some() => brake.clone(),
                None if staging > 0 => Some(Wait::Staging { hosts: staging }),
                None if memory.spares.is_some() => Pacer::new(self.at, rollout).hold().or(memory.spares.clone()),
                None => admission.admit(rollout, waiting, &mut self.ledger, &mut self.actions),
            };
            steering.add(self.at, rollout, waiting, wait.as_ref(), &self.ledger);
            let in_progress = self.at.ledger.slots.values().filter(|slot| slot.rollout == rollout.name).count();
            let tally = self.ledger.tallies.get(&rollout.name);
            let (done, left_out) = rollout.terms.as_ref().map_or((0, 0), |terms| (terms.done, terms.left_out));
            let total = rollout.targets.len() + done + left_out;
            self.progress.rollouts.push(RolloutProgress {
                name: rollout.name.clone(),
                done: total - undone - left_out,
                total,
                seconds_left: tally.and_then(|tally| tally.seconds_for(waiting.len(), in_progress, rollout.width())),
                waiting: wait,
            });
        }
        let admitted: Vec<_> =
            self.ledger.slots.keys().filter(|host| !self.at.ledger.slots.contains_key(*host)).cloned().collect();
        for host in admitted {
            self.report(&host, None);
        }
        steering
    }

    fn standing(&mut self, backlogs: &[Backlog<'a>], memory: &mut Memory) -> Standing {
        let (at, ledger) = (self.at, &mut self.ledger);
        let preparing = self
            .actions
            .iter()
            .any(|action| matches!(action, Action::Stage { .. } | Action::Backup { .. } | Action::Shun { .. }));
        let moving = ledger.slots != at.ledger.slots || ledger.slots.keys().any(|host| !ledger.is_parked(host));
        if preparing || moving {
            memory.idle_since = None;
            return Standing::Working;
        }

        // A parked node keeps its slot, so waiting for room would be futile.
        let may_go_on = ledger.slots.is_empty();
        let open =
            || backlogs.iter().zip(&self.progress.rollouts).filter(|(backlog, _)| may_go_on && backlog.is_open());
        let waits = || open().filter_map(|(_, progress)| Some((&progress.name, progress.waiting.as_ref()?)));
        if at.ledger.control == Control::Abort {
            return Standing::Aborted;
        }
        // A person's pause has no deadline, and a wait for the clock needs none.
        let is_timed = waits().any(|(_, wait)| matches!(wait, Wait::Window { .. } | Wait::Soak { .. }));
        if is_timed || at.brake().is_some() && open().next().is_some() {
            memory.idle_since = None;
            return Standing::Working;
        }

        let own_deadline = waits().find_map(|(_, wait)| match wait {
            Wait::Gate { .. } => Some(at.policy.deadlines.gate),
            Wait::Spares { .. } => Some(at.policy.deadlines.spares),
            _ => None,
        });
        let (gated, deadline) = (own_deadline.is_some(), own_deadline.unwrap_or(at.policy.deadlines.start));
        // Each kind of wait has its own time, or a long one for a gate would leave none for the next.
        memory.idle_since.take_if(|(_, was_gated)| *was_gated && !gated);
        let (since, was_gated) = memory.idle_since.get_or_insert((at.now, gated));
        *was_gated = gated;
        let since = *since;
        if !memory.is_overdue(since, deadline, at.now) && (open().next().is_some() || !self.actions.is_empty()) {
            return Standing::Working;
        }
        ledger.failures.extend(waits().map(|(rollout, wait)| Failure {
            kind: FailureKind::CannotStart,
            rollout: rollout.clone(),
            host: None,
            message: format!("after {deadline:#}, {wait}"),
        }));
        if may_go_on && backlogs.iter().all(|backlog| backlog.undone == backlog.skipped) {
            Standing::Finished
        } else {
            Standing::Halted
        }
    }
}
