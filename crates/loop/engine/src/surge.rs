//! Keeps the sets of machines in view, and gives spares back where no goal does.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use refit_model::{
    Snapshot,
    control::Control,
    ledger::{FailureKind, Ledger},
    policy::Policy,
    progress::Progress,
    surge::MachineSet,
};
use refit_plan::{Action, Decision, Hooked, Memory, Situation, Standing, surge};

use crate::{
    Event, Outcome, act,
    lease::with_lease,
    ledger::LedgerHold,
    setback::{Patience, Setback, insist},
    time::TICK,
    world::{Clock, Cluster, Parts, ReadError, Stored},
};

/// While a node is in progress, little depends on them.
const READ_EVERY: SignedDuration = SignedDuration::from_secs(10);

pub(crate) struct Lookout {
    surge: u32,
    /// `None` until they have been read.
    sets: Option<Arc<Vec<MachineSet>>>,
    /// When they were, and beside how many nodes. `None` if they may have changed since.
    read: Option<(Timestamp, usize)>,
}

impl Lookout {
    pub fn new(surge: u32) -> Self {
        Self { surge, sets: None, read: None }
    }

    /// Without `--surge` it still looks once, since a ledger that was restored or deleted knows of no spares.
    pub async fn set_spares_apart(
        &mut self,
        world: &impl Parts,
        snapshot: &mut Snapshot,
        ledger: &Ledger,
    ) -> Result<(), ReadError> {
        let (now, nodes) = (world.clock().now(), snapshot.nodes.len());
        let has_surge = self.sets.iter().flat_map(|sets| &**sets).any(|set| set.surge.is_some());
        let matters = self.surge > 0 || has_surge || !ledger.borrowed.is_empty();
        let is_recent = |(time, seen): (Timestamp, _)| seen == nodes && now.duration_since(time).abs() < READ_EVERY;
        let is_due = ledger.slots.is_empty() || !self.read.is_some_and(is_recent);
        let mut unread = None;
        if self.sets.is_none() || matters && is_due {
            self.read = None;
            match world.cluster().machine_sets(snapshot, &ledger.borrowed.sets).await {
                Ok(sets) => (self.sets, self.read) = (Some(sets.into()), Some((now, nodes))),
                Err(_) if !matters => self.sets = Some(Arc::default()),
                // Nothing can be planned yet. Putting nodes back takes no plan.
                Err(error) if self.sets.is_none() && ledger.control != Control::Abort => return Err(error),
                Err(error) => unread = Some(format!("the machines cannot be read: {error}")),
            }
        }
        snapshot.set_spares_apart(self.sets.clone().unwrap_or_default(), self.surge);
        snapshot.spares.unread = unread;
        Ok(())
    }

    pub fn note(&mut self, actions: &[Action]) {
        self.read.take_if(|_| actions.iter().any(|action| matches!(action, Action::Machines(_))));
    }
}

pub(crate) fn warn_of_spares(ledger: &Ledger, report: &dyn Fn(Event)) {
    for set in &ledger.borrowed.sets {
        report(Event::Warning(format!("{set} keeps its spare machines until the upgrade is finished or aborted")));
    }
}

/// For a cluster with no upgrade under way. `None` if it has no spares.
pub async fn give_back_spares(
    world: impl Parts,
    holder: &str,
    policy: &Policy,
    report: &dyn Fn(Event),
) -> Option<Outcome> {
    let (cluster, clock) = (world.cluster(), world.clock());
    let has_spares = async || {
        let ledger = Stored::<Ledger>::load(cluster).await?.map(|it| it.value).unwrap_or_default();
        let mut snapshot = cluster.observe(&[]).await?;
        Lookout::new(0).set_spares_apart(&world, &mut snapshot, &ledger).await?;
        Ok(!ledger.borrowed.is_empty() || snapshot.spares.sets.iter().any(|set| set.surge.is_some()))
    };
    match insist(clock, policy.deadlines.api, report, has_spares).await {
        Ok(has_spares) => has_spares.then_some(())?,
        Err(outcome) => return Some(outcome),
    }
    let ledger = LedgerHold::new(holder, clock.now());
    let mut errand = Errand { ledger, lookout: Lookout::new(0), memory: Memory::default(), focus: Vec::new(), policy };
    errand.memory.restart_deadlines(clock.now());
    Some(with_lease(cluster, clock, holder, report, errand.run(&world, report)).await.unwrap_or(Outcome::Displaced))
}

struct Errand<'a> {
    ledger: LedgerHold,
    lookout: Lookout,
    memory: Memory,
    focus: Vec<String>,
    policy: &'a Policy,
}

impl Errand<'_> {
    async fn run(&mut self, world: &impl Parts, report: &dyn Fn(Event)) -> Outcome {
        let (clock, deadline, mut patience) = (world.clock(), self.policy.deadlines.api, Patience::default());
        let take_up = async || {
            self.ledger.sync(world.cluster()).await?;
            let forget = |ledger: &mut Ledger| ledger.failures.retain(|it| it.kind != FailureKind::SparesLeft);
            self.ledger.amend(world.cluster(), forget).await
        };
        if let Err(outcome) = insist(clock, deadline, report, take_up).await {
            return outcome;
        }
        loop {
            match self.turn(world, report).await {
                Ok(()) => patience.recover(report),
                Err(setback) => {
                    if let Some(outcome) = patience.bear(setback, deadline, clock, report) {
                        return outcome;
                    }
                }
            }
            clock.sleep(TICK).await;
        }
    }

    async fn turn(&mut self, world: &impl Parts, report: &dyn Fn(Event)) -> Result<(), Setback> {
        self.ledger.sync(world.cluster()).await?;
        let (before, mut snapshot) = (self.ledger.get().clone(), world.cluster().observe(&self.focus).await?);
        self.lookout.set_spares_apart(world, &mut snapshot, &before).await?;
        let (hooked, now) = (Hooked::default(), world.clock().now());
        let (focus, policy) = (&self.focus, self.policy);
        let at = Situation { snapshot: &snapshot, focus, rollouts: &[], ledger: &before, policy, hooked, now };
        let ledger = Ledger { progress: Progress::default(), ..before.clone() };
        let mut decision = Decision { ledger, actions: Vec::new(), standing: Standing::Finished, focus: Vec::new() };
        surge::amend(&at, true, &mut decision, &mut self.memory);

        let Decision { ledger, actions, standing, focus } = decision;
        self.ledger.commit(world.cluster(), ledger).await?;
        self.focus = focus;
        self.lookout.note(&actions);
        let Ledger { progress, failures, .. } = self.ledger.get();
        if *progress != before.progress {
            report(Event::Progress(progress.clone()));
        }
        act::perform(world, actions, (&[], None), None, &mut self.memory).await;
        match standing {
            Standing::Working => Ok(()),
            Standing::Halted => {
                let own = failures.iter().filter(|failure| failure.kind == FailureKind::SparesLeft);
                Err(Setback::Final(Outcome::Halted(own.cloned().collect())))
            }
            Standing::Finished | Standing::Aborted => Err(Setback::Final(Outcome::Completed)),
        }
    }
}
