//! `refit pause`, `resume`, `retry`, `skip` and `abort`.

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use jiff::Timestamp;
use refit_engine::{
    InterventionError, intervene,
    world::{Hosts, ReadError},
};
use refit_model::{control::Intervention, goal::ClusterVersion, ledger::Lease};
use refit_store::RunLock;

use super::{Call, upgrade};
use crate::{
    cli::Reach,
    exit::Exit,
    live::{Live, SystemClock},
    places,
    signals::Signals,
    view::{self, control::Receipt},
};

pub async fn run(wish: Intervention, reach: &Reach, call: Call<'_>, signals: &mut Signals) -> Result<Exit> {
    let live = Live::connect(call.cluster, reach).await?;
    let (receipt, unattended) = match signals.unless_caught(record(&live, &wish)).await {
        Ok(recorded) => recorded?,
        Err(exit) => return Ok(exit),
    };
    match (wish, unattended) {
        (Intervention::Abort, Some(version)) => upgrade::wind_down(&live, version.goal, call, signals).await,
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
    let ledger = match intervene(&live.cluster, &SystemClock, wish).await {
        Err(error @ (InterventionError::Read(ReadError::Unavailable(_)) | InterventionError::Write(_)))
            if *wish == Intervention::Pause =>
        {
            return Ok((Receipt::of_hold(hold(live).await.context(error)?), None));
        }
        Err(error @ InterventionError::Read(ReadError::Unavailable(_))) => {
            bail!("{error}; only `refit pause` works without it")
        }
        recorded => recorded?,
    };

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
    Ok((Receipt::new(wish, &ledger, holder.map(str::to_owned)), version.filter(|_| holder.is_none())))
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

/// A terminal without SSH access can still end a pause that went through the API, so a failure here only warns.
async fn release_holds(live: &Live) -> Result<()> {
    let snapshot = live.cluster.observe_nodes().await?;
    snapshot.nodes.values().for_each(|node| live.ssh.introduce(&node.name, &node.addresses));
    let release = async |host: &str| {
        if let Err(error) = live.ssh.set_hold(host, false).await {
            view::warning(&format!("a pause that {host} may hold from an outage of the API stays: {error}"));
        }
    };
    join_all(snapshot.control_plane().map(|node| release(&node.name))).await;
    Ok(())
}
