//! The loop for Plans and pools. It has no goal: it works while anything moves, and is begun again later.

use std::collections::{BTreeSet, VecDeque};

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use refit_model::{
    Snapshot,
    goal::ClusterVersion,
    jobs::{PLANS, Removal},
    ledger::{Failure, FailureKind, Ledger},
    pod::Pod,
    policy::Policy,
    progress::Wait,
    rollout::Rollout,
};
use refit_plan::{Action, Decision, Hooked, JobOrder, Memory, Situation, decide};

use crate::{
    Event, Observer, Outcome, PARALLEL_HOSTS, Sentinel, act,
    event::changes,
    jobs::{self, Finished, Job, Jobs},
    ledger::{LedgerHold, add_once},
    setback::{Patience, Setback},
    time::{HOLDS_EVERY, TICK, Vigil},
    world::{Clock, Cluster, Parts, ReadError, Refusal, Store, Stored, Write},
};

/// A node that has just come back may keep the next one waiting for a moment.
const LINGER: SignedDuration = SignedDuration::from_secs(10);
const REMEMBERED_BACKUPS: usize = 8;

/// Where a shift's rollouts come from, and where its Jobs go.
pub trait ShiftSource {
    /// The hosts that it has steps for. The snapshot then has their facts, beside the control plane's.
    fn hosts(&self, snapshot: &Snapshot, ledger: &Ledger) -> BTreeSet<String>;

    /// Asked before each decision. It may give slots to Jobs that others have started, and forget failures.
    ///
    /// `unseen` says why the snapshot has nothing of the control plane's hosts, though it should.
    async fn rollouts(
        &mut self,
        snapshot: &Snapshot,
        unseen: Option<&str>,
        ledger: &mut Ledger,
    ) -> Result<Vec<Rollout>, ReadError>;

    fn gate(&self) -> Option<&Sentinel>;

    async fn carry_out(&self, order: &JobOrder) -> Write;

    async fn remove(&self, pod: &Pod, removal: Removal) -> Write;

    /// Told after each decision. Returns whether it is making a node ready.
    async fn publish(&mut self, snapshot: &Snapshot, ledger: &Ledger) -> bool;
}

/// For the holder of the Lease. [`Outcome::Completed`] says only that nothing can be done for now.
pub async fn work_a_shift(
    world: impl Parts,
    holder: &str,
    policy: &Policy,
    source: &mut impl ShiftSource,
    report: &dyn Fn(Event),
) -> Outcome {
    let now = world.clock().now();
    let mut policy = policy.clone();
    // Its source says what a rollout waits for, for as long as it takes.
    (policy.deadlines.start, policy.deadlines.gate) = (SignedDuration::MAX, SignedDuration::MAX);
    let mut shift = Shift {
        world,
        policy: &policy,
        report,
        ledger: LedgerHold::new(holder, now),
        observer: None,
        memory: Memory::default(),
        focus: Vec::new(),
        has_begun: false,
        vigil: Vigil::default(),
        holds_read: now,
        last_motion: None,
        staged_again: BTreeSet::new(),
        new_jobs: Vec::new(),
        finished_jobs: VecDeque::new(),
    };
    let (mut jobs, mut patience) = (Jobs::default(), Patience::default());
    loop {
        shift.finished_jobs.extend(jobs.take_finished());
        let has_jobs = !jobs.is_empty();
        let turn = jobs.alongside(shift.turn(source, has_jobs)).await;
        shift.new_jobs.drain(..).for_each(|job| jobs.start(job));
        match turn {
            Ok(at_once) => {
                patience.recover(report);
                if at_once {
                    continue;
                }
            }
            Err(setback) => {
                shift.memory.restart_proofs();
                if let Some(outcome) = patience.bear(setback, policy.deadlines.api, world.clock(), report) {
                    return outcome;
                }
            }
        }
        jobs.alongside(world.clock().sleep(TICK)).await;
    }
}

struct Shift<'a, W> {
    world: W,
    policy: &'a Policy,
    report: &'a dyn Fn(Event),
    ledger: LedgerHold,
    /// `None` on a distribution that refit does not know.
    observer: Option<Observer>,
    memory: Memory,
    focus: Vec<String>,
    has_begun: bool,
    vigil: Vigil,
    holds_read: Timestamp,
    last_motion: Option<Timestamp>,
    /// The hosts whose staging has had its one try of this shift.
    staged_again: BTreeSet<String>,
    new_jobs: Vec<Job<'a>>,
    /// Kept until the ledger has them.
    finished_jobs: VecDeque<Finished>,
}

impl<'a, W: Parts + 'a> Shift<'a, W> {
    /// Returns whether the next can build on it at once.
    async fn turn(&mut self, source: &mut impl ShiftSource, has_jobs: bool) -> Result<bool, Setback> {
        let world = self.world;
        if !self.has_begun {
            self.begin().await?;
        }
        let (snapshot, unseen) = self.observe(source).await?;
        self.ledger.outrank_hosts(world.cluster(), &snapshot).await?;
        self.absorb_jobs().await?;
        let mut amended = self.ledger.get().clone();
        let rollouts = source.rollouts(&snapshot, unseen.as_deref(), &mut amended).await?;
        self.ledger.commit(world.cluster(), amended).await?;

        let (before, now) = (self.ledger.get().clone(), world.clock().now());
        if !self.vigil.has_held(world.clock(), &mut self.memory) {
            return Ok(true);
        }
        let (focus, policy, hooked) =
            (&self.focus, self.policy, Hooked { gate: source.gate().is_some(), ..Hooked::default() });
        let at = Situation { snapshot: &snapshot, focus, rollouts: &rollouts, ledger: &before, policy, hooked, now };
        let Decision { ledger, mut actions, focus, .. } = decide(&at, &mut self.memory);
        actions.extend(self.stage_again(&rollouts));
        self.ledger.commit(world.cluster(), ledger).await?;
        self.focus = focus;
        changes(&before, self.ledger.get()).for_each(self.report);
        (self.report)(Event::Progress(self.ledger.get().progress.clone()));

        let is_preparing = source.publish(&snapshot, self.ledger.get()).await;
        let awaits_repair = |wait: &Option<Wait>| matches!(wait, Some(Wait::Repair { .. } | Wait::Halted));
        let has_moved = before.slots != self.ledger.get().slots;
        let is_working = self.ledger.get().progress.nodes.iter().any(|node| !awaits_repair(&node.waiting));
        // A gate may stay closed for days, and the shift keeps upgrades and audits waiting.
        let is_gated = self
            .ledger
            .get()
            .progress
            .rollouts
            .iter()
            .any(|it| matches!(it.waiting, Some(Wait::Gate { problem: Some(_) })));
        let acts = actions.iter().any(|action| !is_gated || *action != Action::CheckGates);
        if is_preparing || has_jobs || has_moved || is_working || acts {
            self.last_motion = Some(now);
        }
        let is_all_done = self.ledger.get().slots.is_empty()
            && self.ledger.get().progress.rollouts.iter().all(|rollout| rollout.done == rollout.total);
        if is_all_done && actions.is_empty()
            || self.last_motion.is_none_or(|last| now.duration_since(last).abs() > LINGER)
        {
            return Err(Setback::Final(Outcome::Completed));
        }
        Ok(self.act(actions, &snapshot, source).await || has_moved)
    }

    async fn begin(&mut self) -> Result<(), Setback> {
        let cluster = self.world.cluster();
        if let Some(version) = Stored::<ClusterVersion>::load(cluster).await?.filter(|it| !it.value.is_over()) {
            let reason = format!("the upgrade to {} is under way", version.value.goal.target());
            return Err(Setback::Final(Outcome::Stopped(reason)));
        }
        self.observer = refit_distro::detect(&cluster.observe(&[]).await?).ok().map(Observer::new);
        self.ledger.sync(cluster).await?;
        let mut ledger = self.ledger.get().clone().for_goal(PLANS);
        // A failed backup has changed nothing, so each shift tries again.
        ledger.failures.retain(|failure| failure.kind != FailureKind::Backup);
        ledger.backups.drain(..ledger.backups.len().saturating_sub(REMEMBERED_BACKUPS));
        let now = self.world.clock().now();
        for backup in
            ledger.backups.iter().filter(|it| now.duration_since(it.info.taken_at) < self.policy.backup_max_age)
        {
            if self.world.store().has(&backup.name).await {
                self.memory.backups.insert(backup.name.clone(), backup.info.taken_at);
            }
        }
        self.ledger.commit(cluster, ledger).await?;
        self.has_begun = true;
        Ok(())
    }

    /// A failure to stage has changed nothing, so each shift tries again. It stands until that has worked.
    fn stage_again(&self, rollouts: &[Rollout]) -> impl Iterator<Item = Action> {
        let failures = self.ledger.get().failures.iter().filter(|failure| failure.kind == FailureKind::Staging);
        failures.filter_map(|Failure { rollout, host, .. }| {
            let host = host.clone().filter(|host| !self.staged_again.contains(host))?;
            let step = rollouts.iter().find(|it| it.name == *rollout)?.target(&host)?.step.clone();
            Some(Action::Stage { host, rollout: rollout.clone(), steps: vec![step] })
        })
    }

    /// Of the hosts, only the control plane's and the source's are asked.
    async fn observe(&mut self, source: &impl ShiftSource) -> Result<(Snapshot, Option<String>), Setback> {
        self.ledger.sync(self.world.cluster()).await?;
        if self.ledger.get().goal != PLANS {
            return Err(Setback::Final(Outcome::Displaced));
        }
        self.ledger.get().slots.keys().for_each(|host| add_once(&mut self.focus, host));
        let snapshot = self.world.cluster().observe(&self.focus).await?;
        let Some(observer) = &mut self.observer else { return Ok((snapshot, None)) };

        let (mut asked, now) = (snapshot.clone(), self.world.clock().now());
        let wanted = source.hosts(&snapshot, self.ledger.get());
        asked.nodes.retain(|name, node| node.is_control_plane() || wanted.contains(name));
        if now.duration_since(self.holds_read).abs() >= HOLDS_EVERY {
            observer.read_holds(&self.world, &asked).await;
            self.holds_read = now;
        }
        observer.complete(&self.world, &mut asked).await;
        if asked.control_plane().any(|node| asked.host(&node.name).is_some()) {
            return Ok((Snapshot { nodes: snapshot.nodes, ..asked }, None));
        }
        let error = asked.hosts.iter().find_map(|(host, facts)| Some(format!("{host}: {}", facts.as_ref().err()?)));
        Ok((snapshot, error))
    }

    async fn absorb_jobs(&mut self) -> Result<(), Setback> {
        let cluster = self.world.cluster();
        let forget_staging = |ledger: &mut Ledger, host: &String| {
            ledger.failures.retain(|it| it.kind != FailureKind::Staging || it.host.as_ref() != Some(host))
        };
        while let Some(finished) = self.finished_jobs.front() {
            match finished {
                Finished::Staged { host, steps } => {
                    self.ledger.amend(cluster, |ledger| forget_staging(ledger, host)).await?;
                    self.memory.note_staged(host, steps);
                    (self.report)(Event::Staged { host: host.clone() });
                }
                Finished::BackedUp(backup) => {
                    self.memory.backups.insert(backup.name.clone(), self.world.clock().now());
                    self.ledger.amend(cluster, |ledger| add_once(&mut ledger.backups, backup)).await?;
                    (self.report)(Event::BackedUp(backup.clone()));
                    if let Err(error) = self.world.store().prune().await {
                        (self.report)(Event::Warning(format!("old backups were not pruned: {error}")));
                    }
                }
                Finished::Failed(failure) => {
                    if !self.ledger.get().failures.contains(failure) {
                        let replace = |ledger: &mut Ledger| {
                            failure.host.iter().for_each(|host| forget_staging(ledger, host));
                            ledger.failures.push(failure.clone());
                        };
                        self.ledger.amend(cluster, replace).await?;
                        (self.report)(Event::Failed(failure.clone()));
                    }
                    self.staged_again.extend(failure.host.clone());
                }
                Finished::Hooked(..) => {}
            }
            self.finished_jobs.pop_front();
        }
        Ok(())
    }

    async fn act(&mut self, actions: Vec<Action>, snapshot: &Snapshot, source: &impl ShiftSource) -> bool {
        let (world, mut quick, mut orders, mut changed) = (self.world, Vec::new(), Vec::new(), false);
        for action in actions {
            match (action, &self.observer) {
                (Action::Backup { label, rollout }, Some(observer)) => {
                    let (deadlines, distribution) = (self.policy.deadlines, observer.distribution());
                    self.new_jobs.push(jobs::backup(world, deadlines, distribution, snapshot.clone(), label, rollout));
                }
                (Action::Stage { host, rollout, steps }, _) => {
                    self.new_jobs.push(jobs::stage(world, self.policy.deadlines, host, rollout, steps))
                }
                (Action::Job(order), _) => orders.push(order),
                (Action::Remove { pod, removal }, _) => {
                    let write = source.remove(&pod, removal).await;
                    act::note_eviction(&mut self.memory, pod.uid, write, world.clock().now());
                }
                (action, _) => quick.push(action),
            }
        }
        let writes = stream::iter(orders).map(async |order| (source.carry_out(&order).await, order.node.name));
        for (write, node) in writes.buffer_unordered(PARALLEL_HOSTS).collect::<Vec<_>>().await {
            match write {
                Write::Done(()) => {
                    self.memory.errors.remove(&node);
                    changed = true;
                }
                Write::Refused(Refusal::Denied(reason)) => self.memory.errors.extend([(node, reason)]),
                Write::Refused(_) | Write::Unknown(_) => {}
            }
        }
        act::perform(&world, quick, (&self.policy.gates, source.gate()), self.observer.as_mut(), &mut self.memory).await
            || changed
    }
}
