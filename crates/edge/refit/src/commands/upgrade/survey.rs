//! The first look at the cluster, which may be in the middle of an API server's restart.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use refit_distro::Distribution;
use refit_engine::{Event, Observer, SurveyError, read_journals};
use refit_model::{
    Snapshot,
    dossier::Dossier,
    goal::ClusterVersion,
    host::HostError,
    ledger::{Ledger, Phase},
    policy::Policy,
    surge::MachineSet,
};

use crate::{live::Live, view::progress::Reporter};

pub struct Survey {
    pub distribution: &'static dyn Distribution,
    pub snapshot: Snapshot,
    pub version: Option<ClusterVersion>,
    pub ledger: Ledger,
    /// What it was made from, if not the live cluster.
    pub dump: Option<Dossier>,
}

/// A step may reboot its host, so a host that is silent in the middle of one is given time to come back.
pub async fn survey(live: &Live, policy: &Policy) -> Result<Survey> {
    let (reporter, started) = (Reporter::lines(), Instant::now());
    loop {
        let survey = once_the_api_answers(live, policy).await?;
        match survey.silent_mid_step().filter(|_| started.elapsed() < policy.deadlines.proof.unsigned_abs()) {
            Some(host) => {
                let reason = format!("{host} is in the middle of its step, and cannot be reached; it may be rebooting");
                reporter.report(Event::Hindered { reason }, Timestamp::now());
            }
            None => return Ok(survey),
        }
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

/// Waits for the API only if the record shows an upgrade under way. Otherwise its absence is an error at once.
async fn once_the_api_answers(live: &Live, policy: &Policy) -> Result<Survey> {
    let mut error = match look(live, policy).await {
        Err(SurveyError::Api(error @ refit_engine::world::ReadError::Unavailable(_))) => error,
        result => return Ok(result?),
    };
    let Some(record) = live.recall().await?.filter(|record| !record.completed) else { return Err(error.into()) };

    let (reporter, started) = (Reporter::lines(), Instant::now());
    let report = |event| reporter.report(event, Timestamp::now());
    while started.elapsed() < policy.deadlines.api.unsigned_abs() {
        report(Event::Hindered {
            reason: format!("the upgrade to {} is under way, and {error}", record.goal.target()),
        });
        let control_plane = record.hosts.iter().filter(|(_, host)| host.control_plane).map(|(name, _)| name);
        for (host, journal) in read_journals(&*live.ssh, control_plane).await {
            journal
                .ok()
                .and_then(|journal| Event::of_journal(host, &journal, &record.goal))
                .into_iter()
                .for_each(report);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        match look(live, policy).await {
            Err(SurveyError::Api(latest)) => error = latest,
            result => return Ok(result?),
        }
    }
    Err(error)
        .with_context(|| format!("gave up after {:#}; `refit status` shows what the hosts say", policy.deadlines.api))
}

impl Survey {
    fn new(
        distribution: &'static dyn Distribution,
        mut snapshot: Snapshot,
        version: Option<ClusterVersion>,
        ledger: Option<Ledger>,
    ) -> Self {
        let ledger = ledger.unwrap_or_default();
        if version.as_ref().is_some_and(|version| !version.is_over() && version.goal.id == ledger.goal) {
            snapshot.skipped.clone_from(&ledger.skipped);
        }
        Self { distribution, snapshot, version, ledger, dump: None }
    }

    fn silent_mid_step(&self) -> Option<&str> {
        let Self { ledger, snapshot, .. } = self;
        let is_silent = |host: &String| {
            matches!(snapshot.hosts.get(host), Some(Err(HostError::Unreachable(_))))
                && !snapshot.skipped.contains(host)
                && ledger.failures.iter().all(|failure| failure.host.as_ref() != Some(host))
        };
        ledger
            .slots
            .iter()
            .find(|(host, slot)| slot.phase == Phase::Applying && is_silent(host))
            .map(|(host, _)| &**host)
    }

    /// What the dump does not show is taken to be healthy.
    pub fn of_dump(dossier: &Dossier, surge: u32) -> Result<Self> {
        let mut snapshot = refit_sim::assumed::snapshot(dossier);
        snapshot.set_spares_apart(MachineSet::guessed(&snapshot).into(), surge);
        Ok(Self::new(
            refit_distro::detect(&snapshot)?,
            snapshot,
            dossier.cluster_version(),
            dossier.ledger().map(|it| it.0),
        ))
    }
}

async fn look(live: &Live, policy: &Policy) -> Result<Survey, SurveyError> {
    // Asking the hosts takes time, so the ledger is read again afterwards.
    let earlier = live.load::<Ledger>().await?.unwrap_or_default();
    let (observer, snapshot) = Observer::survey(&live.world(), &earlier, policy.surge).await?;
    let (version, ledger) = futures::try_join!(live.load::<ClusterVersion>(), live.load::<Ledger>())?;
    Ok(Survey::new(observer.distribution(), snapshot, version, ledger))
}
