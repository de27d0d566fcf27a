//! Long work that runs beside the loop, so that nodes in progress are never left unwatched.

use std::{collections::BTreeSet, future::poll_fn, pin::pin, task::Poll};

use futures::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use jiff::SignedDuration;
use refit_distro::Distribution;
use refit_model::{
    Snapshot,
    backup::Backup,
    host::HostError,
    ledger::{Failure, FailureKind},
    policy::Deadlines,
    step::Step,
};

use refit_plan::HookCall;

use crate::{
    Hook,
    observer::PARALLEL_HOSTS,
    take_backup,
    time::within,
    world::{Clock, Hosts, Parts},
};

const RETRY_AFTER: SignedDuration = SignedDuration::from_secs(3);
/// A connection may break by chance. This many times in a row, it is no chance.
const TRIES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum JobName {
    Stage(String),
    Hook(String),
    Backup,
}

pub(crate) enum Finished {
    Staged { host: String, steps: Vec<Step> },
    BackedUp(Backup),
    Hooked(HookCall, Result<(), String>),
    Failed(Failure),
}

pub(crate) type Job<'a> = (JobName, LocalBoxFuture<'a, Finished>);

#[derive(Default)]
pub(crate) struct Jobs<'a> {
    running: FuturesUnordered<LocalBoxFuture<'a, (JobName, Finished)>>,
    /// Those that run, and those whose result has not been taken.
    names: BTreeSet<JobName>,
    finished: Vec<(JobName, Finished)>,
}

impl<'a> Jobs<'a> {
    /// Drops a job that runs already or finds no room: the scheduler will ask again.
    pub fn start(&mut self, (name, job): Job<'a>) {
        if self.running.len() < PARALLEL_HOSTS && self.names.insert(name.clone()) {
            self.running.push(job.map(|finished| (name, finished)).boxed_local());
        }
    }

    /// Drives the jobs for as long as `work` takes.
    pub async fn alongside<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            while let Poll::Ready(Some(finished)) = self.running.poll_next_unpin(context) {
                self.finished.push(finished);
            }
            work.as_mut().poll(context)
        })
        .await
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn take_finished(&mut self) -> impl Iterator<Item = Finished> {
        self.finished.drain(..).map(|(name, finished)| {
            self.names.remove(&name);
            finished
        })
    }
}

pub(crate) fn stage<'a>(
    world: impl Parts + 'a,
    deadlines: Deadlines,
    host: String,
    rollout: String,
    steps: Vec<Step>,
) -> Job<'a> {
    let name = JobName::Stage(host.clone());
    let job = async move {
        let attempt = async || world.hosts().stage(&host, &steps).await;
        let passing = |error: &HostError| matches!(error, HostError::Unreachable(_));
        match persist(world.clock(), deadlines.stage, attempt, passing).await {
            Ok(()) => Finished::Staged { host, steps },
            Err(message) => {
                Finished::Failed(Failure { kind: FailureKind::Staging, rollout, host: Some(host), message })
            }
        }
    };
    (name, job.boxed_local())
}

pub(crate) fn backup<'a>(
    world: impl Parts + 'a,
    deadlines: Deadlines,
    distribution: &'static dyn Distribution,
    snapshot: Snapshot,
    label: String,
    rollout: String,
) -> Job<'a> {
    let job = async move {
        let attempt = async || take_backup(&world, distribution, &snapshot, &label).await;
        match persist(world.clock(), deadlines.backup, attempt, |_| true).await {
            Ok(backup) => Finished::BackedUp(backup),
            Err(message) => Finished::Failed(Failure { kind: FailureKind::Backup, rollout, host: None, message }),
        }
    };
    (JobName::Backup, job.boxed_local())
}

pub(crate) fn hook<'a>(world: impl Parts + 'a, deadlines: Deadlines, hook: &'a Hook, call: HookCall) -> Job<'a> {
    let name = JobName::Hook(call.host.clone());
    let job = async move {
        let result = within(world.clock(), deadlines.hook, hook(call.clone())).await;
        Finished::Hooked(call, result.unwrap_or_else(|| Err(format!("it did not end within {:#}", deadlines.hook))))
    };
    (name, job.boxed_local())
}

async fn persist<T, E: ToString>(
    clock: &impl Clock,
    deadline: SignedDuration,
    attempt: impl AsyncFn() -> Result<T, E>,
    may_pass: impl Fn(&E) -> bool,
) -> Result<T, String> {
    let attempts = async {
        for _ in 1..TRIES {
            match attempt().await {
                Err(error) if may_pass(&error) => clock.sleep(RETRY_AFTER).await,
                result => return result,
            }
        }
        attempt().await
    };
    match within(clock, deadline, attempts).await {
        Some(result) => result.map_err(|error| error.to_string()),
        None => Err(format!("it did not end within {deadline:#}")),
    }
}
