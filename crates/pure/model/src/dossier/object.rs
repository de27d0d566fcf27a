//! A Kubernetes object of any kind, as far as it was seen.

use std::fmt;

use super::doc::Doc;
use crate::labels::{Labels, Requirement, Selector};

/// Sorts by name before namespace, since a pasted table may not tell the namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ObjectId {
    pub kind: String,
    pub name: String,
    /// Empty if it has none, or that is not known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

impl ObjectId {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.to_owned(), name: name.to_owned(), namespace: namespace.to_owned() }
    }

    pub fn node(name: &str) -> Self {
        Self::new("Node", "", name)
    }

    pub fn cluster_version() -> Self {
        Self::new("ClusterVersion", "", "version")
    }

    /// `namespace/name`, or the name alone.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.path())
    }
}

/// How much of an object a sighting shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fidelity {
    Row,
    Described,
    Whole,
}

/// Tables and `describe` output are given the API's field names too. Their times may be ages, such as `3h8m`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub id: ObjectId,
    pub fidelity: Fidelity,
    pub doc: Doc,
}

#[derive(Clone, Copy)]
pub struct Condition<'a>(pub &'a Doc);

impl Object {
    pub fn is(&self, kind: &str) -> bool {
        self.id.kind == kind
    }

    pub fn at(&self, path: &str) -> &Doc {
        self.doc.at(path)
    }

    pub fn label(&self, key: &str) -> &Doc {
        self.at("metadata.labels").get(key)
    }

    pub fn annotation(&self, key: &str) -> &Doc {
        self.at("metadata.annotations").get(key)
    }

    pub fn labels(&self) -> Labels {
        self.at("metadata.labels").entries().map(|(key, value)| (key, value.text())).collect()
    }

    /// The reference to the owner that is its controller.
    pub fn controller(&self) -> Option<&Doc> {
        self.at("metadata.ownerReferences").items().iter().find(|owner| owner.get("controller").is_true())
    }

    pub fn conditions(&self) -> impl Iterator<Item = Condition<'_>> {
        self.at("status.conditions").items().iter().map(Condition)
    }

    pub fn condition(&self, name: &str) -> Option<Condition<'_>> {
        self.conditions().find(|condition| condition.name() == name)
    }

    pub fn holds(&self, condition: &str) -> bool {
        self.condition(condition).is_some_and(Condition::holds)
    }

    /// Whether it says that something is wrong with it, for however short a time.
    pub fn is_troubled(&self) -> bool {
        match self.id.kind.as_str() {
            "Pod" => !super::Pod(self).is_well(),
            "Job" if self.holds("Complete") => false,
            _ => self.conditions().any(Condition::is_bad) || self.machine_config_fault().is_some() || self.is_short(),
        }
    }

    /// What a node's machine-config daemon has given up on.
    pub fn machine_config_fault(&self) -> Option<&Doc> {
        let state = self.annotation("machineconfiguration.openshift.io/state");
        let reason = self.annotation("machineconfiguration.openshift.io/reason");
        crate::node::is_failed_config_state(state.text()).then(|| if reason.text().is_empty() { state } else { reason })
    }

    /// How many pods a workload wants.
    pub fn desired_pods(&self) -> Option<u32> {
        self.at("spec.replicas").or(self.at("status.desiredNumberScheduled")).count()
    }

    fn is_short(&self) -> bool {
        let ready = self.at("status.readyReplicas").or(self.at("status.numberReady")).count().unwrap_or(0);
        self.at("status").exists() && self.desired_pods().is_some_and(|desired| ready < desired)
    }

    /// For an Event: what it is about.
    pub fn involved(&self) -> Option<ObjectId> {
        let about = self.at("involvedObject");
        let [kind, namespace, name] = ["kind", "namespace", "name"].map(|key| about.get(key).text());
        (!name.is_empty()).then(|| ObjectId::new(kind, namespace, name))
    }
}

impl<'a> Condition<'a> {
    /// The name that is given to a message of a kind whose conditions refit does not know.
    pub const REMARK: &'static str = "Remark";

    pub fn name(self) -> &'a str {
        self.0.get("type").text()
    }

    pub fn status(self) -> &'a Doc {
        self.0.get("status")
    }

    pub fn holds(self) -> bool {
        self.status().is_true()
    }

    pub fn reason(self) -> &'a str {
        self.0.get("reason").text()
    }

    pub fn message(self) -> &'a Doc {
        self.0.get("message")
    }

    pub fn since(self) -> &'a Doc {
        self.0.get("lastTransitionTime")
    }

    /// Kubernetes has no rule for which way is up, so this goes by the names that are in use.
    pub fn is_bad(self) -> bool {
        const BAD_IF_TRUE: [&str; 9] =
            ["Degraded", "Failing", "Failed", "Failure", "Pressure", "Unavailable", "Invalid", "Error", "Stalled"];
        let (name, is_false) = (self.name(), self.status().text().eq_ignore_ascii_case("false"));
        match name {
            "Ready" => self.status().exists() && !self.holds(),
            "Available" | "ReleaseAccepted" | "PodScheduled" | "Validated" | "LatestResolved" => is_false,
            "Drained" | "Provisioned" | "Reconciled" | "Updated" | "Upgraded" => is_false && self.reason() == "Error",
            "Complete" => is_false && self.reason() == "JobFailed",
            "Progressing" => {
                let message = self.message().text();
                self.reason() == "ProgressDeadlineExceeded"
                    || message.starts_with("Unable to apply")
                    || message.starts_with("Error while reconciling")
            }
            _ => self.holds() && BAD_IF_TRUE.iter().any(|ending| name.ends_with(ending)),
        }
    }
}

/// `None` if there is none, or it makes no sense. Either way it selects nothing.
pub fn selector(doc: &Doc) -> Option<Selector> {
    let expressions: Option<Vec<_>> = doc.get("matchExpressions").items().iter().map(requirement).collect();
    doc.exists().then_some(Selector([equalities(doc.get("matchLabels")).0, expressions?].concat()))
}

/// A plain map of labels, as a Service or a pod's `nodeSelector` has.
pub fn equalities(doc: &Doc) -> Selector {
    Selector(doc.entries().map(|(key, value)| Requirement::equals(key, value.text())).collect())
}

pub(super) fn requirement(expression: &Doc) -> Option<Requirement> {
    let values = expression.get("values").texts().map(str::to_owned).collect();
    Requirement::new(expression.get("key").text().to_owned(), expression.get("operator").text(), values)
}
