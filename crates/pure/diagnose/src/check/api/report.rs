//! What the rules here add to a report: evidence with lines, and changes with their undo.

use std::collections::BTreeSet;

use refit_model::{
    dossier::{Object, ObjectId, Resident},
    finding::{Evidence, Remedy},
    text::some_of,
};
use serde_json::{Value as Json, json};

use super::Report;
use crate::text::shell::quote;

const MAX_EVIDENCE: usize = 8;

impl Report {
    pub(super) fn citing(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(evidence.into_iter().take(MAX_EVIDENCE.saturating_sub(self.evidence.len())));
        self
    }

    /// A remedy that is `kubectl VERB OBJECT MORE...`.
    pub(super) fn kubectl(mut self, text: &str, verb: &str, object: &ObjectId, more: &[&str]) -> Self {
        self.remedies.push(Remedy {
            text: text.to_owned(),
            command: kubectl(verb, object, more),
            undo: None,
            disruptive: false,
        });
        self
    }

    /// A remedy that gives up a safeguard, and can be taken back.
    pub(super) fn patching(mut self, text: &str, object: &ObjectId, [patch, undo]: [Json; 2]) -> Self {
        let command = |patch: Json| {
            let kind = if patch.is_array() { "--type=json" } else { "--type=merge" };
            kubectl("patch", object, &[kind, "-p", &patch.to_string()])
        };
        self.remedies.push(Remedy {
            text: text.to_owned(),
            command: command(patch),
            undo: command(undo),
            disruptive: true,
        });
        self
    }

    pub(super) fn loosening(self, budget: &Object) -> Self {
        let [least, most] = ["spec.minAvailable", "spec.maxUnavailable"].map(|path| budget.at(path).to_json());
        let limits = [(Json::Null, json!("100%")), (least, most)];
        let patches = limits.map(|(least, most)| json!({"spec": {"minAvailable": least, "maxUnavailable": most}}));
        self.patching("or loosen the budget for the upgrade", &budget.id, patches)
    }
}

/// Each name is joined to something before it, so that none can pass for an option.
fn kubectl(verb: &str, object: &ObjectId, more: &[&str]) -> Option<String> {
    let named = format!("{}/{}", object.kind.to_ascii_lowercase(), object.name);
    let namespace = (!object.namespace.is_empty()).then(|| format!("--namespace={}", object.namespace));
    let words = ["kubectl", verb, &named].into_iter().chain(namespace.as_deref()).chain(more.iter().copied());
    Some(words.map(quote).collect::<Option<Vec<_>>>()?.join(" "))
}

/// `a, b, c and 4 more`, each once.
pub(super) fn listed<T: AsRef<str> + Ord>(names: impl IntoIterator<Item = T>) -> String {
    some_of(&Vec::from_iter(BTreeSet::from_iter(names)))
}

/// `w1, w2 cannot drain`.
pub(super) fn cannot_drain(pods: &[&Resident]) -> String {
    format!("{} cannot drain", listed(pods.iter().map(|resident| &*resident.node)))
}

/// `pod a` or `pods a, b`.
pub(super) fn pod_names(pods: &[&Resident]) -> String {
    format!("pod{} {}", if pods.len() == 1 { "" } else { "s" }, listed(pods.iter().map(|it| &*it.pod.name.name)))
}
