//! `refit rollback`: finds the gentlest way, and goes it with the engine or by a restore.

mod gently;

use anyhow::{Context, Result};
use jiff::Timestamp;
use refit_distro::{
    Distribution,
    restore::Part,
    rollback::{self, Way},
};
use refit_engine::{Observer, world::Cluster};
use refit_model::{
    Snapshot, Version,
    backup::Record,
    goal::{ClusterVersion, Goal, Undone},
    ledger::{Failure, Ledger},
    node::Node,
    pace::Scope,
    procedure::Procedure,
    text::some_of,
};

use super::{
    Call,
    operation::{conduct, once_idle, refusal, take_turn},
    restore::{self, Wish, require_fenced},
    upgrade::spares,
};
use crate::{
    cli::RollbackArgs,
    exit::Exit,
    live::Live,
    on_hosts,
    signals::Signals,
    site::{Hints, Site},
    view::{
        operation::{Ending, Report},
        restore::{RestorePlan, Rollback},
    },
};

/// What is to be undone, and the cluster as it stands.
struct Work<'a> {
    site: &'a Site,
    live: &'a Live,
    record: &'a Record,
    distribution: &'static dyn Distribution,
    snapshot: &'a Snapshot,
    goal: &'a Goal,
    undone: &'a Undone,
}

pub async fn run(args: &RollbackArgs, call: Call<'_>, signals: &mut Signals) -> Result<Exit> {
    let site = Site::Cluster(Box::new(Live::connect(call.cluster, &args.reach).await?));
    conduct(site.identity(), call.output, signals, async |report| {
        let ending = roll_back(&site, args, call, report).await?;
        // A restore runs no engine, which would have seen to them.
        if let (Ending::Completed { .. }, Some(live)) = (&ending, site.live()) {
            Box::pin(spares::give_back_or_warn(live, &args.policy.policy())).await;
        }
        Ok(ending)
    })
    .await
}

async fn roll_back(
    site: &Site,
    args: &RollbackArgs,
    call: Call<'_>,
    report: &mut Report<RestorePlan>,
) -> Result<Ending> {
    let (live, options, lock) = (site.live().context("there is no cluster")?, &args.options, take_turn(site).await?);
    // No error, since they may be remembered from the upgrade.
    if args.policy.policy().pace.scope != Scope::All {
        crate::view::warning("a rollback takes every upgraded node back, whichever nodes were chosen");
    }
    let wish = |backup: &str| Wish {
        backup: live.store.location_of(backup),
        options,
        policy: args.policy.policy(),
        with_etcd: None,
        rollback: None,
    };
    let is_wanted = |it: &Procedure| it.request.fenced == wish("").request().fenced && it.rollback.is_some();
    if let Some(procedure) = restore::unfinished(site, is_wanted).await? {
        let plan = procedure.rollback.as_ref().map(|goal| plan_of(goal, Way::Restore)).unwrap_or_default();
        return restore::go_on(site, &wish(""), procedure, plan, report).await;
    }

    let record = &last_upgrade(live).await?;
    let (distribution, snapshot) = &survey(site, live, record, &options.fenced).await?;
    let goal = &rollback::goal(record, snapshot, Timestamp::now());
    let undone = goal.undoes.as_ref().context("the goal undoes nothing")?;
    rollback::obstacle(goal, undone, snapshot).map_or(Ok(()), |reason| Err(refusal(reason)))?;
    let work = Work { site, live, record, distribution: *distribution, snapshot, goal, undone };
    match rollback::way(*distribution, goal, undone, snapshot) {
        // A rollback in the record has had its restore, or has needed none.
        Way::Restore if record.goal.undoes.is_none() => {
            let none = || {
                refusal(
                    "the upgrade has no backup from before the control plane's first change, so it can only be finished",
                )
            };
            let backup = record.way_back.as_ref().ok_or_else(none)?;
            on_hosts::fetch(live, backup).await.context("cannot fetch the operator's backup")?;
            let wish = Wish { rollback: Some((goal, snapshot, work.workers()?)), ..wish(backup) };
            restore::begin(site, &wish, work.plan(Way::Restore), report).await
        }
        way => work.gently(way.min(Way::Programs), args, call, &lock, report).await,
    }
}

async fn last_upgrade(live: &Live) -> Result<Record> {
    let version = live.load::<ClusterVersion>().await.ok().flatten();
    let mut advice = "run this where it was run, or give its --backup-to".to_owned();
    if version.as_ref().is_none_or(|version| version.goal.is_operators || version.goal.undoes.is_some())
        && let Err(error) = on_hosts::take_over(live).await
    {
        advice = format!("{advice}. If it was the operator's: {error}");
    }
    let record =
        live.recall().await?.ok_or_else(|| refusal(format!("there is no record of an upgrade here; {advice}")))?;
    let Some(version) = version else { return Ok(record) };
    let undoes_it = version.goal.undoes.as_ref().is_some_and(|it| it.goal == record.goal.id);
    // A rollback writes its goal before its record.
    if version.goal.id > record.goal.id && !undoes_it {
        let later = version.goal.target();
        return Err(refusal(format!(
            "the cluster's last upgrade, to {later}, is later than the record here; {advice}"
        )));
    }
    if undoes_it && version.is_complete() {
        return Err(refusal("the last upgrade has been rolled back already, from another machine"));
    }
    // The operator has the Lease only while it works, and could take it again at any moment.
    let is_halted = |ledger: Ledger| !ledger.failures.iter().all(Failure::has_changed_nothing);
    if version.goal.is_operators && !version.is_over() && !live.load::<Ledger>().await?.is_some_and(is_halted) {
        return Err(refusal("the operator is running the upgrade; end that with `refit abort` first"));
    }
    Ok(record)
}

/// Every node and its host, once no step runs: until then it is open what has to be undone.
async fn survey(
    site: &Site,
    live: &Live,
    record: &Record,
    fenced: &[String],
) -> Result<(&'static dyn Distribution, Snapshot)> {
    once_idle(site, &Vec::from_iter(record.hosts.keys().cloned()), |_| true).await?;
    let servers = record.hosts.iter().filter(|(_, host)| host.control_plane);
    let first = servers.map(|(name, host)| (name.clone(), host.addresses.clone())).collect();
    let survey = site.survey_with(Hints { first, ..Hints::default() }).await?;
    let (distribution, mut snapshot) = (survey.distribution.context("there is no cluster")?, survey.snapshot);
    if survey.api_answers {
        // With the pods, which decide whether a node is drained.
        snapshot = Snapshot { nodes: snapshot.nodes, ..live.cluster.observe(&[]).await? };
    }
    snapshot.nodes.extend(survey.workers.into_iter().map(|node| (node.name.clone(), node)));
    Observer::new(distribution).complete(&live.world(), &mut snapshot).await;
    for (name, found) in snapshot.hosts.iter().filter(|(name, _)| record.hosts.contains_key(*name)) {
        require_fenced(name, found.as_ref(), fenced)?;
    }
    Ok((distribution, snapshot))
}

fn plan_of(goal: &Goal, way: Way) -> RestorePlan {
    RestorePlan {
        rollback: Some(Rollback { from: goal.from.clone(), to: goal.target().clone(), way }),
        ..RestorePlan::default()
    }
}

impl Work<'_> {
    fn workers(&self) -> Result<Vec<Part>> {
        let workers = self
            .snapshot
            .nodes
            .values()
            .filter(|node| !node.is_control_plane() && self.undone.hosts.contains_key(&node.name));
        let part = |node: &Node| self.distribution.part(node, self.snapshot.facts_of(&node.name)?);
        workers.map(|node| part(node).map_err(|reason| refusal(format!("{}: {reason}", node.name)))).collect()
    }

    fn plan(&self, way: Way) -> RestorePlan {
        let is_ahead = |(name, kubelet): &(&str, &Version)| {
            kubelet.minors_ahead_of(self.goal.target()) > 0 && !self.undone.hosts.contains_key(*name)
        };
        let ahead: Vec<_> = self.snapshot.kubelet_versions().filter(is_ahead).map(|(name, _)| name).collect();
        let cautions = [
            (!ahead.is_empty()).then(|| {
                format!(
                    "Not upgraded by refit, and then newer than the API server: {}. Reinstall them.",
                    some_of(&ahead)
                )
            }),
            self.record.completed.then(|| {
                "Manifests and settings that the upgrade wrote go back whole, so later edits to them are lost."
                    .to_owned()
            }),
        ];
        RestorePlan { cautions: cautions.into_iter().flatten().collect(), ..plan_of(self.goal, way) }
    }
}
