//! `--dry-run`: the same engine and the same setup, on a simulation of what the survey found.

use anyhow::Result;
use refit_engine::Event;
use refit_sim::Origin;

use super::{prepare::Ready, survey::Survey};
use crate::{
    exit::Exit,
    signals::Signals,
    view::{progress::Reporter, summary::Summary},
};

pub async fn run(ready: Ready, summary: &mut Summary, signals: &mut Signals) -> Result<Exit> {
    let cluster = summary.cluster.clone();
    let simulation = tokio::task::spawn_blocking(move || {
        let setup = ready.setup(cluster, "the dry run".to_owned());
        let Survey { snapshot, version, ledger, .. } = ready.survey;
        let reporter = Reporter::milestones();
        refit_sim::dry_run(
            Origin { snapshot, ledger: Some(ledger), version, now: jiff::Timestamp::now() },
            setup,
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
    summary.outcome = forecast.outcome.into();
    Ok(summary.outcome.exit())
}
