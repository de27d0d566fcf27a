//! `--dry-run`: the same engine and the same setup, on a simulation of what the survey found.

use std::sync::Arc;

use anyhow::{Result, ensure};
use refit_engine::Event;
use refit_model::{control::Control, dossier::ObjectId};
use refit_sim::Origin;

use super::{
    Failures,
    prepare::{Prepared, Ready, prepare},
    survey::Survey,
};
use crate::{
    cli::{Output, UpgradeArgs},
    commands::on_runtime,
    evidence,
    exit::Exit,
    places,
    signals::Signals,
    view::{self, findings::Findings, forecast::Forecast, progress::Reporter, summary::Summary},
};

/// `--dry-run --from`.
pub fn from_files(args: &UpgradeArgs, output: Option<Output>) -> Result<Exit> {
    let (cluster, dossier) = evidence::cluster_from_files(&args.from, refit_dumps::Purpose::Both)?;
    ensure!(
        dossier.find(&ObjectId::cluster_version()).is_none() || dossier.own_status().is_some(),
        "OKD upgrades itself, so there is nothing to simulate; run `refit check --from` on it"
    );
    let survey = Survey::of_dump(&dossier, args.policy.policy().surge)?;
    view::warning(
        "a dump shows no hosts, etcd or artifacts; they are taken to be healthy, and installed as plain files",
    );
    if !dossier.complete.contains("PodDisruptionBudget") {
        view::warning(
            "it may lack pods and disruption budgets, so drains may go worse than forecast; `refit gather` has all",
        );
    }
    let survey = Survey { dump: Some(dossier), ..survey };
    on_runtime(async |signals| {
        let mut summary = Summary::new(cluster.clone(), true);
        let (findings, prepared) = prepare(survey, None, args, args.kubeadm.choices()?, Failures::Retry).await?;
        view::preamble(output, &Findings(&findings));
        summary.findings = findings;
        let exit = match prepared {
            Prepared::Ready(ready) => {
                let backups = args
                    .reach
                    .backups
                    .backup_to
                    .clone()
                    .map_or_else(|| Ok(places::state()?.join("backups")), anyhow::Ok)?;
                view::preamble(output, summary.plan.insert(ready.plan(cluster, backups)));
                run(*ready, args, &mut summary, signals).await?
            }
            Prepared::No(ending) => {
                summary.outcome = ending;
                summary.outcome.exit()
            }
        };
        view::result(output, &summary)?;
        Ok(exit)
    })
}

pub async fn run(ready: Ready, args: &UpgradeArgs, summary: &mut Summary, signals: &mut Signals) -> Result<Exit> {
    let (cluster, timings) = (summary.cluster.clone(), args.assumptions.timings());
    let simulation = tokio::task::spawn_blocking(move || {
        let mut setup = ready.setup(cluster, "the dry run".to_owned());
        // The simulation has no such objects. The checks have said how the gates stand.
        setup.policy.gates.clear();
        // It forecasts the time of work.
        (setup.policy.pace.windows, setup.policy.pace.soak) = Default::default();
        let Survey { mut snapshot, version, mut ledger, .. } = ready.survey;
        // Nobody could end a pause in there.
        ledger.control = Control::Run;
        snapshot.hosts.values_mut().flatten().for_each(|facts| Arc::make_mut(facts).held = false);
        let reporter = Reporter::milestones();
        refit_sim::dry_run(
            Origin { snapshot, ledger: Some(ledger), version, now: jiff::Timestamp::now() },
            setup,
            timings,
            |elapsed, event| {
                let since_midnight = jiff::Timestamp::UNIX_EPOCH.checked_add(elapsed).unwrap_or_default();
                // Nobody should go looking for the simulator's backup.
                if !matches!(event, Event::BackedUp(_)) {
                    reporter.report(event, since_midnight);
                }
            },
        )
    });
    let forecast = match signals.unless_caught(simulation).await {
        Ok(forecast) => forecast?,
        Err(exit) => return Ok(exit),
    };
    summary.seconds = forecast.duration.as_secs().try_into().ok();
    summary.forecast = Some(Forecast::of(&forecast));
    summary.outcome = forecast.outcome.into();
    Ok(summary.outcome.exit())
}
