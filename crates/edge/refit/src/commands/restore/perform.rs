//! Everything after the question.

use std::collections::BTreeMap;

use anyhow::{Error, Result, anyhow};
use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use refit_engine::{Orders, Outcome, PARALLEL_HOSTS, ask_members, conclude_restored_rollback, world::Cluster};
use refit_model::{
    backup::BEFORE_RESTORE,
    etcd::Endpoints,
    policy::Policy,
    procedure::{ApiEndpoint, Phase, Procedure, RESTORE},
    step::Op,
    text::some_of,
};
use refit_remote::Ssh;

use super::prepare::Prepared;
use crate::{
    commands::{
        etcd::take_backup,
        health::await_health,
        operation::{orders, refusal, tidy},
    },
    live::{Live, SystemClock},
    places,
    site::Site,
    version::Versions,
    view::{
        self,
        operation::{Ending, Report},
        progress::Reporter,
        restore::RestorePlan,
    },
};

/// All that can fail while the cluster still runs: the new data is made beside the old, and the old is backed up.
pub async fn stage(site: &Site, prepared: &Prepared, policy: &Policy, report: &mut Report<RestorePlan>) -> Result<()> {
    let (procedure, store) = (&prepared.procedure, site.store().or_encrypting_to(prepared.recipients.clone()));
    let orders = orders(site, procedure.epoch, policy);
    let mut has_run = false;
    let staged = async {
        view::event("sending the backup to the hosts");
        orders.stage(&procedure.phases).await?;
        has_run = true;
        orders.run_phase(&procedure.phases[0]).await?;
        let Some(survey) = &prepared.present else { return Ok(()) };
        let saved = take_backup(site, survey, &store, BEFORE_RESTORE).await;
        let saved =
            store.path_of(&saved.map_err(|error| format!("the present state could not be backed up: {error}"))?.name);
        view::event(&format!("the present state is backed up in {}", saved.display()));
        report.notes.push(format!("The state from before is backed up in {}.", saved.display()));
        Ok::<_, String>(())
    };
    if let Err(error) = staged.await {
        let undo = procedure.phases[0]
            .steps
            .iter()
            .filter(|_| has_run)
            .map(|(host, step)| (&**host, vec![Op::Undo { step: step.id.clone(), restarts: false }]));
        let undo = Phase::new(&procedure.id, "unstage", undo);
        if let Err(error) = orders.run_phase(&undo).await {
            view::warning(&format!("the staged data may be left beside the old: {error}"));
        }
        // An earlier restore may still need its own steps.
        tidy(site, &[&procedure.phases[..], &[undo]].concat(), &procedure.id, &[]).await;
        return Err(refusal(error));
    }
    Ok(())
}

/// From here on, the same command continues.
pub async fn carry_out(
    site: &Site,
    procedure: &Procedure,
    policy: &Policy,
    report: &mut Report<RestorePlan>,
) -> Result<Ending> {
    let (state, cluster, orders) = (places::state()?, site.identity(), orders(site, procedure.epoch, policy));
    refit_store::remember_procedure(&state, &cluster, procedure)?;
    report.has_begun = true;
    hold(site, procedure).await?;
    for phase in &procedure.phases {
        view::event(&format!("phase {}", phase.name));
        orders.run_phase(phase).await.map_err(Error::msg)?;
    }
    view::event("waiting for the cluster");
    await_health(policy.settle, policy.deadlines.proof, async || prove(site, procedure).await).await?;
    // The operator applies a release's manifests without asking the hosts for a hold.
    if let Some(live) = site.live()
        && let Err(error) = async { Versions::own(&live.cluster).await?.pause_release().await }.await
    {
        view::warning(&format!("if the backup has a release under way, stop that with `refit pause`: {error}"));
    }

    let mut leftovers = Vec::new();
    if let (Some(live), Some(goal)) = (site.live(), &procedure.rollback) {
        let reporter = Reporter::lines();
        let tell = |event| reporter.report(event, Timestamp::now());
        if let Err(Outcome::Stopped(reason)) =
            conclude_restored_rollback(&live.world(), goal, policy.deadlines.api, &tell).await
        {
            return Err(anyhow!("the cluster is back, but still has the upgrade as its goal: {reason}"));
        }
        leftovers = goal.blobs();
    }
    let mut phases = procedure.phases.clone();
    if let (Some(live), None) = (site.live(), procedure.revision) {
        match restart_workers(live, procedure, &orders, policy).await {
            Ok(phase) => phases.push(phase),
            Err(error) => report.notes.push(format!("Restart the kubelets yourself, since refit could not: {error}.")),
        }
    }
    // Before the journals are tidied, or another run would take every step for a new one.
    refit_store::forget_procedure(&state, &cluster)?;
    tidy(site, &phases, RESTORE, &leftovers).await;

    report.notes.extend(afterword(site, procedure));
    let summary =
        procedure.rollback.as_ref().map_or("Restored.".to_owned(), |goal| format!("Rolled back to {}.", goal.target()));
    Ok(Ending::Completed { summary })
}

/// The backup may hold the goal of an upgrade, which must not go on by itself. A worker may be out of reach.
async fn hold(site: &Site, procedure: &Procedure) -> Result<()> {
    let holds = procedure.addresses.keys().map(async |host| (host, site.ssh().set_hold(host, true).await));
    let answers: BTreeMap<_, _> = stream::iter(holds).buffer_unordered(PARALLEL_HOSTS).collect().await;
    let mut missed = Vec::new();
    for (host, error) in answers.into_iter().filter_map(|(host, answer)| Some((host, answer.err()?))) {
        anyhow::ensure!(!procedure.api_servers.contains_key(host), "{host} took no hold: {error}");
        missed.push(host);
    }
    if !missed.is_empty() {
        view::warning(&format!("{} took no hold; that of the control plane holds them back too", some_of(&missed)));
    }
    Ok(())
}

async fn prove(site: &Site, procedure: &Procedure) -> Result<(), String> {
    let members: Endpoints = procedure.members.iter().map(|(name, it)| (name.clone(), Ok(it.clone()))).collect();
    let etcd = ask_members(site.etcd(), &members).await;
    let behind = etcd.answers().find(|(_, member)| Some(member.revision) < procedure.revision);
    let behind = behind.map(|(name, member)| {
        format!("etcd on {name} is at revision {}, and so not on the restored data", member.revision)
    });
    etcd.problems().into_iter().filter(|_| !members.is_empty()).chain(behind).next().map_or(Ok(()), Err)?;

    let Some(live) = site.live() else { return Ok(()) };
    let asked = procedure.api_servers.iter().map(async |(host, ApiEndpoint { address, port, version })| {
        let problem = match (live.cluster.ask_api_server(host, address, *port).await, version) {
            (Err(error), _) => format!("does not answer: {error}"),
            (Ok(server), Some(wanted)) if server.version.core() != wanted.core() => {
                format!("is at {}, not {wanted}", server.version)
            }
            (Ok(server), _) if !server.ready => "is not ready".to_owned(),
            (Ok(_), _) => return Ok(()),
        };
        Err(format!("the API server on {host} {problem}"))
    });
    join_all(asked).await.into_iter().collect()
}

/// Revisions have run backwards, so their caches would stay as they are. A rollback has restarted those that it stopped.
async fn restart_workers(
    live: &Live,
    procedure: &Procedure,
    orders: &Orders<'_, Ssh, SystemClock>,
    policy: &Policy,
) -> Result<Phase> {
    let mut snapshot = live.cluster.observe_nodes().await?;
    let distribution = refit_distro::detect(&snapshot)?;
    let restarted: Vec<_> = procedure
        .phases
        .iter()
        .filter(|it| it.name == "agents")
        .flat_map(|it| &it.steps)
        .map(|(host, _)| host)
        .collect();
    snapshot.nodes.retain(|name, node| {
        !node.is_control_plane() && !restarted.contains(&name) && !procedure.request.fenced.contains(name)
    });
    refit_engine::Observer::new(distribution).complete(&live.world(), &mut snapshot).await;
    let mut work = Vec::new();
    for node in snapshot.nodes.values().filter(|node| !node.is_windows()) {
        match snapshot.facts_of(&node.name).and_then(|facts| distribution.part(node, facts)) {
            Ok(part) => work.push((&*node.name, part.start(policy.deadlines.proof.unsigned_abs()))),
            Err(error) => view::warning(&format!("restart the kubelet of {} yourself: {error}", node.name)),
        }
    }
    let phase = Phase::new(&procedure.id, "workers", work);
    let epoch = snapshot.hosts.values().flatten().map(|facts| facts.journal.epoch).fold(orders.epoch, u64::max);
    let orders = Orders { epoch, ..*orders };
    orders.stage(std::slice::from_ref(&phase)).await.map_err(Error::msg)?;
    orders.run_phase(&phase).await.map_err(Error::msg)?;
    Ok(phase)
}

fn afterword(site: &Site, procedure: &Procedure) -> Vec<String> {
    let mut hosts_by_place = BTreeMap::<_, Vec<_>>::new();
    procedure.set_aside.iter().for_each(|(host, place)| hosts_by_place.entry(place).or_default().push(host));
    let old_data = hosts_by_place.iter().map(|(place, hosts)| {
        format!("Any old data is in {place} on {}; remove it once you are sure.", some_of(hosts))
    });
    old_data.chain(site.live().map(|_| "No upgrade starts or goes on until `refit resume`.".to_owned())).collect()
}
