//! What a restore, a rollback and work on etcd have in common: their turn, their orders, and how they end.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use refit_engine::{Orders, PARALLEL_HOSTS, await_steps, world::Hosts};
use refit_model::{
    Digest,
    backup::ClusterIdentity,
    host::Probe,
    journal::Journal,
    ledger::Lease,
    policy::Policy,
    procedure::{Phase, steps_by_host},
    step::Step,
    text::chain,
};
use refit_remote::Ssh;
use refit_store::RunLock;
use serde::Serialize;

use super::upgrade::holder;
use crate::{
    cli::Output,
    exit::Exit,
    live::SystemClock,
    places,
    signals::Signals,
    site::Site,
    view::{
        self, Render,
        operation::{Ending, Report},
    },
};

/// A reason not to go on that is the command's answer, and no failure to find one.
#[derive(Debug)]
pub struct Refusal(pub String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

pub fn refusal(reason: impl Into<String>) -> anyhow::Error {
    Refusal(reason.into()).into()
}

/// Runs `work`, and prints its report however it ends.
pub async fn conduct<P: Render + Serialize>(
    cluster: ClusterIdentity,
    output: Option<Output>,
    signals: &mut Signals,
    work: impl AsyncFnOnce(&mut Report<P>) -> Result<Ending>,
) -> Result<Exit> {
    let mut report = Report::new(cluster, output);
    let (ending, signal) = match signals.unless_caught(work(&mut report)).await {
        Ok(Ok(ending)) => (ending, None),
        Ok(Err(error)) if report.has_begun => (Ending::Stopped { reason: chain(error.as_ref()) }, None),
        Ok(Err(error)) if error.is::<Refusal>() => (Ending::Refused { reason: chain(error.as_ref()) }, None),
        Ok(Err(error)) => return Err(error),
        Err(exit) => (Ending::Interrupted, Some(exit)),
    };
    let exit = signal.unwrap_or(ending.exit());
    report.outcome = ending;
    view::result(output, &report).map(|()| exit)
}

/// Refuses while an engine is at work, here or elsewhere. Without the API only the hold can stop that one.
pub async fn take_turn(site: &Site) -> Result<RunLock> {
    let busy = || refusal("another refit on this machine is at work on this cluster; wait for it, or stop it");
    let lock = RunLock::acquire(&places::state()?, &site.identity())?.ok_or_else(busy)?;
    let Some(live) = site.live() else { return Ok(lock) };
    let lease = live.load::<Lease>().await.ok().flatten();
    match lease.as_ref().and_then(|lease| lease.current_holder(Timestamp::now())) {
        Some(other) if other != holder(Some(&lock)) => {
            Err(refusal(format!("{other} is running an upgrade; stop it there, or with `refit abort`")))
        }
        _ => Ok(lock),
    }
}

/// The journals of the hosts that answer, once they have ended the steps that are awaited.
pub async fn once_idle(
    site: &Site,
    hosts: &[String],
    is_awaited: impl Fn(&str) -> bool,
) -> Result<BTreeMap<String, Journal>> {
    await_steps(site.ssh(), &SystemClock, hosts, is_awaited, &view::host_event).await.map_err(refusal)
}

pub async fn next_epoch(site: &Site, hosts: &[String]) -> Result<u64> {
    Ok(once_idle(site, hosts, |_| true)
        .await?
        .values()
        .map(|journal| journal.epoch)
        .max()
        .unwrap_or(0)
        .saturating_add(1))
}

pub fn orders<'a>(site: &'a Site, epoch: u64, policy: &Policy) -> Orders<'a, Ssh, SystemClock> {
    Orders { hosts: site.ssh(), clock: &SystemClock, epoch, deadlines: policy.deadlines, report: &view::host_event }
}

/// Removes what this run and earlier ones have left, whose steps' ids start with `kind`. A snapshot holds every Secret.
pub async fn tidy(site: &Site, phases: &[Phase], kind: &str, leftovers: &[Digest]) {
    let tidied = steps_by_host(phases).into_iter().map(async |(host, mut steps)| {
        let journal = site.ssh().probe(host, &Probe::default()).await.map(|facts| facts.journal).unwrap_or_default();
        steps.extend(journal.steps.into_values().map(|entry| entry.step).filter(|step| step.id.starts_with(kind)));
        let blobs: Vec<_> = steps.iter().flat_map(Step::blobs).chain(leftovers.iter().copied()).collect();
        if let Err(error) = site.ssh().tidy(host, &blobs, &Vec::from_iter(steps.into_iter().map(|step| step.id))).await
        {
            view::warning(&format!("staged files were left in /var/lib/refit on {host}: {error}"));
        }
    });
    stream::iter(tidied).buffer_unordered(PARALLEL_HOSTS).collect::<()>().await;
}
