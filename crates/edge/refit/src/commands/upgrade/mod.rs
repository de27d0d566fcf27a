//! `refit upgrade`: look, check, show the plan, ask, and run the engine.

mod approval;
pub mod artifacts;
mod dry_run;
mod follow;
mod foresight;
mod prepare;
mod request;
pub mod route;
mod session;
pub mod spares;
pub mod survey;

use anyhow::{Result, ensure};
pub use dry_run::from_files;
pub use prepare::Prepared;
use refit_engine::Setup;
use refit_model::{finding::Finding, goal::Goal};
use session::Session;
pub use session::holder;

use super::Call;
use crate::{
    cli::UpgradeArgs,
    exit::Exit,
    hooks,
    live::Live,
    safeguards::Safeguards,
    signals::Signals,
    view::{
        self,
        summary::{Ending, Summary},
    },
};

/// What becomes of the failures that the ledger has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Failures {
    /// The plan lists them, so running the command again is a request for another try.
    Retry,
    Leave,
}

pub async fn run(args: &UpgradeArgs, call: Call<'_>, signals: &mut Signals) -> Result<Exit> {
    let live = Live::connect(call.cluster, &args.reach).await?;
    let asking = match signals.unless_caught(request::Asking::find(&live, args)).await {
        Ok(asking) => asking?,
        Err(exit) => return Ok(exit),
    };
    let Some(asking) = asking else { return upgrade(&live, args, Failures::Retry, call, signals).await };
    asking.refuse_what_the_cluster_decides(&args.policy)?;
    ensure!(args.through.is_empty(), "this cluster takes one release at a time; ask for each with --to");
    let mut summary = Summary::new(live.cluster.identity(), args.dry_run);
    let (ending, signal) = match signals.unless_caught(Box::pin(asking.run(args, call.output, &mut summary))).await {
        Ok(ending) => (ending?, None),
        Err(exit) => (Ending::Interrupted, Some(exit)),
    };
    summary.outcome = ending;
    view::result(call.output, &summary).map(|()| signal.unwrap_or(summary.outcome.exit()))
}

/// For `resume` and `retry`, when no engine is running.
pub async fn go_on(live: &Live, goal: &Goal, call: Call<'_>, signals: &mut Signals) -> Result<Exit> {
    upgrade(live, &*call.settings.continuation(goal.target())?, Failures::Leave, call, signals).await
}

/// For `abort`, and for going on with a rollback, when no engine is running. Neither needs checks or artifacts.
pub async fn run_unchecked(
    live: &Live,
    goal: Goal,
    aborts: bool,
    call: Call<'_>,
    signals: &mut Signals,
) -> Result<Exit> {
    let args = call.settings.continuation(goal.target())?;
    let session = Session::open(live, &goal, &args.policy).await?;
    Safeguards::given(&args.hooks, &args.reach, &args.policy).hold_against(&goal, !aborts)?;
    let setup = Setup::resuming(session.holder(), live.cluster.identity(), goal, args.policy.policy());
    let setup = Setup { hooks: hooks::of(&args.hooks, &args.policy, call.cluster)?, ..setup };
    let mut summary = Summary::new(live.cluster.identity(), false);
    let exit = session.run(setup, &mut summary, signals).await;
    view::result(call.output, &summary)?;
    Ok(if matches!(summary.outcome, Ending::Aborted) { Exit::Fine } else { exit })
}

/// For the operator, which asks nobody. A host with a hold is named, and then nothing else is looked at.
pub async fn get_ready(live: &Live, args: &UpgradeArgs) -> Result<Result<(Vec<Finding>, Prepared), String>> {
    let survey = survey::survey(live, &args.policy.policy()).await?;
    let is_held = |name: &&String| survey.snapshot.host(name).is_some_and(|host| host.held);
    if let Some(host) = survey.snapshot.control_plane().map(|node| &node.name).find(is_held) {
        return Ok(Err(host.clone()));
    }
    prepare::prepare(survey, Some(live), args, args.kubeadm.choices()?, Failures::Leave).await.map(Ok)
}

async fn upgrade(
    live: &Live,
    args: &UpgradeArgs,
    failures: Failures,
    call: Call<'_>,
    signals: &mut Signals,
) -> Result<Exit> {
    let mut summary = Summary::new(live.cluster.identity(), args.dry_run);
    let ready = match signals.unless_caught(approval::obtain(live, args, failures, call.output, &mut summary)).await {
        Ok(ready) => ready?,
        Err(exit) => return Ok(exit),
    };
    let exit = match ready {
        Some(ready) if args.dry_run => dry_run::run(*ready, args, &mut summary, signals).await?,
        Some(ready) => {
            let session = Session::open(live, &ready.goal, &args.policy).await?;
            call.settings.remember(&summary.cluster)?;
            let setup = Setup {
                hooks: hooks::of(&args.hooks, &args.policy, call.cluster)?,
                ..ready.setup(summary.cluster.clone(), session.holder())
            };
            // The survey of a large cluster is worth freeing.
            drop(ready);
            session.run(setup, &mut summary, signals).await
        }
        None => summary.outcome.exit(),
    };
    view::result(call.output, &summary)?;
    Ok(exit)
}
