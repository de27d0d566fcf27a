//! From pools to rollouts.

use std::collections::BTreeSet;

use refit_distro::Distribution;
use refit_drain::has_room_elsewhere;
use refit_machine::overlap;
use refit_model::{
    ledger::{Failure, FailureKind},
    node::Node,
    policy::{Policy, Unavailable},
    rollout::{Disruption, Proof, Rollout, Target, Terms},
    step::{Op, Step},
    text::some_of,
};

use crate::{
    Crew, Scene, names,
    scene::{Work, is_healthy},
};

const BACKUP_LABEL: &str = "before-config";
/// A kubelet says Ready for up to 40 s after its runtime has gone, and takes up to 20 s to see a new static pod.
const LINGER_SECONDS: u64 = 60;

/// A pool with work, and what that is on its first node.
struct Turn<'a, 'c> {
    crew: &'c Crew<'a>,
    due: Vec<(&'a Node, Work<'a>)>,
    first: Work<'a>,
}

struct Planner<'a> {
    scene: Scene<'a>,
    /// Or why no host can be worked on.
    distribution: Result<&'a dyn Distribution, &'a str>,
    policy: &'a Policy,
}

impl<'a> Scene<'a> {
    /// Those whose facts [`Scene::rollouts`] needs.
    pub fn hosts(&self) -> BTreeSet<String> {
        let crews = self.crews();
        let due = crews.iter().filter(|crew| !crew.pool.paused).flat_map(|crew| self.due(crew));
        let due = due.map(|(node, _)| node).filter(|node| is_healthy(node));
        let in_progress = self.snapshot.nodes.values().map(|node| &**node).filter(|it| self.bound_for(it).is_some());
        due.chain(in_progress).map(|node| node.name.clone()).collect()
    }

    /// `None` if a shift would have nothing to do for the pools. Otherwise what its outcome depends on.
    pub fn occasion(&self) -> Option<String> {
        let is_final = |kind| !matches!(kind, FailureKind::Staging | FailureKind::Backup | FailureKind::WouldNotDrain);
        let crews = self.crews();
        let open = crews.iter().filter(|crew| !crew.pool.paused && !self.failures(crew).any(|it| is_final(it.kind)));
        let open = open.filter_map(|crew| {
            let mut due = self.due(crew);
            due.retain(|(node, _)| is_healthy(node));
            let repairs = due.iter().filter(|(_, work)| work.repairs || work.from.is_none()).count();
            let spec = (&crew.entry.target, crew.pool.generation);
            (!due.is_empty()).then(|| format!("{spec:?} {} {repairs} {}", due.len(), self.failures(crew).count()))
        });
        let (open, is_untidy) =
            (Vec::from_iter(open), crate::sort_out(*self, jiff::Timestamp::UNIX_EPOCH) != *self.ledger);
        let out = Vec::from_iter(self.snapshot.nodes.values().filter(|node| !is_healthy(node)).map(|node| &node.name));
        (is_untidy || !open.is_empty()).then(|| format!("{is_untidy} {open:?} {out:?} {:?}", self.board.doubt))
    }

    /// One for each pool that has work, and one for each node that is on its way to an earlier target, or back.
    pub fn rollouts(&self, distribution: Result<&dyn Distribution, &str>, policy: &Policy) -> Vec<Rollout> {
        let (planner, crews) = (Planner { scene: *self, distribution, policy }, self.crews());
        let turns = Vec::from_iter(crews.iter().filter_map(|crew| {
            let first = crew.nodes.iter().find_map(|node| self.needs(crew, node))?;
            Some(Turn { crew, due: self.due(crew), first })
        }));
        let mut rollouts: Vec<Rollout> = Vec::new();
        for turn in &turns {
            let rollout = planner.of_pool(turn, &turns, &rollouts);
            rollouts.push(rollout);
        }
        for (host, slot) in &self.ledger.slots {
            let Some(target) = planner.of_slot(host, &slot.rollout, &crews) else { continue };
            match rollouts.iter_mut().find(|rollout| rollout.name == slot.rollout) {
                Some(rollout) => rollout.targets.push(target),
                None => rollouts.push(rollout(slot.rollout.clone(), vec![target], 1, Terms::default())),
            }
        }
        rollouts
    }
}

impl Planner<'_> {
    fn of_pool(&self, turn: &Turn<'_, '_>, all: &[Turn<'_, '_>], earlier: &[Rollout]) -> Rollout {
        let (Turn { crew, due, first }, ledger) = (turn, self.scene.ledger);
        let (name, is_untried) = (names::rollout(&first.to.name), self.scene.is_untried(crew));
        let (mut targets, mut unplanned) = (Vec::new(), None);
        for (node, work) in due.iter().filter(|(node, _)| !crew.pool.paused && is_healthy(node)) {
            let known =
                work.from.ok_or_else(|| "its last config is gone, and it has yet to say what it has".to_owned());
            match known.and_then(|_| self.target(node, work, is_untried)) {
                Ok(target) => targets.push(target),
                Err(reason) => {
                    unplanned = unplanned.or(Some(format!("it cannot be rehearsed on {}: {reason}", node.name)))
                }
            }
        }

        let is_own = |node: &Node| ledger.slots.get(&node.name).is_some_and(|slot| slot.rollout == name);
        let out =
            crew.nodes.iter().filter(|it| !is_own(it) && (!is_healthy(it) || ledger.slots.contains_key(&it.name)));
        let (out, budget) =
            (Vec::from_iter(out.map(|node| &node.name)), crew.pool.max_unavailable.of(crew.nodes.len()));
        let room = budget.saturating_sub(out.len());
        // It may have the very change that this target brings too.
        let forerunner = crew.members().find(|node| self.scene.bound_for(node).is_some() && !is_own(node));
        let closed = match forerunner.filter(|_| is_untried) {
            _ if crew.pool.paused => Some("the pool is paused".to_owned()),
            _ if self.scene.board.doubt.is_some() => self.scene.board.doubt.clone(),
            Some(node) => Some(format!("{} is not through with an earlier config", node.name)),
            _ if room == 0 => Some(format!("{} unavailable, and maxUnavailable is {budget}", some_of(&out))),
            _ if targets.is_empty() && !due.is_empty() && unplanned.is_none() => Some(format!(
                "{} must be Ready and uncordoned",
                some_of(&Vec::from_iter(due.iter().map(|it| &it.0.name)))
            )),
            _ => all.iter().find_map(|other| self.held_by(turn, other, earlier)).or(unplanned),
        };

        let in_progress = crew.nodes.iter().filter(|node| is_own(node)).count();
        let left_out = due.len() - targets.len();
        let done = crew.nodes.len().saturating_sub(due.len() + in_progress);
        // The first goes alone. A pool that has stopped must not widen the others' budget.
        let has_stopped = crew.pool.paused || self.scene.failures(crew).any(Failure::halts);
        let (width, budget) = (if is_untried { 1 } else { room }, if has_stopped { 1 } else { budget });
        let backup = crew.has_control_plane().then(|| BACKUP_LABEL.to_owned());
        Rollout { backup, ..rollout(name, targets, width, Terms { closed, budget, done, left_out }) }
    }

    /// Pools share configs. What has failed in one, or is having its first try there, waits in the others.
    fn held_by(&self, turn: &Turn<'_, '_>, other: &Turn<'_, '_>, earlier: &[Rollout]) -> Option<String> {
        let (own, theirs, pool) = (&turn.first, &other.first, &other.crew.pool.name);
        if *pool == turn.crew.pool.name || !overlap((&own.change, own.to), (&theirs.change, theirs.to)) {
            return None;
        }
        if let Some(host) = self.scene.failures(other.crew).filter(|it| it.halts()).find_map(|it| it.host.as_ref()) {
            return Some(format!("the same change has failed on {host}, in pool {pool}"));
        }
        let name = names::rollout(&theirs.to.name);
        let has_begun = |name: &String| self.scene.ledger.slots.values().any(|slot| slot.rollout == *name);
        let may_begin = |it: &Rollout| {
            let is_set_aside =
                |target: &Target| self.scene.ledger.failures_of(&target.host).any(|it| it.rollout == name);
            it.name == name && it.closed().is_none() && !it.targets.iter().all(is_set_aside)
        };
        let is_first = has_begun(&name) || !has_begun(&names::rollout(&own.to.name)) && earlier.iter().any(may_begin);
        let spares_control_plane = turn.crew.has_control_plane()
            && self.scene.is_untried(turn.crew)
            && !other.crew.has_control_plane()
            && !other.crew.pool.paused;
        ((is_first || spares_control_plane) && self.scene.is_untried(other.crew))
            .then(|| format!("the same change has its first try in pool {pool}"))
    }

    fn of_slot(&self, host: &str, rollout: &str, crews: &[Crew<'_>]) -> Option<Target> {
        let (node, rendered) = (self.scene.snapshot.nodes.get(host)?, names::rendered_of(rollout)?);
        if names::goes_back(rollout) {
            return self.way_back(node, rendered);
        }
        let crew = crews.iter().find(|crew| crew.members().any(|member| member.name == host));
        let work = self.scene.work(node, self.scene.board.rendered(rendered)?, crew.map(|crew| crew.pool));
        self.target(node, &work, crew.is_none_or(|crew| self.scene.is_untried(crew))).ok()
    }

    fn target(&self, node: &Node, work: &Work<'_>, is_first_try: bool) -> Result<Target, String> {
        let (Work { to, from, change, repairs }, proof) = (work, self.proof(node)?);
        let mut ops = vec![Op::Configure { to: to.configuration.clone(), from: *from, repairs: *repairs }];
        let within_seconds = self.policy.deadlines.proof.as_secs().unsigned_abs();
        ops.extend(change.reboots.then_some(Op::Reboot { unit: proof.unit, within_seconds }));
        ops.extend(change.refreshes.iter().map(|what| Op::Refresh { what: what.clone() }));
        let lingers = !change.reboots && (is_first_try || node.is_control_plane());
        ops.extend(lingers.then_some(Op::Linger { seconds: LINGER_SECONDS }));
        ops.extend(proof.ops);
        let drains = change.drains && has_room_elsewhere(node, self.scene.snapshot);
        let disruption = if drains { Disruption::Drain } else { Disruption::Restart };
        Ok(Target { host: node.name.clone(), disruption, step: Step { id: names::step(node, &to.name), ops } })
    }

    /// The host has kept all that this needs.
    fn way_back(&self, node: &Node, rendered: &str) -> Option<Target> {
        let step = names::step(node, rendered);
        let id = names::step_back(&step, self.scene.snapshot.host(&node.name)?.journal.steps.get(&step)?.attempt);
        let ops = [Op::Undo { step, restarts: true }].into_iter().chain(self.proof(node).ok()?.ops).collect();
        Some(Target { host: node.name.clone(), disruption: Disruption::Restart, step: Step { id, ops } })
    }

    fn proof(&self, node: &Node) -> Result<refit_distro::NodeProof, String> {
        let distribution = self.distribution?;
        distribution.node_proof(
            node,
            self.scene.snapshot.facts_of(&node.name)?,
            self.policy.deadlines.proof.unsigned_abs(),
        )
    }
}

fn rollout(name: String, targets: Vec<Target>, width: usize, terms: Terms) -> Rollout {
    Rollout {
        name,
        after: Vec::new(),
        targets,
        strict_order: false,
        max_unavailable: Unavailable::Count(width.try_into().unwrap_or(u32::MAX)),
        backup: None,
        proof: Proof::default(),
        jobs: None,
        terms: Some(Terms { budget: terms.budget.max(1), ..terms }),
    }
}
