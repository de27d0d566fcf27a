//! `refit etcd restore`, which is also the last resort of `refit rollback`.

mod hosts;
mod perform;
mod prepare;

use anyhow::Result;
use refit_engine::world::Hosts;
use refit_model::{
    backup::ClusterIdentity,
    procedure::{Procedure, steps_by_host},
};
use refit_store::Location;

use self::prepare::prepare;
pub use self::{hosts::require_fenced, prepare::Wish};
use super::{
    etcd::releases,
    operation::{conduct, next_epoch, once_idle, refusal, take_turn},
    questions::ask,
};
use crate::{
    cli::{Output, RestoreArgs, RestoreOptions},
    exit::Exit,
    places,
    signals::Signals,
    site::Site,
    view::{
        operation::{Ending, Report},
        restore::{PhasePlan, RestorePlan},
    },
};

pub async fn run(site: &Site, args: &RestoreArgs, output: Option<Output>, signals: &mut Signals) -> Result<Exit> {
    conduct(site.identity(), output, signals, async |report| {
        let (_lock, source) = (take_turn(site).await?, args.artifacts.source_of_etcd());
        let with_etcd = match &args.with_etcd {
            Some(request) => Some((releases::resolve(&source, request).await?, source)),
            None => None,
        };
        let (backup, options) = (Location::parse(&args.backup)?, &args.options);
        let wish = Wish { backup, options, policy: args.waits.policy(), with_etcd, rollback: None };
        match unfinished(site, |procedure| procedure.rollback.is_none() && procedure.request == wish.request()).await? {
            Some(procedure) => go_on(site, &wish, procedure, RestorePlan::default(), report).await,
            None => begin(site, &wish, RestorePlan::default(), report).await,
        }
    })
    .await
}

/// The restore that this machine has begun, if it `is_wanted` and can go on. One that has stopped nothing begins anew.
pub async fn unfinished(site: &Site, is_wanted: impl Fn(&Procedure) -> bool) -> Result<Option<Procedure>> {
    let stored = refit_store::remembered_procedure(&places::state()?, &site.identity())?;
    let Some(procedure) = stored.filter(is_wanted) else { return Ok(None) };
    procedure.addresses.iter().for_each(|(host, addresses)| site.ssh().introduce(host, addresses));
    // Its own steps may be waiting for those that it has yet to order.
    let journals = once_idle(site, &hosts_of(&procedure), |step| !step.starts_with(&procedure.id)).await?;
    Ok(procedure.can_go_on(journals.values()).then_some(procedure))
}

fn hosts_of(procedure: &Procedure) -> Vec<String> {
    steps_by_host(&procedure.phases).into_keys().map(str::to_owned).collect()
}

pub async fn begin(
    site: &Site,
    wish: &Wish<'_>,
    plan: RestorePlan,
    report: &mut Report<RestorePlan>,
) -> Result<Ending> {
    let (mut prepared, plan) = prepare(site, wish, plan).await?;
    report.show(plan);
    if let Some(ending) = unless_confirmed(&site.identity(), wish.options).await? {
        return Ok(ending);
    }
    prepared.procedure.epoch = next_epoch(site, &hosts_of(&prepared.procedure)).await?;
    perform::stage(site, &prepared, &wish.policy, report).await?;
    perform::carry_out(site, &prepared.into_procedure(), &wish.policy, report).await
}

pub async fn go_on(
    site: &Site,
    wish: &Wish<'_>,
    procedure: Procedure,
    plan: RestorePlan,
    report: &mut Report<RestorePlan>,
) -> Result<Ending> {
    let (backup, phases) = (Some(procedure.request.backup.clone().into()), PhasePlan::all_of(&procedure));
    report.show(RestorePlan { backup, continues: true, phases, ..plan });
    if let Some(ending) = unless_confirmed(&site.identity(), wish.options).await? {
        return Ok(ending);
    }
    let epoch = procedure.epoch.saturating_add(1);
    perform::carry_out(site, &Procedure { epoch, ..procedure }, &wish.policy, report).await
}

/// `None` once the cluster has been named.
async fn unless_confirmed(cluster: &ClusterIdentity, options: &RestoreOptions) -> Result<Option<Ending>> {
    let name = &cluster.name;
    let advice = format!("a restore needs --confirm-restore {name}, and --yes is not enough");
    match &options.confirm_restore {
        Some(given) if given != name => {
            Err(refusal(format!("--confirm-restore names {given}, and this cluster is {name}")))
        }
        _ if options.dry_run => Ok(Some(Ending::Planned)),
        Some(_) => Ok(None),
        None => Ok((ask(&format!("To restore, type the cluster's name, {name}: "), &advice).await? != *name)
            .then_some(Ending::Declined)),
    }
}
