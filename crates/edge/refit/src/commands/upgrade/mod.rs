//! `refit upgrade`: look, check, show the plan, ask, and run the engine.

mod artifacts;
mod dry_run;
mod prepare;
mod survey;

use std::{
    env,
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use prepare::{Prepared, Ready};
use refit_engine::{Engine, Outcome};
use refit_store::RunLock;

use crate::{
    cli::{ClusterArgs, Output, UpgradeArgs},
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

const STEP_DOWN_WITHIN: Duration = Duration::from_secs(3);

pub async fn run(
    args: &UpgradeArgs,
    cluster: &ClusterArgs,
    output: Option<Output>,
    signals: &mut Signals,
) -> Result<Exit> {
    let live = Live::connect(cluster, &args.hosts, &args.backups).await?;
    let mut summary = Summary::new(live.cluster.identity(), args.dry_run);
    let ready = match signals.unless_caught(approve(&live, args, output, &mut summary)).await {
        Ok(ready) => ready?,
        Err(exit) => return Ok(exit),
    };
    let exit = match ready {
        Some(ready) if args.dry_run => dry_run::run(*ready, &mut summary, signals).await?,
        Some(ready) => upgrade(&live, *ready, &mut summary, signals).await?,
        None => summary.outcome.exit(),
    };
    view::result(output, &summary)?;
    Ok(exit)
}

/// `None` if the upgrade is not to run, and the summary then says why.
async fn approve(
    live: &Live,
    args: &UpgradeArgs,
    output: Option<Output>,
    summary: &mut Summary,
) -> Result<Option<Box<Ready>>> {
    let (findings, prepared) = prepare::prepare(live, args).await?;
    view::preamble(output, &view::findings::Findings(&findings));
    summary.findings = findings;
    let ready = match prepared {
        Prepared::Ready(ready) => ready,
        Prepared::No(ending) => {
            summary.outcome = ending;
            return Ok(None);
        }
    };
    view::preamble(output, summary.plan.insert(ready.plan(live)));
    if args.dry_run || args.yes || confirm(&summary.cluster.name).await? {
        return Ok(Some(ready));
    }
    summary.outcome = Ending::Declined;
    Ok(None)
}

async fn confirm(cluster: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        bail!("there is no terminal to ask on, and nothing was changed; give --yes to go ahead, or --dry-run");
    }
    view::prompt(&format!("Upgrade the cluster {cluster}? [y/N] "));
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await?;
    let answer = answer.context("cannot read the answer")?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

async fn upgrade(live: &Live, ready: Ready, summary: &mut Summary, signals: &mut Signals) -> Result<Exit> {
    let lock = RunLock::acquire(&places::state()?, &live.cluster.identity())?;
    live.store.ensure_writable()?;
    let setup = ready.setup(live.cluster.identity(), holder(lock.as_ref()));

    let (reporter, started) = (Reporter::live(live.store.path_of("")), jiff::Timestamp::now());
    let report = |event| reporter.report(event, jiff::Timestamp::now());
    let engine = Engine::new(live.world(), setup, &report);
    let outcome = signals.unless_caught(engine.run()).await;
    if outcome.is_err() {
        let _ = signals.unless_caught(tokio::time::timeout(STEP_DOWN_WITHIN, engine.step_down())).await;
    }
    let progress = reporter.finish();

    summary.seconds = Some(jiff::Timestamp::now().duration_since(started).as_secs());
    summary.in_progress = progress.nodes;
    summary.outcome = outcome.clone().map_or(Ending::Interrupted, Ending::from);
    Ok(outcome.map_or_else(|exit| exit, |outcome| Exit::problem_if(outcome != Outcome::Completed)))
}

/// The lock proves that an earlier run under its id is dead, so that one's Lease need not be waited out.
fn holder(lock: Option<&RunLock>) -> String {
    let user = env::var("USER").unwrap_or_else(|_| rustix::process::getuid().as_raw().to_string());
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    match lock {
        Some(lock) => format!("{user}@{machine} ({})", lock.id()),
        None => format!("{user}@{machine} (process {})", std::process::id()),
    }
}
