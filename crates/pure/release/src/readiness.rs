//! Whether what has been applied is at work.

use refit_model::dossier::ObjectId;
use serde_json::Value;

use crate::Manifest;

/// Something that a release waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Awaited {
    /// `None` for what is no manifest.
    pub subject: Option<ObjectId>,
    /// As a progress message lists it.
    pub name: String,
    pub reason: &'static str,
    /// Empty if there is nothing to add to its name.
    pub message: String,
    /// Time alone is unlikely to mend it.
    pub is_failure: bool,
}

impl Awaited {
    pub fn of(manifest: &Manifest, reason: &'static str, message: String) -> Self {
        let id = &manifest.id;
        let name =
            if manifest.is_operator() { id.name.clone() } else { format!("{} {}", id.kind.to_lowercase(), id.path()) };
        Self { subject: Some(id.clone()), name, reason, message, is_failure: false }
    }

    pub fn apart(name: &str, reason: &'static str, message: String) -> Self {
        Self { subject: None, name: name.to_owned(), reason, message, is_failure: false }
    }

    pub fn failing_if(self, is_failure: bool) -> Self {
        Self { is_failure, ..self }
    }
}

impl Manifest {
    /// `None` once `live` is ready. A kind that has no readiness is so at once.
    pub fn awaited(&self, live: &Value) -> Option<Awaited> {
        let live = Live(live);
        let wait = |reason| Awaited::of(self, reason, String::new());
        let fail = |reason, what: &str, condition: &str| {
            let said = live.condition(condition)["message"].as_str().filter(|it| !it.is_empty());
            let title =
                if self.is_operator() { format!("Cluster operator {}", self.id.name) } else { self.id.to_string() };
            let message = format!("{title} {what}{}", said.map(|it| format!(": {it}")).unwrap_or_default());
            Some(Awaited::of(self, reason, message).failing_if(true))
        };
        if live.0["metadata"]["deletionTimestamp"].is_string() {
            return Some(Awaited::of(self, "ResourceDeletionInProgress", format!("{} is being deleted", self.id)));
        }
        let is_stale = live.number("/status/observedGeneration") < live.number("/metadata/generation");
        match (self.group(), &*self.id.kind) {
            _ if self.is_operator() => match [live.status("Available"), live.status("Degraded")] {
                ["False", _] => fail("ClusterOperatorNotAvailable", "is not available", "Available"),
                [_, "True"] => fail("ClusterOperatorDegraded", "is degraded", "Degraded"),
                ["True", "False"] if self.expected_versions().all(|it| live.has_version(it)) => None,
                ["True", "False"] | ["", ""] => Some(wait("ClusterOperatorUpdating")),
                _ => Some(Awaited {
                    message: format!("{} must say Available=True and Degraded=False", self.id.name),
                    ..wait("ClusterOperatorUpdating")
                }),
            },
            _ if self.is_definition() && live.status("NamesAccepted") == "False" => {
                fail("UpdatePayloadResourceInvalid", "is not accepted", "NamesAccepted")
            }
            _ if self.is_definition() => {
                (live.status("Established") != "True").then(|| wait("DefinitionNotEstablished"))
            }
            ("batch", "Job") if live.status("Failed") == "True" => {
                fail("JobFailed", "has failed (delete it to run it again)", "Failed")
            }
            ("batch", "Job") => (live.status("Complete") != "True").then(|| wait("JobRunning")),
            ("apps", "Deployment" | "DaemonSet" | "StatefulSet") if is_stale => Some(wait("WorkloadRollingOut")),
            ("apps", "Deployment") if live.status("ReplicaFailure") == "True" => {
                fail("WorkloadNotProgressing", "cannot create its pods", "ReplicaFailure")
            }
            ("apps", "Deployment") if live.condition("Progressing")["reason"] == "ProgressDeadlineExceeded" => {
                fail("WorkloadNotProgressing", "is not progressing", "Progressing")
            }
            ("apps", kind @ ("Deployment" | "DaemonSet" | "StatefulSet")) => {
                (!live.has_rolled_out(kind)).then(|| wait("WorkloadRollingOut"))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Live<'a>(&'a Value);

impl<'a> Live<'a> {
    fn number(self, pointer: &str) -> i64 {
        self.0.pointer(pointer).and_then(Value::as_i64).unwrap_or(0)
    }

    fn listed(self, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.0["status"][field].as_array().into_iter().flatten()
    }

    fn condition(self, name: &str) -> &'a Value {
        self.listed("conditions").find(|it| it["type"] == name).unwrap_or(&Value::Null)
    }

    fn status(self, condition: &str) -> &'a str {
        self.condition(condition)["status"].as_str().unwrap_or_default()
    }

    fn has_version(self, (name, version): (&str, &str)) -> bool {
        self.listed("versions").any(|it| it["name"] == name && it["version"] == version)
    }

    /// Every pod is of the new template and available, as far as its strategy replaces pods by itself.
    fn has_rolled_out(self, kind: &str) -> bool {
        let status = |field| self.number(&format!("/status/{field}"));
        let (wanted, updated, available) = match kind {
            "DaemonSet" => {
                (status("desiredNumberScheduled"), status("updatedNumberScheduled"), status("numberAvailable"))
            }
            _ => (self.number("/spec/replicas"), status("updatedReplicas"), status("availableReplicas")),
        };
        let left_old = match self.0["spec"]["updateStrategy"]["type"] == "OnDelete" {
            true => wanted,
            false => self.number("/spec/updateStrategy/rollingUpdate/partition"),
        };
        updated >= wanted - left_old && available >= wanted && status("replicas") <= wanted
    }
}
