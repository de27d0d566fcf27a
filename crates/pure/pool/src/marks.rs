//! A node's annotations.

use refit_machine::PREFIX;
use refit_model::{
    ledger::{Failure, FailureKind, Phase},
    node::{ConfigMarks, Node},
    text::printable,
};
use serde_json::{Value, json};

use crate::{Crew, Scene, names};

pub(crate) const DONE: &str = "Done";
pub(crate) const DEGRADED: &str = "Degraded";
const MAX_REASON_CHARS: usize = 2000;

impl<'a> Scene<'a> {
    /// As they should be.
    pub fn marks(&self, crew: &Crew<'a>, node: &Node) -> ConfigMarks {
        let (mut marks, bound_for) = (node.config.clone(), self.bound_for(node));
        // Another name for what the host has takes no visit.
        if let Some(target) = crew.target.filter(|_| bound_for.is_none() && self.needs(crew, node).is_none()) {
            marks.current.clone_from(&target.name);
        }
        let failures = Vec::from_iter(self.failures(crew).filter(|it| it.host.as_ref() == Some(&node.name)));
        let has_tried = failures.iter().any(|failure| !failure.has_changed_nothing());
        let target = crew.entry.target.as_deref().filter(|_| has_tried || marks.current.is_empty());
        marks.desired = bound_for.or(target).unwrap_or(&marks.current).to_owned();

        let drift = self.audit_of(node).filter(|it| bound_for.is_none() && !it.audit.drift.is_empty());
        let drift = drift.map(|it| match crew.pool.repairs_drift && self.repairs(node, crew.pool).is_empty() {
            true => format!("the last repair is too recent for another, so find what changes it: {}", it.report),
            false => it.report.clone(),
        });
        let is_going_back = self.ledger.slots.get(&node.name).is_some_and(|it| names::goes_back(&it.rollout));
        // A refusal to stage is of that very drift, and has no diff.
        let told = failures
            .iter()
            .filter(|it| it.kind != FailureKind::Staging || drift.is_none())
            .map(|it| reason(it, is_going_back));
        let reasons = Vec::from_iter(told.chain(drift.clone()));
        marks.reason = printable(&reasons.join("; ")).chars().take(MAX_REASON_CHARS).collect();
        let state = if bound_for.is_some() { "Working" } else { DONE };
        marks.state = if reasons.is_empty() { state } else { DEGRADED }.to_owned();

        let phase = bound_for.and(self.ledger.slots.get(&node.name)).map(|slot| slot.phase);
        let (drain, uncordon) = (format!("drain-{}", marks.desired), format!("uncordon-{}", marks.desired));
        (marks.desired_drain, marks.applied_drain) = match (phase, node.claim.is_some()) {
            (Some(Phase::Draining), _) => (drain, format!("uncordon-{}", marks.current)),
            (Some(Phase::Applying | Phase::Proving), true) => (drain.clone(), drain),
            (Some(Phase::Returning | Phase::PuttingBack), true) => (uncordon, drain),
            _ => (uncordon.clone(), uncordon),
        };
        marks
    }
}

/// Without the node's name where upstream has none, so that one cause reads the same everywhere.
fn reason(Failure { kind, host, message, .. }: &Failure, is_going_back: bool) -> String {
    match kind {
        FailureKind::Staging => format!("the rehearsal failed, and nothing has changed: {message}"),
        FailureKind::Reverted if is_going_back => format!("the config is being undone: {message}"),
        FailureKind::Reverted => format!("the config was undone: {message}"),
        FailureKind::WouldNotDrain => {
            format!("failed to drain node: {}: {message}", host.as_deref().unwrap_or_default())
        }
        _ => message.clone(),
    }
}

/// A merge patch that gives the node these marks, unless it has changed since it was read.
pub fn annotations(node: &Node, marks: &ConfigMarks) -> Value {
    let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let upstreams = [
        ("currentConfig", known(&marks.current)),
        ("desiredConfig", known(&marks.desired)),
        ("state", known(&marks.state)),
        ("reason", Some(marks.reason.clone())),
        ("desiredDrain", known(&marks.desired_drain)),
        ("lastAppliedDrain", known(&marks.applied_drain)),
    ];
    let mut annotations = Value::from_iter(upstreams.map(|(key, value)| (format!("{PREFIX}{key}"), value)));
    annotations[names::SERIAL_ANNOTATION] = marks.serial.to_string().into();
    annotations[names::REPAIRED_ANNOTATION] = json!(marks.repaired);
    json!({"metadata": {"resourceVersion": node.revision.0, "annotations": annotations}})
}
