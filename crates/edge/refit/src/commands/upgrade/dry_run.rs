//! `--dry-run`: the same engine and the same setup, on a simulation of what the survey found.

use std::sync::Arc;

use anyhow::Result;
use refit_engine::Event;
use refit_model::control::Control;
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
        let mut setup = ready.setup(cluster, "the dry run".to_owned());
        // The simulation has no such objects. The checks have said how the gates stand.
        setup.policy.gates.clear();
        let Survey { mut snapshot, version, mut ledger, .. } = ready.survey;
        // Nobody could end a pause in there.
        ledger.control = Control::Run;
        snapshot.hosts.values_mut().flatten().for_each(|facts| Arc::make_mut(facts).held = false);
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
