//! What stands against a new minor: the condition Upgradeable.

use serde_json::Value;

use crate::VersionObject;

/// A reason and a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection(pub String, pub String);

/// What else in the cluster has a say.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub operators: Vec<Value>,
    /// The `data` of each ConfigMap, or null.
    pub gates: Value,
    pub acks: Value,
    /// What the release has deleted, and is still there.
    pub lingering: Vec<String>,
}

impl Objection {
    pub(crate) fn new(reason: &str, message: String) -> Self {
        Self(reason.to_owned(), message)
    }

    /// `heading` is the reason and the first line where there are several.
    pub(crate) fn of_all(mut all: Vec<Self>, (reason, heading): (&str, &str)) -> Option<Self> {
        if all.len() < 2 {
            return all.pop();
        }
        Some(Self::new(reason, all.iter().fold(heading.to_owned(), |text, it| format!("{text}\n* {}", it.1))))
    }
}

impl Surroundings {
    /// `None` on a cluster that follows no release.
    pub fn objection(&self, version: &VersionObject) -> Option<Objection> {
        let current = &version.status.accepted()?.version;
        let mut all = Vec::from_iter(self.operators.iter().filter_map(of_operator).chain(self.of_gates(current)));
        if let Some(first) = version.spec.overrides.iter().find(|it| it.unmanaged) {
            let message = format!(
                "An override leaves {} {} unmanaged. Remove the overrides before a new minor.",
                first.kind, first.name
            );
            all.push(Objection::new("ClusterVersionOverridesSet", message));
        }
        if version.status.is_updating() {
            all.push(Objection::new(
                "UpdateInProgress",
                format!("The update to {current} must end before a new minor."),
            ));
        }
        if !self.lingering.is_empty() {
            let message = format!("These must be gone before a new minor: {}", self.lingering.join(", "));
            all.push(Objection::new("ResourceDeletesInProgress", message));
        }
        let heading = "Cluster should not be upgraded between minor versions for multiple reasons:";
        Objection::of_all(all, ("MultipleReasons", heading))
    }

    /// Changes when an operator's Available or Degraded does.
    pub fn health(&self) -> Vec<&Value> {
        let conditions = self.operators.iter().filter_map(|it| it["status"]["conditions"].as_array()).flatten();
        conditions.filter(|it| it["type"] == "Available" || it["type"] == "Degraded").map(|it| &it["status"]).collect()
    }

    /// A gate that cannot be understood is closed.
    fn of_gates(&self, current: &str) -> Vec<Objection> {
        let minor: Vec<_> = current.split('.').take(2).collect();
        let of_gate = |(key, explanation): (&String, &Value)| {
            let named =
                key.strip_prefix("ack-").and_then(|rest| rest.split_once('-')).filter(|(_, rest)| !rest.is_empty());
            let numbers = named.map(|(version, _)| Vec::from_iter(version.split('.')));
            let numbers = numbers.filter(|it| it.len() == 2 && it.iter().all(|it| it.parse::<u64>().is_ok()));
            let (reason, message) = match (numbers, explanation.as_str().unwrap_or_default().trim()) {
                (None, _) => {
                    ("AdminAckConfigMapGateNameError", format!("The gate {key} must be named ack-MAJOR.MINOR-WHAT."))
                }
                (Some(numbers), _) if numbers != minor => return None,
                (_, "") => ("AdminAckConfigMapGateValueError", format!("The gate {key} has no explanation.")),
                _ if self.acks[key] == "true" => return None,
                (_, text) => {
                    ("AdminAckRequired", format!("{text} (Then set {key} to \"true\" in openshift-config/admin-acks.)"))
                }
            };
            Some(Objection::new(reason, message))
        };
        self.gates.as_object().into_iter().flatten().filter_map(of_gate).collect()
    }
}

fn of_operator(operator: &Value) -> Option<Objection> {
    let conditions = operator["status"]["conditions"].as_array()?;
    let refusal = conditions.iter().find(|it| it["type"] == "Upgradeable" && it["status"] == "False")?;
    let (name, said) = (operator["metadata"]["name"].as_str()?, refusal["message"].as_str().unwrap_or_default());
    let message = format!("Cluster operator {name} should not be upgraded between minor versions: {said}");
    Some(Objection::new(refusal["reason"].as_str().unwrap_or("ClusterOperatorNotUpgradeable"), message))
}
