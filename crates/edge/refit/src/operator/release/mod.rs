//! Keeps the cluster at its release, and takes it to the next.
//!
//! ```text
//! read ─► accept what the spec asks for ─► repair the finished levels ─► apply the present one ─► write the status
//! ```
//!
//! It runs beside the work on nodes. The two meet in the saved level, which says how far Kubernetes may go.

mod acceptance;
mod apply;
mod cause;
mod source;

use std::{convert::Infallible, rc::Rc, sync::Arc, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use refit_engine::{
    intervene,
    world::{Cluster, ReadError},
};
use refit_model::{
    Version,
    control::{Control, Intervention},
    dossier::ObjectId,
    goal::ClusterVersion,
    history::Accepted,
    ledger::Ledger,
    text::{chain, some_of},
};
use refit_release::{Awaited, Manifest, Part, Payload, Report, Surroundings, VersionObject, Wish};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

pub use self::source::KEYS;
use self::{
    apply::{Applier, Pass},
    cause::Inquiry,
};
use super::{BREATH, LOOK_EVERY, Operator, RETRY_AFTER, backoff::Backoff, pools, upgrade::ended_without};
use crate::{live::SystemClock, view};

/// While a level is being applied. Its objects may be of any kind, so they are not watched.
const POLL_EVERY: Duration = Duration::from_secs(2);

pub async fn keep(operator: &Operator<'_>) -> Infallible {
    let (group, bell) = (operator.group.get(), Arc::default());
    let _wakeups =
        operator.live.cluster.wake_at_changes(vec![(group.versions(), None), (group.operators(), None)], &bell);
    let (mut keeper, mut last_error) = (Keeper::new(operator), None);
    loop {
        let outcome = Box::pin(keeper.look()).await.map_err(|error| chain(error.as_ref()));
        outcome
            .as_ref()
            .err()
            .filter(|it| last_error.as_ref() != Some(*it))
            .into_iter()
            .for_each(|it| view::warning(it));
        operator.notices.send().await;
        let _ = timeout(*outcome.as_ref().unwrap_or(&RETRY_AFTER), bell.notified()).await;
        last_error = outcome.err();
        sleep(BREATH).await;
    }
}

struct Keeper<'a> {
    operator: &'a Operator<'a>,
    applier: Applier<'a>,
    inquiry: Inquiry,
    accepting: Backoff,
    loading: Backoff,
    /// By its digest. It is fetched again after a restart.
    loaded: Option<(String, Result<Rc<Payload>, String>)>,
    /// The last pass over the finished levels, with its occasion and the time of the next.
    kept: Option<(String, Instant, Pass)>,
}

impl<'a> Keeper<'a> {
    fn new(operator: &'a Operator<'a>) -> Self {
        Self {
            operator,
            applier: Applier::new(operator.versions()),
            inquiry: Inquiry::default(),
            accepting: Backoff::default(),
            loading: Backoff::default(),
            loaded: None,
            kept: None,
        }
    }

    /// Returns how long the next may wait.
    async fn look(&mut self) -> Result<Duration> {
        let Some(version) = self.operator.versions().read().await? else { return Ok(LOOK_EVERY) };
        let (surroundings, wish) = (self.surroundings(&version).await?, version.wish());
        let upgradeable = surroundings.objection(&version);
        let running = self.running_kubernetes(&version).await?;
        // The history begins with what the cluster ran before.
        let is_known = running.is_none() || version.status.history.head().is_some();
        let occasion = (is_known && matches!(wish, Wish::Release(_)))
            .then(|| format!("{wish:?} {:?} {:?} {upgradeable:?}", version.spec, version.metadata.annotations));
        if let (true, Wish::Release(request)) = (self.accepting.is_due(occasion.clone()), &wish) {
            let accepted = acceptance::consider(self.operator, &version, request, upgradeable.as_ref()).await?;
            self.accepting.note(occasion);
            if let Some((digest, payload)) = accepted {
                (self.loaded, self.kept) = (Some((digest, Ok(Rc::new(payload)))), None);
                return Ok(Duration::ZERO);
            }
        }

        let (report, next) = match version.status.accepted() {
            Some(accepted) => self.advance(&version, accepted, &surroundings).await?,
            None => (None, None),
        };
        let now = Timestamp::now();
        let write = |stored: &mut VersionObject| {
            let status = &mut stored.status;
            // A restore may have come between.
            if status.accepted() != version.status.accepted() {
                return;
            }
            match next {
                Some(Next::Level(level)) => status.own().release.iter_mut().for_each(|it| it.level = level),
                Some(Next::End) => status.history.complete(now),
                None => {}
            }
            report.iter().for_each(|report| report.write(&mut status.conditions, now));
            running.iter().for_each(|(version, is_everywhere)| status.find_at(version, *is_everywhere, now));
            let upgradeable = surroundings.objection(stored);
            stored.status.sum_up(&version, upgradeable.as_ref(), now);
        };
        let before = self.operator.versions().amend(write).await?;
        self.tell(&before, report.as_ref(), next, now);
        Ok(match (next, report) {
            (Some(_), _) => Duration::ZERO,
            (None, Some(report)) if report.is_updating => POLL_EVERY,
            (None, _) => LOOK_EVERY.min(self.operator.args.releases.resync()),
        })
    }

    /// There is no report when a level ends, since the next look follows at once. Only the last level's end has one.
    async fn advance(
        &mut self,
        version: &VersionObject,
        accepted: &Accepted,
        surroundings: &Surroundings,
    ) -> Result<(Option<Report>, Option<Next>)> {
        let (is_updating, level) = (version.status.is_updating(), accepted.level);
        let mut report = Report { version: accepted.version.clone(), is_updating, ..Report::default() };
        let payload = match self.payload(accepted).await {
            Ok(payload) => payload,
            Err(error) => {
                let lack = Awaited::apart("its image", "RetrievePayload", error).failing_if(true);
                return Ok((Some(Report { awaited: vec![lack], ..report }), None));
            }
        };
        (report.done, report.total) = (payload.count(|it| it < level), payload.count(|_| true));
        if version.is_paused() {
            report.awaited.push(Awaited::apart("`refit resume`", "Paused", String::new()));
            return Ok((Some(report), None));
        }

        report.awaited = self.repair(version, accepted, &payload, surroundings).await;
        let (mut pass, parts) = match is_updating {
            true => (
                self.applier.update(&payload, level, &version.spec).await,
                Vec::from_iter(payload.parts().filter(|it| it.level() == level)),
            ),
            false => (Pass::default(), Vec::from_iter(payload.parts().last())),
        };
        for (part, target) in parts.into_iter().zip(&accepted.kubernetes) {
            match self.kubernetes(part, target).await? {
                None => pass.done += 1,
                Some(awaited) => pass.awaited.extend((is_updating || awaited.is_failure).then_some(awaited)),
            }
        }
        let later = payload.levels().into_iter().find(|later| *later > level);
        // Only at the end, since no pool moves while an upgrade of Kubernetes is between its two levels.
        if is_updating
            && later.is_none()
            && pass.awaited.is_empty()
            && payload.manifests().any(Manifest::is_of_machines)
        {
            pass.awaited = pools::awaited(self.operator).await?;
        }
        if is_updating && pass.awaited.is_empty() && report.awaited.is_empty() {
            return Ok(match later {
                Some(later) => (None, Some(Next::Level(later))),
                None => (Some(Report { is_updating: false, ..report }), Some(Next::End)),
            });
        }
        report.done += pass.done;
        report.awaited.splice(..0, pass.awaited);
        self.inquiry.complete(self.operator.live, &mut report).await;
        Ok((Some(report), None))
    }

    /// Undoes drift in the finished levels, if that is due. Returns what has failed there.
    async fn repair(
        &mut self,
        version: &VersionObject,
        accepted: &Accepted,
        payload: &Payload,
        surroundings: &Surroundings,
    ) -> Vec<Awaited> {
        let is_updating = version.status.is_updating();
        let health = surroundings.health();
        let occasion = format!(
            "{} {is_updating} {:?} {:?} {health:?}",
            accepted.digest, version.spec, version.metadata.annotations
        );
        let (occasion, due, pass) = match self.kept.take() {
            Some((last, due, pass)) if last == occasion && Instant::now() < due => (last, due, pass),
            _ => {
                let finished = payload.levels().into_iter().filter(|level| !is_updating || *level < accepted.level);
                let pass = self.applier.keep(payload, finished, &version.spec).await;
                let resync = self.operator.args.releases.resync();
                let is_sound = pass.awaited.is_empty() && pass.lingering.is_empty();
                (occasion, Instant::now() + if is_sound { resync } else { resync.min(LOOK_EVERY) }, pass)
            }
        };
        let failures = pass.awaited.iter().filter(|it| it.is_failure).cloned().collect();
        self.kept = Some((occasion, due, pass));
        failures
    }

    async fn payload(&mut self, accepted: &Accepted) -> Result<Rc<Payload>, String> {
        let occasion = Some(accepted.digest.clone());
        match self.loaded.as_ref().filter(|(digest, _)| *digest == accepted.digest) {
            Some((_, loaded)) if loaded.is_ok() || !self.loading.is_due(occasion.clone()) => loaded.clone(),
            _ => {
                let loaded = source::reload(self.operator, accepted).await.map(Rc::new);
                self.loading.note(occasion);
                self.loaded.insert((accepted.digest.clone(), loaded)).1.clone()
            }
        }
    }

    /// The loop for nodes does the work. `None` once that part is through.
    async fn kubernetes(&self, part: Part, target: &Version) -> Result<Option<Awaited>> {
        let live = self.operator.live;
        let latest = live.load::<ClusterVersion>().await?;
        let under_way = latest.as_ref().filter(|it| !it.is_over()).map(|it| &it.goal);
        let ledger = live.load::<Ledger>().await?.filter(|it| under_way.is_some_and(|goal| goal.id == it.goal));
        let (ledger, snapshot) = (ledger.unwrap_or_default(), live.cluster.observe(&[]).await?);
        let needs_no_more = || Part::Nodes.unfinished(target, &snapshot, &Ledger::default()).is_empty();
        let own = under_way.filter(|goal| goal.is_operators && goal.undoes.is_none()).map(|goal| goal.target());
        let is_outdated = own.is_some_and(|own| own < target || own > target && needs_no_more());
        if is_outdated && ledger.control != Control::Abort {
            view::note(&format!("the release wants {target}, so the upgrade under way ends after its running steps"));
            intervene(&live.cluster, &SystemClock, &Intervention::Abort).await?;
        }
        let unfinished = part.unfinished(target, &snapshot, &ledger);
        if unfinished.is_empty() && (part == Part::ControlPlane || under_way.is_none()) {
            return Ok(None);
        }
        let state = self.operator.upgrade.borrow();
        let (nodes, has_ended) =
            (some_of(&unfinished), latest.as_ref().is_some_and(|it| it.is_complete() && it.goal.target() == target));
        let (message, is_failure) = match state.message() {
            _ if has_ended && state.is_idle() => (ended_without(target, &unfinished), true),
            "" if !unfinished.is_empty() => (format!("{nodes} must reach {target}"), false),
            message => (message.to_owned(), state.is_failing()),
        };
        Ok(Some(Awaited::apart(part.name(), "UpgradingKubernetes", message).failing_if(is_failure)))
    }

    /// For a cluster that follows no release: its oldest kubelet, and whether all are at that.
    async fn running_kubernetes(&self, version: &VersionObject) -> Result<Option<(Version, bool)>, ReadError> {
        if version.status.accepted().is_some() {
            return Ok(None);
        }
        let snapshot = self.operator.live.cluster.observe(&[]).await?;
        let kubelets = || snapshot.nodes.values().filter(|it| !it.is_windows()).filter_map(|it| it.kubelet.clone());
        Ok(kubelets().min().map(|oldest| (oldest.clone(), kubelets().all(|it| it == oldest))))
    }

    async fn surroundings(&self, version: &VersionObject) -> Result<Surroundings, ReadError> {
        let cluster = &self.operator.live.cluster;
        if version.status.accepted().is_none() {
            return Ok(Surroundings::default());
        }
        let data = async |namespace: &str, name| {
            let found = cluster.get(&format!("/api/v1/namespaces/{namespace}/configmaps"), name).await?;
            Ok::<Value, ReadError>(found.unwrap_or_default()["data"].take())
        };
        Ok(Surroundings {
            operators: cluster.list(&self.operator.group.get().operators(), None).await?,
            gates: data("openshift-config-managed", "admin-gates").await?,
            acks: data("openshift-config", "admin-acks").await?,
            lingering: self.kept.iter().flat_map(|(.., pass)| &pass.lingering).map(ObjectId::to_string).collect(),
        })
    }

    fn tell(&self, before: &VersionObject, report: Option<&Report>, next: Option<Next>, now: Timestamp) {
        let Some(report) = report else { return };
        let mut after = before.status.conditions.clone();
        report.write(&mut after, now);
        let failing = after.that_is("Failing", true);
        self.operator.metrics.release(&report.version, report.is_updating, failing.is_some());
        if let Some(failing) = failing.filter(|it| Some(*it) != before.status.conditions.get("Failing")) {
            self.operator.notices.of_version(before, true, "ReleaseFailing", failing.message.clone());
        }
        if next == Some(Next::End) {
            self.operator.notices.of_version(
                before,
                false,
                "Completed",
                format!("the cluster is at {}", report.version),
            );
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Level(u32),
    End,
}
