//! A Plan as the API has it. Kubernetes' own types are passed on to the Job unread.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
    /// Why the spec could not be read, and so is empty.
    pub(crate) flaw: Option<String>,
    /// For the digest annotation, which may name any part.
    pub(crate) whole: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub upgrade: Container,
    pub prepare: Option<Container>,
    pub version: String,
    pub channel: String,
    pub concurrency: i64,
    pub node_selector: Option<LabelSelector>,
    pub service_account_name: String,
    pub cordon: bool,
    pub drain: Option<Drain>,
    pub secrets: Vec<SecretMount>,
    pub tolerations: Vec<Value>,
    pub exclusive: bool,
    pub window: Option<WindowSpec>,
    pub post_complete_delay: Option<String>,
    pub post_complete_labels: BTreeMap<String, String>,
    pub job_active_deadline_secs: Option<i64>,
    pub image_pull_secrets: Vec<Value>,
    pub priority_class_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub image: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub envs: Vec<Value>,
    pub env_from: Vec<Value>,
    pub security_context: Option<Value>,
    pub volumes: Vec<Volume>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Volume {
    pub name: String,
    pub source: String,
    pub destination: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: BTreeMap<String, String>,
    pub match_expressions: Vec<Expression>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Expression {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Drain {
    pub pod_selector: Option<LabelSelector>,
    pub ignore_daemon_sets: Option<bool>,
    pub delete_emptydir_data: Option<bool>,
    pub delete_local_data: Option<bool>,
    pub force: bool,
    pub timeout: Value,
    pub grace_period: Option<i32>,
    pub disable_eviction: bool,
    pub skip_wait_for_delete_timeout: i64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretMount {
    pub name: String,
    pub path: String,
    pub ignore_updates: bool,
    pub default_mode: Option<i32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WindowSpec {
    pub days: Vec<String>,
    pub start_time: String,
    pub end_time: String,
    pub time_zone: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub latest_version: Option<String>,
    pub latest_hash: Option<String>,
    /// Host names. The stock images' `prepare` waits for it to be absent.
    pub applying: Option<Vec<String>>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    pub last_update_time: String,
}

impl Plan {
    /// One that cannot be read is still a Plan, so that its status can say so.
    pub fn read(whole: Value) -> Self {
        let spec = Spec::deserialize(&whole["spec"]);
        Self {
            metadata: Metadata::deserialize(&whole["metadata"]).unwrap_or_default(),
            status: Status::deserialize(&whole["status"]).unwrap_or_default(),
            flaw: spec.as_ref().err().map(|error| format!("spec cannot be read: {error}")),
            spec: spec.unwrap_or_default(),
            whole,
        }
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }
}

impl Container {
    /// Those of a shell's script too.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.command.iter().chain(&self.args).flat_map(|text| words(text))
    }
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_' | '.')).filter(|word| !word.is_empty())
}

impl Status {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }
}
