//! An engine from start to end: follow whoever holds the Lease, then work until there is an outcome.

use futures::future::LocalBoxFuture;
use refit_model::{
    backup::ClusterIdentity,
    goal::{ClusterVersion, Goal},
    ledger::{Failure, Ledger},
    policy::Policy,
    progress::Progress,
};
use refit_plan::{HookCall, Source};

use crate::{
    Event, Outcome,
    lease::{self, Bid, Candidate},
    setback::{Patience, Setback},
    tenure,
    time::TICK,
    world::{Clock, Parts, Stored},
};

pub struct Setup {
    /// Names this engine in the Lease. One that finds its own name there takes over at once, so two that can be alive
    /// at the same time must never share a name.
    pub holder: String,
    pub cluster: ClusterIdentity,
    /// Its checks have passed or been waived.
    pub goal: Goal,
    /// The id of the goal that the cluster had when this one was planned.
    pub follows: Option<String>,
    pub policy: Policy,
    /// The failures that a person has seen, and wants tried again.
    pub retry: Vec<Failure>,
    /// Work beside the goal's, under the same budget.
    pub sources: Vec<Box<dyn Source>>,
    pub hooks: Hooks,
    /// Start no worker, and leave the goal unfinished for a later run.
    pub spares_workers: bool,
}

impl Setup {
    /// For a goal that the cluster has already, and that needs no checks to go on or to be wound down.
    pub fn resuming(holder: String, cluster: ClusterIdentity, goal: Goal, policy: Policy) -> Self {
        let (follows, hooks) = (Some(goal.id.clone()), Hooks::default());
        Self {
            holder,
            cluster,
            goal,
            follows,
            policy,
            retry: Vec::new(),
            sources: Vec::new(),
            hooks,
            spares_workers: false,
        }
    }
}

/// A person's own work around each node. Its future is dropped at the deadline.
pub type Hook = Box<dyn Fn(HookCall) -> LocalBoxFuture<'static, Result<(), String>>>;

/// A gate that is no object of the cluster. It says why it is closed, within a deadline of its own.
pub type Sentinel = Box<dyn Fn() -> LocalBoxFuture<'static, Result<(), String>>>;

#[derive(Default)]
pub struct Hooks {
    pub gate: Option<Sentinel>,
    pub before: Option<Hook>,
    /// Also runs for a node that is put back, so that it can undo what the other did.
    pub after: Option<Hook>,
}

pub struct Engine<'a, W> {
    world: W,
    setup: Setup,
    report: &'a dyn Fn(Event),
}

impl<'a, W: Parts> Engine<'a, W> {
    pub fn new(world: W, mut setup: Setup, report: &'a dyn Fn(Event)) -> Self {
        // What has closed it may be the very reason for the rollback.
        setup.hooks.gate.take_if(|_| setup.goal.undoes.is_some());
        Self { world, setup, report }
    }

    pub async fn run(&self) -> Outcome {
        if let Some(outcome) = self.await_lease().await {
            return outcome;
        }
        let work = tenure::serve(self.world, &self.setup, self.report);
        lease::hold(self.world.cluster(), self.world.clock(), &self.setup.holder, work)
            .await
            .unwrap_or(Outcome::Displaced)
    }

    /// Gives up the Lease. For after dropping [`Self::run`], which does this itself when it ends.
    pub async fn step_down(&self) {
        lease::release(self.world.cluster(), self.world.clock(), &self.setup.holder).await;
    }

    /// `None` once the Lease is this engine's.
    async fn await_lease(&self) -> Option<Outcome> {
        let (mut candidate, mut patience, mut followed) = (Candidate::default(), Patience::default(), None);
        loop {
            let turn = match candidate.bid(self.world.cluster(), self.world.clock(), &self.setup.holder).await {
                Ok(Bid::Won) => {
                    patience.recover(self.report);
                    return None;
                }
                Ok(Bid::HeldBy(holder)) => self.follow(holder, &mut followed).await,
                Err(setback) => Err(setback),
            };
            match turn {
                Ok(()) => patience.recover(self.report),
                Err(setback) => {
                    if let Some(outcome) =
                        patience.bear(setback, self.setup.policy.deadlines.api, self.world.clock(), self.report)
                    {
                        return Some(outcome);
                    }
                }
            }
            self.world.clock().sleep(TICK).await;
        }
    }

    async fn follow(&self, holder: String, followed: &mut Option<(String, Progress)>) -> Result<(), Setback> {
        let cluster = self.world.cluster();
        let version = Stored::<ClusterVersion>::load(cluster).await?;
        let version = version.filter(|version| version.value.goal.id == self.setup.goal.id);
        if let Some(outcome) = version.and_then(|version| Outcome::of(&version.value)) {
            return Err(Setback::Final(outcome));
        }
        let progress = Stored::<Ledger>::load(cluster).await?.map(|ledger| ledger.value.progress).unwrap_or_default();
        let (last_holder, last_progress) = followed.replace((holder.clone(), progress.clone())).unzip();
        if last_holder.as_ref() != Some(&holder) {
            (self.report)(Event::Following { holder });
        }
        if last_progress.as_ref() != Some(&progress) {
            (self.report)(Event::Progress(progress));
        }
        Ok(())
    }
}
