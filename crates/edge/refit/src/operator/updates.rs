//! Keeps the ClusterVersion's lists of updates fresh: from a graph, a folder of releases, or the distribution's channels.

use std::convert::Infallible;

use anyhow::{Context, Result};
use jiff::Timestamp;
use refit_engine::world::Cluster;
use refit_fetch::{
    release::{LOCAL_REPOSITORY, shelf},
    updates::{Question, retrieve},
};
use refit_graph::{DEFAULT_ARCHITECTURE, Failure, Offer, Release};
use refit_model::{Digest, Version, text::chain, version::VersionRequest};
use refit_release::VersionObject;
use tokio::time::{Instant, sleep, timeout};

use super::{BREATH, LOOK_EVERY, Operator};

const CONDITION: &str = "RetrievedUpdates";

pub async fn keep(operator: &Operator<'_>) -> Infallible {
    let (bell, resync) = (Default::default(), operator.args.releases.resync());
    let _wakeups = operator.live.cluster.wake_at_changes(vec![(operator.group.get().versions(), None)], &bell);
    let mut due = Instant::now();
    loop {
        // The other loops tell of an API that is away.
        if let Ok(Some(version)) = operator.versions().read().await
            && !version.status.desired.version.is_empty()
            && (Instant::now() >= due || !is_answered(&version))
            && Box::pin(refresh(operator, &version)).await.is_ok()
        {
            due = Instant::now() + resync;
        }
        let _ = timeout(LOOK_EVERY.min(resync), bell.notified()).await;
        sleep(BREATH).await;
    }
}

/// A digest, since the URL may hold a token.
fn question(version: &VersionObject) -> String {
    let (spec, desired) = (&version.spec, &version.status.desired);
    Digest::of(format!("{:?}", [&spec.upstream, &spec.channel, &spec.cluster_id, &desired.version]).as_bytes()).short()
}

fn is_answered(version: &VersionObject) -> bool {
    version.status.refit.as_ref().is_some_and(|own| own.updates_for == question(version))
}

async fn refresh(operator: &Operator<'_>, version: &VersionObject) -> Result<()> {
    let (answer, now) = (ask(operator, version).await?, Timestamp::now());
    let write = |stored: &mut VersionObject| {
        if question(stored) != question(version) {
            return;
        }
        let (still_stand, status) = (is_answered(stored), &mut stored.status);
        status.own().updates_for = question(version);
        match &answer {
            Ok(offer) => status.offer(offer.clone(), now),
            Err(failure) if failure.is_passing() && still_stand => {}
            Err(_) => (status.available_updates, status.conditional_updates) = Default::default(),
        }
        let (reason, message) = answer.as_ref().err().map_or(("", ""), |it| (it.reason, &it.message));
        status.conditions.set(CONDITION, Some(answer.is_ok()), reason, message, now);
    };
    operator.versions().amend(write).await.map(drop)
}

async fn ask(operator: &Operator<'_>, version: &VersionObject) -> Result<Result<Offer, Failure>> {
    let (cluster, spec, current) = (&operator.live.cluster, &version.spec, &version.status.desired.version);
    let lacking = |reason, message: &str| Err(Failure { reason, message: message.to_owned() });
    let available = match (&operator.args.releases.releases, version.status.accepted()) {
        _ if !spec.upstream.is_empty() => {
            let system = cluster.get("/api/v1/namespaces", "kube-system").await?.context("there is no kube-system")?;
            let own_id = system["metadata"]["uid"].as_str().filter(|_| spec.cluster_id.is_empty());
            let arch = cluster.observe(&[]).await?.control_plane().next().map(|node| node.arch.to_string());
            let question = Question {
                upstream: &spec.upstream,
                channel: &spec.channel,
                architecture: arch.as_deref().unwrap_or(DEFAULT_ARCHITECTURE),
                cluster_id: own_id.unwrap_or(&spec.cluster_id),
                version: current,
            };
            return Ok(retrieve(&question, operator.prometheus.as_ref()).await);
        }
        (Some(folder), accepted) => {
            let (folder, current) = (folder.clone(), accepted.map(|it| it.version.clone()));
            tokio::task::spawn_blocking(move || of_folder(&folder, current.as_deref())).await?
        }
        _ if spec.channel.is_empty() => lacking("NoChannel", "The update channel has not been configured."),
        (None, Some(_)) => {
            lacking("InvalidURI", "The cluster follows releases, and spec.upstream names no update graph.")
        }
        (None, None) => of_distribution(operator, &current.parse()?, &spec.channel).await,
    };
    Ok(available.map(|available| Offer { current: Release::default(), available, conditional: Vec::new() }))
}

/// Those that a graph without data would offer. A cluster's first release may be any.
fn of_folder(folder: &std::path::Path, current: Option<&str>) -> Result<Vec<Release>, Failure> {
    let mut all = shelf(folder, LOCAL_REPOSITORY).map_err(Failure::remote_failed)?;
    all.retain(|it| current.is_none_or(|current| it.previous.iter().any(|version| version == current)));
    all.sort_by_cached_key(|it| std::cmp::Reverse(semver::Version::parse(&it.version).ok()));
    Ok(all.into_iter().map(|it| Release { version: it.version, image: it.payload, ..Release::default() }).collect())
}

/// What the channel has, if that is one hop away, and the newest patch of each minor on the way to it.
async fn of_distribution(operator: &Operator<'_>, running: &Version, channel: &str) -> Result<Vec<Release>, Failure> {
    let (flavor, mut versions) = (running.flavor(), Vec::new());
    let source = operator.args.artifacts.source(flavor);
    let resolve =
        async |request| source.resolve(flavor, &request).await.map_err(|it| Failure::remote_failed(chain(&it)));
    let head = resolve(VersionRequest::Channel(channel.to_owned())).await?;
    let ahead = head.minors_ahead_of(running);
    versions.extend((ahead <= 1).then_some(head));
    for step in [1, 0].into_iter().filter(|step| i64::from(*step) < ahead) {
        let minor = running.minor.saturating_add(step);
        versions.push(resolve(VersionRequest::NewestPatch { major: running.major, minor }).await?);
    }
    Ok(versions
        .iter()
        .filter(|it| *it > running)
        .map(|it| Release { version: it.semantic(), ..Release::default() })
        .collect())
}
