//! The upgrade that the ClusterVersion asks for, that its release brings, or that a Plan hands over.

use std::{cell::RefCell, convert::Infallible, time::Duration};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use refit_engine::{
    Engine, Event, Outcome, Setup,
    world::{Cluster, ReadError, Refusal, Write},
};
use refit_model::{
    Snapshot, Version,
    control::Control,
    finding::{Finding, Waiver},
    goal::ClusterVersion,
    ledger::{Failure, Ledger},
    progress::Progress,
    text::{chain, some_of},
    version::VersionRequest,
};
use refit_release::{Part, VersionObject, Wish};

use super::{Operator, plans::Steward};
use crate::{
    commands::{Prepared, get_ready},
    queries,
};

/// Asks for one more try, and is removed when that begins.
pub const RETRY_ANNOTATION: &str = "refit.dev/retry";
/// The id of the rollback after which a person has said `refit resume`.
pub const RESUMED_ANNOTATION: &str = "refit.dev/resumed";
const PUBLISH_EVERY: Duration = Duration::from_secs(2);
const NAMED_BLOCKERS: usize = 3;

/// As read at the start of a round.
pub struct Wanted {
    /// Empty if there is none.
    object: VersionObject,
    version: Option<ClusterVersion>,
    next: Next,
    waivers: Vec<Waiver>,
    /// Its release has not come to the nodes' level.
    spares_workers: bool,
    /// What of the ledger a person can change.
    wishes: (Control, Vec<Failure>, usize),
}

enum Next {
    Pursue(VersionRequest),
    Rest(State),
}

/// The reason and the message of the conditions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State(&'static str, String);

impl State {
    pub fn idle() -> Self {
        Self("Idle", String::new())
    }

    pub fn is_failing(&self) -> bool {
        ["Blocked", "Halted", "OnHold"].contains(&self.0)
    }

    pub fn message(&self) -> &str {
        &self.1
    }
}

impl Wanted {
    pub async fn read(
        operator: &Operator<'_>,
        native: Option<(Version, Vec<Waiver>)>,
        snapshot: &Snapshot,
        ledger: &Ledger,
    ) -> Result<Self, ReadError> {
        let object = operator.versions().read().await?.unwrap_or_default();
        let version = operator.live.load::<ClusterVersion>().await?;
        let (native, of_plan) = native.unzip();
        let waivers = object.waivers().into_iter().chain(of_plan.into_iter().flatten()).collect();
        let is_own = version.as_ref().is_some_and(|version| version.goal.id == ledger.goal);
        let ledger = if is_own { ledger } else { &Ledger::default() };

        let release = object.status.accepted().and_then(|it| Some((it.kubernetes.clone()?, Part::open_at(it.level))));
        let spares_workers = native.is_none() && release.as_ref().is_some_and(|(_, open)| *open != Some(Part::Nodes));
        let of_release = release
            .filter(|_| !object.is_paused())
            .filter(|(target, open)| open.is_some_and(|it| !it.unfinished(target, snapshot, ledger).is_empty()));
        let wish = match (native.or(of_release.map(|(target, _)| target)), object.wish()) {
            (Some(version), _) => Some(Ok(VersionRequest::Exact(version))),
            (None, Wish::Kubernetes(text)) => Some(text.parse()),
            (None, _) => None,
        };
        let is_resumed =
            |it: &ClusterVersion| it.is_over() && object.annotation(RESUMED_ANNOTATION) == Some(&it.goal.id);
        let retries = object.annotation(RETRY_ANNOTATION).is_some() || version.as_ref().is_some_and(is_resumed);
        let is_halfway = |it: &ClusterVersion| {
            !it.is_over()
                && it.goal.is_operators
                && ledger.control != Control::Abort
                && ledger.slots.is_empty()
                && Part::ControlPlane.unfinished(it.goal.target(), snapshot, ledger).is_empty()
        };
        let next = match wish.transpose() {
            Err(error) if version.as_ref().is_none_or(ClusterVersion::is_over) => {
                Next::Rest(State("Blocked", format!("spec.desiredUpdate.version: {error}")))
            }
            _ if spares_workers && version.as_ref().is_some_and(is_halfway) => Next::Rest(State::idle()),
            wish => next(wish.ok().flatten(), version.as_ref(), retries, snapshot, ledger),
        };
        let wishes = (ledger.control, ledger.failures.clone(), ledger.skipped.len());
        Ok(Self { version, next, waivers, spares_workers, wishes, object })
    }

    pub fn is_under_way(&self) -> bool {
        self.version.as_ref().is_some_and(|version| !version.is_over())
    }

    fn asks_for_retry(&self) -> bool {
        self.object.annotation(RETRY_ANNOTATION).is_some()
    }

    pub fn occasion(&self) -> Option<String> {
        let Next::Pursue(request) = &self.next else { return None };
        let goal = self.version.as_ref().map(|version| &version.goal.id);
        // A message may have a figure that is another each time.
        let (control, failures, skipped) = &self.wishes;
        let failures = Vec::from_iter(failures.iter().map(|failure| (failure.kind, &failure.host)));
        Some(format!(
            "{request} {goal:?} {:?} {control:?} {failures:?} {skipped} {} {}",
            self.waivers,
            self.spares_workers,
            self.asks_for_retry()
        ))
    }

    pub fn describe(&self) -> Option<String> {
        match &self.next {
            Next::Pursue(request) => Some(format!("would check the cluster, and upgrade it to {request}")),
            Next::Rest(State(_, message)) => Some(message.clone()).filter(|message| !message.is_empty()),
        }
    }

    /// For a Plan that waits for it.
    pub fn standing(&self) -> Option<String> {
        let told =
            ["Progressing", "Failing"].into_iter().find_map(|name| self.object.status.conditions.that_is(name, true));
        let under_way = self.version.as_ref().filter(|it| !it.is_over());
        told.map(|it| it.message.clone())
            .or(under_way.map(|it| format!("the upgrade to {} is under way", it.goal.target())))
    }

    /// What an attempt has left in the conditions stands until the next.
    pub async fn tell(&self, operator: &Operator<'_>, in_the_way: Option<&str>) -> Result<()> {
        let state = match (&self.next, in_the_way) {
            (Next::Rest(state), _) => state,
            (Next::Pursue(request), Some(node)) => {
                let message = format!("the upgrade to {request} waits for a Plan, which has {node} out of service");
                return publish(operator, &State("Blocked", message)).await;
            }
            (Next::Pursue(_), None) => return Ok(()),
        };
        if self.asks_for_retry() {
            forget_retry(operator).await?;
        }
        publish(operator, state).await
    }

    pub async fn pursue(&self, operator: &Operator<'_>, steward: &mut Steward<'_>) -> Result<()> {
        let Next::Pursue(request) = &self.next else { return Ok(()) };
        // `None` while the checks run, so that a blocker does not flicker with each new look at it.
        let working = RefCell::new(None);
        let outcome = tokio::select! {
            outcome = Box::pin(self.attempt(operator, request, &working)) => outcome,
            never = keep_publishing(operator, steward, &working) => match never {},
        };
        let state = outcome.unwrap_or_else(|error| {
            State("Blocked", format!("cannot upgrade to {request}: {}", chain(error.as_ref())))
        });
        publish(operator, &state).await
    }

    async fn attempt(
        &self,
        operator: &Operator<'_>,
        request: &VersionRequest,
        working: &RefCell<Option<Version>>,
    ) -> Result<State> {
        let (live, (control, failures, _)) = (operator.live, &self.wishes);
        let mut args = operator.settings.continuation(request)?;
        args.waive.extend(self.waivers.iter().cloned());
        let setup = match self.version.as_ref().filter(|it| !it.is_over() && *control == Control::Abort) {
            Some(version) => Setup::resuming(
                operator.holder.clone(),
                live.cluster.identity(),
                version.goal.clone(),
                args.policy.policy(),
            ),
            None => match Box::pin(get_ready(live, &args)).await? {
                Err(host) => {
                    return Ok(State(
                        "OnHold",
                        format!("a restore has left a hold on {host}; `refit resume` lifts it"),
                    ));
                }
                Ok((findings, Prepared::No(_))) => return Ok(verdict(request, &findings)),
                Ok((findings, Prepared::Ready(ready))) => {
                    findings
                        .iter()
                        .for_each(|finding| crate::view::warning(&format!("{}: {}", finding.rule, finding.summary)));
                    ready.setup(live.cluster.identity(), operator.holder.clone())
                }
            },
        };
        // The checks and the downloads have taken minutes, in which a person may have thought again.
        let (now, goal) = (operator.versions().read().await?.unwrap_or_default(), live.load::<ClusterVersion>().await?);
        let id = |version: &Option<ClusterVersion>| version.as_ref().map(|it| it.goal.id.clone());
        let wishes = |it: &VersionObject| (it.spec.desired_update.clone(), it.is_paused());
        if wishes(&now) != wishes(&self.object) || id(&goal) != id(&self.version) {
            return Ok(State::idle());
        }
        let retry = failures.iter().filter(|failure| self.asks_for_retry() || failure.has_changed_nothing()).cloned();
        let mut setup = Setup { retry: retry.collect(), spares_workers: self.spares_workers, ..setup };
        (setup.goal.is_operators, setup.hooks.gate) = (true, queries::sentinel(&args.policy)?);
        if self.asks_for_retry() {
            forget_retry(operator).await?;
        }

        let target = working.borrow_mut().insert(setup.goal.target().clone()).clone();
        let report = |event| {
            operator.herald.hear(&event);
            operator.notices.of_engine(event)
        };
        let (goal, engine) = (setup.goal.clone(), Engine::new(operator.world(), setup, &report));
        Ok(match operator.herald.around(&goal, Box::pin(engine.run())).await {
            Outcome::Completed => {
                operator.notices.of_version(&self.object, false, "Completed", format!("Kubernetes is at {target}"));
                State::idle()
            }
            // One that was set meanwhile would begin it anew.
            Outcome::Aborted => forget_retry(operator).await.map(|()| State::idle())?,
            Outcome::Displaced | Outcome::Halfway => State::idle(),
            Outcome::Halted(failures) => halted(&failures),
            Outcome::Stopped(reason) => bail!(reason),
        })
    }
}

fn next(
    wish: Option<VersionRequest>,
    version: Option<&ClusterVersion>,
    retries: bool,
    snapshot: &Snapshot,
    ledger: &Ledger,
) -> Next {
    let rest = |reason, message| Next::Rest(State(reason, message));
    let again = format!("annotate the ClusterVersion with {RETRY_ANNOTATION}=now");
    match (version, wish) {
        (Some(version), _) if !version.is_over() => match version.goal.target() {
            target if !version.goal.is_operators => {
                rest("Elsewhere", format!("the move to {target} is left to the command line, which began it"))
            }
            target if retries || ledger.control == Control::Abort => {
                Next::Pursue(VersionRequest::Exact(target.clone()))
            }
            _ if !ledger.failures.iter().all(Failure::has_changed_nothing) && !is_moving(ledger) => {
                Next::Rest(halted(&ledger.failures))
            }
            target => Next::Pursue(VersionRequest::Exact(target.clone())),
        },
        (_, None) => Next::Rest(State::idle()),
        (_, Some(wish)) if snapshot.kubelet_versions().all(|(_, kubelet)| wish.admits(kubelet)) => {
            Next::Rest(State::idle())
        }
        (Some(version), Some(wish)) if !retries => match &version.goal {
            goal if wish.admits(goal.target()) && version.is_complete() => Next::Rest(State::idle()),
            goal if wish.admits(goal.target()) => {
                rest("OnHold", format!("the upgrade to {wish} was aborted; to begin anew, {again}"))
            }
            // Git would ask for it again at once.
            goal if goal.undoes.is_some() && wish.admits(&goal.from) => {
                rest("OnHold", format!("the upgrade to {wish} was rolled back, and waits for `refit resume`"))
            }
            _ => Next::Pursue(wish),
        },
        (_, Some(wish)) => Next::Pursue(wish),
    }
}

fn is_moving(ledger: &Ledger) -> bool {
    ledger.slots.keys().any(|host| !ledger.is_parked(host))
}

fn halted(failures: &[Failure]) -> State {
    let said = some_of(&Vec::from_iter(failures.iter().map(ToString::to_string)));
    if failures.iter().all(Failure::has_changed_nothing) {
        State("Blocked", said)
    } else {
        State("Halted", format!("{said}; then `refit retry`"))
    }
}

fn verdict(request: &VersionRequest, findings: &[Finding]) -> State {
    blockers_in(findings)
        .map_or(State::idle(), |blockers| State("Blocked", format!("cannot upgrade to {request}: {blockers}")))
}

pub fn blockers_in(findings: &[Finding]) -> Option<String> {
    let describe = |it: &Finding| {
        let remedy = it.remedies.first().map(|remedy| format!(" ({})", remedy.text)).unwrap_or_default();
        format!("{}: {}{remedy}", it.rule, it.summary)
    };
    let mut blockers: Vec<_> = findings.iter().filter(|finding| finding.blocks()).map(describe).collect();
    let more = blockers.drain(blockers.len().min(NAMED_BLOCKERS)..).count();
    blockers.extend((more > 0).then(|| format!("and {more} more")));
    (!blockers.is_empty()).then(|| blockers.join("; "))
}

/// The engine says why if the API is away, so failures here go unmentioned.
async fn keep_publishing(
    operator: &Operator<'_>,
    steward: &mut Steward<'_>,
    working: &RefCell<Option<Version>>,
) -> Infallible {
    loop {
        tokio::time::sleep(PUBLISH_EVERY).await;
        let Some(target) = working.borrow().clone() else { continue };
        let published = async {
            publish(operator, &progressing(&target, &operator.notices.progress())).await?;
            let (snapshot, ledger) = (operator.live.cluster.observe(&[]).await?, Ledger::default());
            steward.read().await?;
            steward.publish_beside(&snapshot, &ledger, &Wanted::read(operator, None, &snapshot, &ledger).await?).await;
            anyhow::Ok(())
        };
        let _ = published.await;
    }
}

fn progressing(target: &Version, progress: &Progress) -> State {
    let (done, total) = progress.rollouts.iter().fold((0, 0), |(done, total), it| (done + it.done, total + it.total));
    let nodes = Vec::from_iter(progress.nodes.iter().map(|node| format!("{} is {}", node.node, node.phase)));
    let wait =
        progress.rollouts.iter().find_map(|it| it.waiting.as_ref()).map_or("starting".to_owned(), ToString::to_string);
    let now = if nodes.is_empty() { wait } else { some_of(&nodes) };
    State("Upgrading", format!("working towards {target}: {done} of {total} steps done; {now}"))
}

/// Where the cluster follows a release, the conditions are the release's, which quotes this state.
async fn publish(operator: &Operator<'_>, state: &State) -> Result<()> {
    let (versions, State(reason, message), is_failing) = (operator.versions(), state, state.is_failing());
    let before = operator.upgrade.replace(state.clone());
    operator.metrics.upgrade.clear();
    operator.metrics.upgrade.get_or_create(&[("state", reason)]).set(1);
    if versions.read().await?.is_none() {
        return match versions.cluster.create(&versions.group.versions(), &versions.group.blank_version()).await {
            Write::Done(()) | Write::Refused(Refusal::Conflict) => Ok(()),
            failed => failed.done().map_err(anyhow::Error::msg).context("run `refit install`"),
        };
    }
    let write = |VersionObject { status, .. }: &mut VersionObject| {
        if status.accepted().is_none() {
            let (is_idle, now) = (*reason == "Idle", Timestamp::now());
            let reached = status
                .history
                .last_completed()
                .filter(|_| is_idle)
                .map(|it| format!("Cluster version is {}", it.version));
            status.conditions.set(
                "Progressing",
                Some(!is_failing && !is_idle),
                reason,
                reached.as_ref().unwrap_or(message),
                now,
            );
            status.conditions.set("Failing", Some(is_failing), reason, if is_failing { message } else { "" }, now);
        }
    };
    let object = versions.amend(write).await?;
    let notify = |is_warning, reason, message| operator.notices.of_version(&object, is_warning, reason, message);
    for event in operator.notices.take_news() {
        match event {
            Event::NodeDone { host, rollout } => notify(false, "NodeDone", format!("{host} is through {rollout}")),
            Event::BackedUp(backup) => notify(false, "BackedUp", format!("{} is verified", backup.name)),
            _ => {}
        }
    }
    if is_failing && before != *state || *reason == "Upgrading" && before.0 != "Upgrading" {
        notify(is_failing, reason, message.clone());
    }
    operator.notices.send().await;
    Ok(())
}

async fn forget_retry(operator: &Operator<'_>) -> Result<()> {
    operator.versions().annotate(RETRY_ANNOTATION, None).await
}
