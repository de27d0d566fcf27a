//! How the upgrade stands, as the ClusterVersion's conditions.

use std::{cell::RefCell, convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use jiff::Timestamp;
use refit_engine::{
    Event,
    world::{Cluster, Refusal, Write},
};
use refit_model::{
    Version,
    finding::Finding,
    ledger::{Failure, Ledger},
    progress::Progress,
    text::some_of,
    version::VersionRequest,
};
use refit_release::VersionObject;

use super::{RETRY_ANNOTATION, Wanted};
use crate::operator::{Operator, plans::Steward};

const PUBLISH_EVERY: Duration = Duration::from_secs(2);
const NAMED_BLOCKERS: usize = 3;

/// The reason and the message of the conditions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State(pub(super) &'static str, pub(super) String);

impl State {
    pub fn idle() -> Self {
        Self("Idle", String::new())
    }

    pub fn is_idle(&self) -> bool {
        self.0 == "Idle"
    }

    pub fn is_failing(&self) -> bool {
        ["Blocked", "Halted", "OnHold"].contains(&self.0)
    }

    pub(super) fn is_halted(&self) -> bool {
        self.0 == "Halted"
    }

    pub fn message(&self) -> &str {
        &self.1
    }
}

pub(super) fn halted(failures: &[Failure]) -> State {
    let said = Failure::listed(failures);
    if failures.iter().all(Failure::has_changed_nothing) {
        State("Blocked", said)
    } else {
        State("Halted", format!("{said}; then `refit retry`"))
    }
}

pub(super) fn how_to_retry() -> String {
    format!("annotate the ClusterVersion with {RETRY_ANNOTATION}=now")
}

/// They were skipped or out of its scope, or have joined since.
pub fn ended_without(target: &Version, nodes: &[impl AsRef<str>]) -> String {
    format!("the upgrade to {target} has ended without {}; to go on, {}", some_of(nodes), how_to_retry())
}

pub(super) fn verdict(request: &VersionRequest, findings: &[Finding]) -> State {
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
pub(super) async fn keep_publishing(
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
pub(super) async fn publish(operator: &Operator<'_>, state: &State) -> Result<()> {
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
            let (is_idle, now) = (state.is_idle(), Timestamp::now());
            let reached = status
                .history
                .last_completed()
                .filter(|_| is_idle && message.is_empty())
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
