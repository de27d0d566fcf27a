//! The loop of the engine that holds the Lease.

use std::collections::VecDeque;

use jiff::Timestamp;
use refit_model::{
    Snapshot,
    backup::Record,
    control::Control,
    goal::{Goal, HistoryState},
    jobs::PLANS,
    ledger::{FailureKind, Ledger, Phase},
    node::WAITING_TAINT,
    progress::Progress,
    text::some_of,
};
use refit_plan::{Action, Decision, Hooked, Memory, Situation, Source, Standing, Upgrade, decide, surge};

use crate::{
    Event, Observer, Outcome, Setup, act,
    event::changes,
    goal,
    jobs::{self, Finished, Job, Jobs},
    ledger::{LedgerHold, add_once},
    plan::Plan,
    read_journals, record,
    setback::{Patience, Setback, insist},
    surge::{Lookout, warn_of_spares},
    time::{HOLDS_EVERY, TICK, Vigil},
    world::{Clock, Cluster, Parts, Store},
};

enum Next {
    AtOnce,
    AfterTick,
}

/// Finds out what kind of cluster it is, takes up the goal, and works until there is an outcome.
pub(crate) async fn serve(world: impl Parts, setup: &Setup, report: &dyn Fn(Event)) -> Outcome {
    let (clock, deadline) = (world.clock(), setup.policy.deadlines.api);
    let detect = async || {
        let snapshot = world.cluster().observe(&[]).await?;
        refit_distro::detect(&snapshot).map_err(|error| Setback::Refused(error.to_string()))
    };
    let mut tenure = match insist(clock, deadline, report, detect).await {
        Ok(distribution) => Tenure::new(world, setup, report, Observer::new(distribution)),
        Err(outcome) => return outcome,
    };
    match insist(clock, deadline, report, async || tenure.take_up_goal().await).await {
        Ok(goal) => tenure.work(&goal).await,
        Err(outcome) => outcome,
    }
}

struct Tenure<'a, W> {
    world: W,
    setup: &'a Setup,
    report: &'a dyn Fn(Event),
    ledger: LedgerHold,
    observer: Observer,
    lookout: Lookout,
    plan: Plan,
    memory: Memory,
    focus: Vec<String>,
    vigil: Vigil,
    holds_read: Option<Timestamp>,
    reported: Progress,
    new_jobs: Vec<Job<'a>>,
    /// Kept until the ledger has them.
    finished_jobs: VecDeque<Finished>,
}

impl<'a, W: Parts + 'a> Tenure<'a, W> {
    fn new(world: W, setup: &'a Setup, report: &'a dyn Fn(Event), observer: Observer) -> Self {
        Self {
            world,
            setup,
            report,
            ledger: LedgerHold::new(&setup.holder, world.clock().now()),
            observer,
            lookout: Lookout::new(setup.policy.surge),
            plan: Plan::default(),
            memory: Memory::default(),
            focus: Vec::new(),
            vigil: Vigil::default(),
            holds_read: None,
            reported: Progress::default(),
            new_jobs: Vec::new(),
            finished_jobs: VecDeque::new(),
        }
    }

    /// Returns the goal once it is in the cluster, the record and the ledger.
    async fn take_up_goal(&mut self) -> Result<Goal, Setback> {
        let world = self.world;
        let snapshot = self.observe().await?;
        let Ledger { goal: serves, slots, .. } = self.ledger.get();
        if let Some((host, slot)) =
            slots.first_key_value().filter(|_| serves == PLANS && self.setup.goal.undoes.is_none())
        {
            let reason = format!("{host} is in progress for {}; wait for that, or mend the node", slot.rollout);
            return Err(Setback::Final(Outcome::Stopped(reason)));
        }
        let previous = record::load(&world).await?;
        let version = goal::establish(&world, self.setup).await?;
        if let Some(outcome) = Outcome::of(&version) {
            return Err(Setback::Final(outcome));
        }
        let goal = version.goal;
        self.replan(&goal, &snapshot)?;
        record::begin(&world, previous, &self.setup.cluster, &goal, &snapshot, self.plan.rollouts()).await?;

        let (mut ledger, is_new) = (self.ledger.get().clone().for_goal(&goal.id), self.ledger.get().goal != goal.id);
        if goal.undoes.is_some() && is_new {
            // They are the upgrade's, whose steps have ended.
            let since = world.clock().now();
            ledger
                .slots
                .values_mut()
                .for_each(|slot| (slot.phase, slot.since, slot.evicted) = (Phase::PuttingBack, since, Vec::new()));
        }
        ledger.retry(&self.setup.retry, world.clock().now());
        ledger.failures.retain(|failure| failure.kind != FailureKind::SparesLeft);
        for backup in ledger.backups.iter().filter(|_| !self.vigil.has_gone_back) {
            if world.store().has(&backup.name).await {
                self.memory.backups.insert(backup.name.clone(), backup.info.taken_at);
            }
        }
        self.ledger.commit(world.cluster(), ledger).await?;
        // It may have waited long for a host, and done nothing for the nodes in progress.
        self.memory.restart_deadlines(world.clock().now());
        (self.report)(Event::TookUp { is_new });
        Ok(goal)
    }

    async fn work(mut self, goal: &Goal) -> Outcome {
        let (world, mut jobs, mut patience) = (self.world, Jobs::default(), Patience::default());
        loop {
            self.finished_jobs.extend(jobs.take_finished());
            let turn = jobs.alongside(self.turn(goal)).await;
            self.new_jobs.drain(..).for_each(|job| jobs.start(job));
            match turn {
                Ok(next) => {
                    patience.recover(self.report);
                    if let Next::AtOnce = next {
                        continue;
                    }
                }
                Err(setback) => {
                    let outage = matches!(setback, Setback::Outage(_));
                    let deadline = self.setup.policy.deadlines.api;
                    let (outcome, mut stall) = (patience.bear(setback, deadline, world.clock(), self.report), None);
                    if outage {
                        self.memory.restart_proofs();
                        self.holds_read = None;
                        stall = jobs.alongside(self.report_hosts(goal)).await;
                    }
                    match (outcome, stall) {
                        (Some(Outcome::Stopped(reason)), Some(stall)) => {
                            return Outcome::Stopped(format!("{stall}; and {reason}"));
                        }
                        (Some(outcome), _) => return outcome,
                        (None, _) => {}
                    }
                }
            }
            jobs.alongside(world.clock().sleep(TICK)).await;
        }
    }

    async fn turn(&mut self, goal: &Goal) -> Result<Next, Setback> {
        let world = self.world;
        let snapshot = self.observe().await?;
        // A restore has put another goal in its place.
        if ![&*goal.id, ""].contains(&&*self.ledger.get().goal) {
            return Err(Setback::Final(Outcome::Displaced));
        }
        self.replan(goal, &snapshot)?;
        self.ledger.outrank_hosts(world.cluster(), &snapshot).await?;
        self.absorb_jobs(goal, &snapshot).await?;

        self.keep_vigil()?;
        let (before, now) = (self.ledger.get().clone(), world.clock().now());
        let rollouts =
            if self.setup.spares_workers { self.plan.before_workers(&snapshot, &before) } else { self.plan.rollouts() };
        let is_partial = rollouts.len() < self.plan.rollouts().len();
        let hooks = &self.setup.hooks;
        let at = Situation {
            snapshot: &snapshot,
            focus: &self.focus,
            rollouts,
            ledger: &before,
            policy: &self.setup.policy,
            hooked: Hooked { before: hooks.before.is_some(), after: hooks.after.is_some(), gate: hooks.gate.is_some() },
            now,
        };
        self.memory.spares = surge::shortfall(&at, &self.memory);
        let mut decision = decide(&at, &mut self.memory);
        let is_through = decision.standing == Standing::Finished && self.plan.gap().is_none();
        surge::amend(&at, is_through || decision.standing == Standing::Aborted, &mut decision, &mut self.memory);
        let Decision { ledger, actions, standing, focus } = decision;
        self.lookout.note(&actions);
        self.ledger.commit(world.cluster(), ledger).await?;
        self.focus = focus;
        self.report_changes(&before);

        if standing != Standing::Working {
            warn_of_taints(&snapshot, self.report);
        }
        match standing {
            Standing::Working => {
                let acted = self.act(actions, &snapshot).await;
                Ok(if acted || before.slots != self.ledger.get().slots { Next::AtOnce } else { Next::AfterTick })
            }
            Standing::Halted => {
                warn_of_spares(self.ledger.get(), self.report);
                Err(Setback::Final(Outcome::Halted(self.ledger.get().failures.clone())))
            }
            Standing::Finished if let Some(gap) = self.plan.gap() => Err(Setback::Outage(gap.to_string())),
            Standing::Finished if is_partial => Err(Setback::Final(Outcome::Halfway)),
            Standing::Finished | Standing::Aborted => {
                let (state, outcome) = match standing {
                    Standing::Finished => (HistoryState::Completed, Outcome::Completed),
                    _ => (HistoryState::Partial, Outcome::Aborted),
                };
                goal::end(&world, goal, state, &snapshot, self.ledger.get(), self.report).await?;
                Err(Setback::Final(outcome))
            }
        }
    }

    async fn observe(&mut self) -> Result<Snapshot, Setback> {
        // Hosts are probed only after this, so that no engine before can add to what their journals showed.
        self.ledger.sync(self.world.cluster()).await?;
        self.ledger.get().slots.keys().for_each(|host| add_once(&mut self.focus, host));
        let mut snapshot = self.world.cluster().observe(&self.focus).await?;
        self.lookout.set_spares_apart(&self.world, &mut snapshot, self.ledger.get()).await?;
        let now = self.world.clock().now();
        if self.holds_read.is_none_or(|read| now.duration_since(read).abs() >= HOLDS_EVERY) {
            self.observer.read_holds(&self.world, &snapshot).await;
            self.holds_read = Some(now);
        }
        self.observer.complete(&self.world, &mut snapshot).await;
        snapshot.skipped.clone_from(&self.ledger.get().skipped);
        if self.ledger.get().control == Control::Abort {
            // They will not be upgraded now, and must not keep the others from being planned for.
            snapshot
                .skipped
                .extend(snapshot.hosts.iter().filter(|(_, facts)| facts.is_err()).map(|(host, _)| host.clone()));
        }

        self.keep_vigil().map(|()| snapshot)
    }

    fn keep_vigil(&mut self) -> Result<(), Setback> {
        self.vigil.has_held(self.world.clock(), &mut self.memory).then_some(()).ok_or(Setback::Raced)
    }

    /// A plan that cannot be brought up to date stays in use, so that the nodes in progress are not left alone.
    fn replan(&mut self, goal: &Goal, snapshot: &Snapshot) -> Result<(), Setback> {
        let upgrade = Upgrade { distribution: self.observer.distribution(), goal };
        let sources = std::iter::once(&upgrade as &dyn Source).chain(self.setup.sources.iter().map(AsRef::as_ref));
        let was_whole = self.plan.gap().is_none();
        self.plan.update(sources, snapshot, &self.setup.policy);
        // Putting nodes back takes no plan.
        let is_aborting = self.ledger.get().control == Control::Abort && self.ledger.get().goal == goal.id;
        match self.plan.gap() {
            Some(gap) if self.plan.rollouts().is_empty() && !is_aborting => {
                return Err(Setback::Outage(gap.to_string()));
            }
            Some(gap) if was_whole => (self.report)(Event::Warning(format!("{gap}; mend that, or `refit skip` it"))),
            _ => {}
        }
        Ok(())
    }

    async fn absorb_jobs(&mut self, goal: &Goal, snapshot: &Snapshot) -> Result<(), Setback> {
        let world = self.world;
        while let Some(finished) = self.finished_jobs.front() {
            match finished {
                Finished::Staged { host, steps } => {
                    self.memory.note_staged(host, steps);
                    (self.report)(Event::Staged { host: host.clone() });
                }
                Finished::BackedUp(backup) => {
                    let pin = |record: &mut Record| {
                        add_once(&mut record.pinned, &backup.name);
                        if record::is_before_the_change(goal, snapshot) {
                            record.way_back = Some(backup.name.clone());
                        }
                    };
                    record::amend(&world, goal, pin).await?;
                    // From its end, or one that takes long would be too old at once, and be taken again for ever.
                    self.memory.backups.insert(backup.name.clone(), world.clock().now());
                    self.ledger.amend(world.cluster(), |ledger| add_once(&mut ledger.backups, backup)).await?;
                    (self.report)(Event::BackedUp(backup.clone()));
                }
                Finished::Hooked(call, result) => {
                    self.memory.hooks.insert(call.host.clone(), (call.slot.clone(), result.clone()));
                }
                Finished::Failed(failure) => {
                    self.ledger.amend(world.cluster(), |ledger| add_once(&mut ledger.failures, failure)).await?;
                    (self.report)(Event::Failed(failure.clone()));
                }
            }
            self.finished_jobs.pop_front();
        }
        Ok(())
    }

    async fn act(&mut self, actions: Vec<Action>, snapshot: &Snapshot) -> bool {
        let (world, deadlines, mut quick) = (self.world, self.setup.policy.deadlines, Vec::new());
        for action in actions {
            match action {
                Action::Stage { host, rollout, steps } => {
                    self.new_jobs.push(jobs::stage(world, deadlines, host, rollout, steps))
                }
                Action::Backup { label, rollout } => {
                    self.new_jobs.push(jobs::backup(
                        world,
                        deadlines,
                        self.observer.distribution(),
                        snapshot.clone(),
                        label,
                        rollout,
                    ));
                }
                Action::RunHook(call) => {
                    let hooks = &self.setup.hooks;
                    let hook = if call.slot.phase == Phase::Preparing { &hooks.before } else { &hooks.after };
                    self.new_jobs.extend(hook.as_ref().map(|hook| jobs::hook(world, deadlines, hook, call)));
                }
                action => quick.push(action),
            }
        }
        let gates = (&self.setup.policy.gates[..], self.setup.hooks.gate.as_ref());
        act::perform(&world, quick, gates, Some(&mut self.observer), &mut self.memory).await
    }

    fn report_changes(&mut self, before: &Ledger) {
        let ledger = self.ledger.get();
        changes(before, ledger).for_each(self.report);
        if self.reported != ledger.progress {
            self.reported.clone_from(&ledger.progress);
            (self.report)(Event::Progress(ledger.progress.clone()));
        }
    }

    /// With the API away, the hosts' journals still tell what is going on. Returns why a step has stalled, if one has.
    async fn report_hosts(&self, goal: &Goal) -> Option<String> {
        let applying = self.ledger.get().slots.iter().filter(|(_, slot)| slot.phase == Phase::Applying);
        let journals = read_journals(self.world.hosts(), applying.map(|(host, _)| host)).await;
        let mut stall = None;
        for event in journals.iter().filter_map(|(host, journal)| Event::of_journal(host, journal.as_ref().ok()?, goal))
        {
            if let Event::HostStalled { host, error } = &event {
                stall = Some(format!("the step on {host} has stalled: {error}"));
            }
            (self.report)(event);
        }
        stall
    }
}

fn warn_of_taints(snapshot: &Snapshot, report: &dyn Fn(Event)) {
    let shunned = Vec::from_iter(snapshot.nodes.values().filter(|node| node.is_shunned).map(|node| &node.name));
    if !shunned.is_empty() {
        let remedy = format!("kubectl taint nodes --all {WAITING_TAINT}-");
        report(Event::Warning(format!("a taint could not be removed from {}; run `{remedy}`", some_of(&shunned))));
    }
}
