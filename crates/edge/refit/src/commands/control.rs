//! `refit pause`, `resume`, `retry`, `skip` and `abort`.

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use refit_engine::{
    InterventionError, PARALLEL_HOSTS, intervene,
    world::{Hosts, ReadError},
};
use refit_model::{
    control::Intervention,
    goal::ClusterVersion,
    host::Probe,
    jobs::PLANS,
    ledger::{Lease, Ledger},
};
use refit_release::PAUSED_ANNOTATION;
use refit_store::RunLock;

use super::{Call, install, upgrade};
use crate::{
    cli::Reach,
    exit::Exit,
    live::{Live, SystemClock},
    operator::RESUMED_ANNOTATION,
    places,
    signals::Signals,
    version::Versions,
    view::{self, control::Receipt},
};

pub async fn run(wish: Intervention, reach: &Reach, call: Call<'_>, signals: &mut Signals) -> Result<Exit> {
    let live = Live::connect(call.cluster, reach).await?;
    let (receipt, unattended) = match signals.unless_caught(record(&live, &wish)).await {
        Ok(Err(error))
            if wish == Intervention::Abort && matches!(error.downcast_ref(), Some(InterventionError::NoUpgrade)) =>
        {
            return upgrade::spares::abort(&live, error, call, signals).await;
        }
        Ok(recorded) => recorded?,
        Err(exit) => return Ok(exit),
    };
    match (wish, unattended) {
        (Intervention::Abort, Some(version)) => upgrade::run_unchecked(&live, version.goal, true, call, signals).await,
        (Intervention::Resume | Intervention::Retry(_), Some(version)) if version.goal.undoes.is_some() => {
            upgrade::run_unchecked(&live, version.goal, false, call, signals).await
        }
        (Intervention::Resume | Intervention::Retry(_), Some(version)) if call.settings.describe_an_upgrade() => {
            upgrade::go_on(&live, &version.goal, call, signals).await
        }
        _ => view::result(call.output, &receipt).map(|()| Exit::Fine),
    }
}

/// Also returns the upgrade, if no engine is running it.
async fn record(live: &Live, wish: &Intervention) -> Result<(Receipt, Option<ClusterVersion>)> {
    if let Intervention::Skip(node) = wish {
        ensure_worker(live, node).await?;
    }
    if matches!(wish, Intervention::Resume | Intervention::Abort) {
        ensure_no_restore(live)?;
    }
    let recorded = intervene(&live.cluster, &SystemClock, wish).await;
    let is_away = matches!(recorded, Err(InterventionError::Read(_) | InterventionError::Write(_)));
    let of_release = !is_away && tell_the_release(live, wish).await?;
    let of_operator = |wish| Receipt::new(wish, &Ledger::default(), Some("The operator".to_owned()));
    let ledger = match recorded {
        Err(InterventionError::NoUpgrade) if of_release && *wish != Intervention::Resume => {
            return Ok((of_operator(&Intervention::Pause), None));
        }
        Err(InterventionError::Pointless(_)) if of_release => Ledger::default(),
        Err(error @ (InterventionError::Read(ReadError::Unavailable(_)) | InterventionError::Write(_)))
            if *wish == Intervention::Pause =>
        {
            return Ok((Receipt::of_hold(hold(live).await.context(error)?), None));
        }
        Err(error @ InterventionError::Read(ReadError::Unavailable(_))) => {
            bail!("{error}; only `refit pause` works without it")
        }
        Err(error @ InterventionError::NoUpgrade) if *wish == Intervention::Resume => {
            let lifted = release_holds(live).await?;
            let rollback = live.load::<ClusterVersion>().await?.map(|it| it.goal).filter(|goal| goal.undoes.is_some());
            if let Some(rollback) = &rollback {
                // The operator does not begin again by itself what has been rolled back.
                Versions::own(&live.cluster).await?.annotate(RESUMED_ANNOTATION, Some(&rollback.id)).await?;
            }
            if of_release {
                return Ok((of_operator(wish), None));
            }
            ensure!(rollback.is_some() || !lifted.is_empty(), "{error}, and no host that could be reached has a hold");
            return Ok((Receipt::of_lifted_hold(lifted), None));
        }
        Err(InterventionError::NoUpgrade)
            if matches!(wish, Intervention::Pause | Intervention::Abort) && is_updating_itself(live).await =>
        {
            bail!("this cluster updates itself, and refit cannot hold that back; pause its pools with `oc patch`")
        }
        recorded => recorded?,
    };
    if ledger.goal == PLANS {
        return Ok((of_operator(wish), None));
    }

    if matches!(wish, Intervention::Resume | Intervention::Abort) {
        release_holds(live).await?;
    }

    let (lease, version) = futures::try_join!(live.load::<Lease>(), live.load::<ClusterVersion>())?;
    // A run of this machine's that was killed has left its name in the Lease.
    let dead = RunLock::acquire(&places::state()?, &live.cluster.identity())?.map(|lock| upgrade::holder(Some(&lock)));
    let holder = lease
        .as_ref()
        .and_then(|lease| lease.current_holder(Timestamp::now()))
        .filter(|holder| Some(*holder) != dead.as_deref());
    // It takes the Lease only while it works.
    let is_operators =
        version.as_ref().is_some_and(|it| it.goal.is_operators) && install::is_running(&live.cluster).await;
    let holder = holder.or(is_operators.then_some("The operator"));
    Ok((Receipt::new(wish, &ledger, holder.map(str::to_owned)), version.filter(|_| holder.is_none())))
}

/// As OKD does.
async fn is_updating_itself(live: &Live) -> bool {
    let leading = Versions::leading(&live.cluster).await.ok().flatten();
    leading.is_some_and(|(_, version)| version.status.refit.is_none() && !version.status.desired.image.is_empty())
}

/// Returns whether there was a release to pause or to resume. It cannot be aborted, so that pauses it too.
async fn tell_the_release(live: &Live, wish: &Intervention) -> Result<bool> {
    let versions = Versions::own(&live.cluster).await?;
    match wish {
        Intervention::Pause | Intervention::Abort => versions.pause_release().await,
        Intervention::Resume if versions.read().await?.is_some_and(|it| it.is_paused()) => {
            versions.annotate(PAUSED_ANNOTATION, None).await.map(|()| true)
        }
        _ => Ok(false),
    }
}

/// Its hosts may still be stopped, and its holds are what keeps the restored goal from running.
fn ensure_no_restore(live: &Live) -> Result<()> {
    let (state, cluster) = (places::state()?, live.cluster.identity());
    let Some(procedure) = refit_store::remembered_procedure(&state, &cluster)? else { return Ok(()) };
    let command = if procedure.rollback.is_some() { "refit rollback" } else { "refit etcd restore" };
    bail!(
        "a `{command}` is unfinished; run it again. If it has been finished in another way, remove {}",
        refit_store::procedure_file(&state, &cluster).display()
    )
}

async fn ensure_worker(live: &Live, name: &str) -> Result<()> {
    let snapshot = live.cluster.observe_nodes().await?;
    let node = snapshot.nodes.get(name).with_context(|| format!("there is no node {name}"))?;
    ensure!(
        !node.is_control_plane(),
        "{name} is part of the control plane, which cannot move on without it; mend it and `refit retry`, or `refit abort`"
    );
    Ok(())
}

/// One host that takes it is enough, since an engine asks them all.
async fn hold(live: &Live) -> Result<Vec<String>> {
    ensure!(
        live.recall().await?.is_some_and(|record| !record.completed),
        "no record here shows an upgrade under way; give its --backup-to"
    );
    let hosts = live.known_control_plane().await?;
    let answers =
        join_all(hosts.keys().map(async |host| live.ssh.set_hold(host, true).await.map(|()| host.clone()))).await;
    match answers.iter().flatten().cloned().collect::<Vec<_>>() {
        held if !held.is_empty() => Ok(held),
        _ => bail!(
            "no control-plane host took the pause{}",
            answers.into_iter().find_map(Result::err).map(|error| format!(": {error}")).unwrap_or_default()
        ),
    }
}

/// Returns the hosts that had one. A terminal without SSH access can still end a pause that went through the API, so a
/// failure here only warns.
pub async fn release_holds(live: &Live) -> Result<Vec<String>> {
    let snapshot = live.cluster.observe_nodes().await?;
    live.introduce(&snapshot);
    let warn = |host: &str, error| view::warning(&format!("a hold that {host} may have stays: {error}"));
    let holds = snapshot.control_plane().map(async |node| {
        let facts = live.ssh.probe(&node.name, &Probe::default()).await.map_err(|error| warn(&node.name, error));
        facts.is_ok_and(|facts| facts.held).then(|| node.name.clone())
    });
    let servers: Vec<_> = join_all(holds).await.into_iter().flatten().collect();
    if servers.is_empty() {
        return Ok(servers);
    }
    // The workers first, since only the control plane's holds tell that there are any.
    let workers = snapshot.nodes.values().filter(|node| !node.is_control_plane() && !node.is_windows());
    for hosts in [workers.map(|node| node.name.clone()).collect(), servers.clone()] {
        let release =
            async |host: String| live.ssh.set_hold(&host, false).await.unwrap_or_else(|error| warn(&host, error));
        stream::iter(hosts).for_each_concurrent(PARALLEL_HOSTS, release).await;
    }
    Ok(servers)
}
