//! A Plan's status, and the Events that a change of it is worth.

use refit_model::{
    ledger::FailureKind,
    progress::{NodeProgress, Wait},
    text::{printable, some_of},
};

use crate::{
    Board, Condition, Entry, Scene, Status,
    board::OUTSIDE_WINDOW,
    names::{HOSTNAME_LABEL, rollout_of},
};

const MAX_MESSAGE_CHARS: usize = 1500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

/// `elsewhere` is what the cluster's own upgrade is doing or waiting for, where that concerns this Plan.
pub fn status(board: &Board, entry: &Entry, scene: Scene<'_>, elsewhere: Option<&str>) -> Status {
    let (plan, old) = (&entry.plan, &entry.plan.status);
    let condition = |name: &str, (holds, reason, message): (bool, &str, String)| {
        let status = if holds { "True" } else { "False" }.to_owned();
        let message: String = printable(&message).chars().take(MAX_MESSAGE_CHARS).collect();
        let same = old.condition(name).filter(|it| it.status == status && it.message == message);
        let time = same.map_or_else(|| scene.now.strftime("%FT%TZ").to_string(), |it| it.last_update_time.clone());
        Condition { r#type: name.to_owned(), status, reason: reason.to_owned(), message, last_update_time: time }
    };
    let unless =
        |error: Option<&String>, reason| error.map_or((true, reason, String::new()), |it| (false, "Error", it.clone()));
    let source = if plan.spec.version.is_empty() { "Channel" } else { "Version" };
    let holders = scene.ledger.slots.iter().filter(|(_, slot)| rollout_of(&slot.rollout) == Some(plan.name()));
    let hostname = |name: &String| {
        scene.snapshot.nodes.get(name).and_then(|it| it.labels.get(HOSTNAME_LABEL)).unwrap_or(name).to_owned()
    };
    let applying: Vec<_> = holders.map(|(name, _)| hostname(name)).collect();
    Status {
        latest_version: entry.latest.as_ref().map(|it| it.version.clone()).or(old.latest_version.clone()),
        latest_hash: entry.latest.as_ref().map(|it| it.hash.clone()).or(old.latest_hash.clone()),
        conditions: vec![
            condition("Complete", completion(board, entry, scene, !applying.is_empty(), elsewhere)),
            condition("Validated", unless(entry.rules.as_ref().err(), "PlanIsValid")),
            condition("LatestResolved", unless(entry.unresolved.as_ref(), source)),
        ],
        applying: Some(applying).filter(|applying| !applying.is_empty()),
    }
}

fn completion(
    board: &Board,
    entry: &Entry,
    scene: Scene<'_>,
    is_applying: bool,
    elsewhere: Option<&str>,
) -> (bool, &'static str, String) {
    let Some(rollout) = entry.rollout_name().filter(|_| entry.rules.is_ok()) else {
        return (false, "NotReady", "plan is not valid and resolved".to_owned());
    };
    let (progress, is_own) = (&scene.ledger.progress, |name: &str| rollout_of(name) == Some(entry.plan.name()));
    let describe = |it: &NodeProgress| {
        format!("{}: {}", it.node, it.waiting.as_ref().map_or(it.phase.to_string(), ToString::to_string))
    };
    let nodes: Vec<_> = progress.nodes.iter().filter(|node| is_own(&node.rollout)).map(describe).collect();
    let failures = scene.ledger.failures.iter().filter(|failure| failure.rollout == rollout);
    if let Some(failure) = failures.min_by_key(|failure| !failure.halts()) {
        let repairs = progress
            .nodes
            .iter()
            .filter(|it| is_own(&it.rollout) && matches!(it.waiting, Some(Wait::Repair { .. })))
            .map(describe);
        let said = if failure.message.starts_with("Job ") { failure.message.clone() } else { failure.to_string() };
        return (
            false,
            if failure.kind == FailureKind::Backup { "Blocked" } else { "JobFailed" },
            [said].into_iter().chain(repairs).collect::<Vec<_>>().join("; "),
        );
    }
    if is_applying {
        return (false, "SyncJob", nodes.join("; "));
    }
    if entry.due(scene.snapshot).is_empty() {
        let remark = match entry.plan.spec.concurrency {
            _ if entry.chosen(scene.snapshot).is_empty() => "spec.nodeSelector matches no node",
            ..=0 => "spec.concurrency lets no node start",
            _ => "",
        };
        return (true, "Complete", remark.to_owned());
    }
    let scheduled = progress.rollouts.iter().find(|it| it.name == rollout).and_then(|it| it.waiting.as_ref());
    let wait =
        elsewhere.map(str::to_owned).or_else(|| board.wait_of(entry, scene)).or(scheduled.map(ToString::to_string));
    match (entry.blocker.clone().or_else(|| board.native_obstacle(entry, scene)), wait) {
        (Some(blocker), _) => (false, "Blocked", blocker),
        (None, Some(wait)) => (false, "Waiting", wait),
        (None, None) => (false, "Resolved", String::new()),
    }
}

/// With upstream's reasons and words, which people's alerts match.
pub fn notices(old: &Status, new: &Status) -> Vec<Notice> {
    let (version, hash) =
        (new.latest_version.as_deref().unwrap_or_default(), new.latest_hash.as_deref().unwrap_or_default());
    let normal = |reason, message| Some(Notice { is_warning: false, reason, message });
    let warning = |reason, message| Some(Notice { is_warning: true, reason, message });
    let notice = |it: &Condition| {
        let before = old.condition(&it.r#type);
        let is_new = before.is_none_or(|before| (&before.status, &before.reason) != (&it.status, &it.reason));
        let says_more = is_new || before.is_some_and(|before| before.message != it.message);
        let has_moved = is_new || old.latest_hash != new.latest_hash;
        let said = &it.message;
        match (it.r#type.as_str(), it.reason.as_str()) {
            ("Validated", "Error") if says_more => {
                warning("ValidateFailed", format!("Failed to validate plan: {said}"))
            }
            ("Validated", _) if is_new => normal("Validated", "Plan is valid".to_owned()),
            ("LatestResolved", "Error") if says_more => {
                warning("ResolveFailed", format!("Failed to resolve latest version: {said}"))
            }
            ("LatestResolved", source @ ("Version" | "Channel")) if has_moved => {
                normal("Resolved", format!("Resolved latest version from Spec.{source}: {version}"))
            }
            ("Complete", "JobFailed") if says_more => warning("JobFailed", said.clone()),
            ("Complete", "Blocked") if says_more => warning("Blocked", said.clone()),
            ("Complete", "Waiting") if says_more && said == OUTSIDE_WINDOW => normal(
                "Waiting",
                format!("Waiting for start of Spec.Window to sync Jobs for version {version}. Hash: {hash}"),
            ),
            ("Complete", "SyncJob") if old.applying != new.applying => {
                let nodes = new.applying.as_deref().unwrap_or_default();
                let nodes = if nodes.len() > 20 { some_of(nodes) } else { nodes.join(",") };
                normal("SyncJob", format!("Jobs synced for version {version} on Nodes {nodes}. Hash: {hash}"))
            }
            ("Complete", "Complete") if has_moved => {
                normal("Complete", format!("Jobs complete for version {version}. Hash: {hash}"))
            }
            _ => None,
        }
    };
    new.conditions.iter().rev().filter_map(notice).collect()
}
