//! Where `--surge` is refused, and spare machines that have outlasted their upgrade.

use anyhow::{Error, Result, bail, ensure};
use jiff::Timestamp;
use refit_distro::hops::is_too_old;
use refit_engine::{Outcome, give_back_spares};
use refit_model::{Snapshot, Version, ledger::Failure, policy::Policy, text::chain};
use refit_store::RunLock;

use super::{holder, survey::Survey};
use crate::{
    commands::Call,
    exit::Exit,
    live::Live,
    places,
    signals::Signals,
    view::{
        self,
        progress::Reporter,
        summary::{Ending, Summary},
    },
};

pub fn ensure_a_set(snapshot: &Snapshot, surge: u32) -> Result<()> {
    ensure!(
        surge == 0 || !snapshot.spares.covered.is_empty(),
        "--surge has nothing to scale: no worker belongs to a MachineSet or a MachineDeployment; leave it out"
    );
    Ok(())
}

pub fn warn_of_leftovers(snapshot: &Snapshot) {
    for set in snapshot.spares.sets.iter().filter(|set| set.surge.is_some()) {
        view::warning(&format!("{} has spare machines of an earlier upgrade; `refit abort` gives them back", set.id));
    }
}

/// `refit abort` with no upgrade under way. That is the error, unless there are spares.
pub async fn abort(live: &Live, no_upgrade: Error, call: Call<'_>, signals: &mut Signals) -> Result<Exit> {
    // Only the options matter, and no version.
    let policy = call.settings.continuation(&Version::new(1, 0, 0))?.policy.policy();
    let started = Timestamp::now();
    let outcome = match signals.unless_caught(Box::pin(give_back(live, &policy))).await {
        Ok(outcome) => outcome?.ok_or(no_upgrade)?,
        Err(exit) => return Ok(exit),
    };
    let mut summary = Summary::new(live.cluster.identity(), false);
    summary.seconds = Some(Timestamp::now().duration_since(started).as_secs());
    summary.outcome = failure_of(outcome).map_or(Ending::Completed, |reason| Ending::Stopped { reason });
    view::result(call.output, &summary).map(|()| summary.outcome.exit())
}

pub async fn give_back_or_warn(live: &Live, policy: &Policy) {
    let failure = give_back(live, policy).await.map_or_else(|error| Some(chain(&*error)), |it| failure_of(it?));
    if let Some(failure) = failure {
        view::warning(&format!("spare machines may be left, which `refit abort` gives back: {failure}"));
    }
}

async fn give_back(live: &Live, policy: &Policy) -> Result<Option<Outcome>> {
    let (lock, reporter) = (RunLock::acquire(&places::state()?, &live.cluster.identity())?, Reporter::lines());
    let report = |event| reporter.report(event, Timestamp::now());
    Ok(give_back_spares(live.world(), &holder(lock.as_ref()), policy, &report).await)
}

fn failure_of(outcome: Outcome) -> Option<String> {
    match outcome {
        Outcome::Completed | Outcome::Aborted | Outcome::Halfway => None,
        Outcome::Halted(failures) => Some(Failure::listed(&failures)),
        Outcome::Displaced => Some("another refit has taken over".to_owned()),
        Outcome::Stopped(reason) => Some(reason),
    }
}

/// A spare joins at the control plane's version at the most, and is not upgraded.
pub fn ensure_within_reach(Survey { distribution, snapshot, .. }: &Survey, surge: u32, target: &Version) -> Result<()> {
    let running = distribution.control_plane_version(snapshot).filter(|_| surge > 0);
    match running.filter(|running| is_too_old(running, target, snapshot)) {
        Some(running) => {
            bail!("spare machines at {running} would be too old for {target}; ask for fewer minors at once")
        }
        None => Ok(()),
    }
}
