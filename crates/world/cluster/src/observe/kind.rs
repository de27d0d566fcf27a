//! What the mirrored kinds have in common. Only the fields that refit keeps are decoded.

use std::collections::BTreeMap;

use jiff::Timestamp;
use refit_model::{Snapshot, launch::Launch, node::ConfigMarks, pod::ObjectName, resources::Share, surge::Backing};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::interner::Interner;

pub trait Kind: Sized + 'static {
    /// Of the collection across all namespaces.
    const PATH: &str;
    type Spec: DeserializeOwned + Default + Send;
    type Status: DeserializeOwned + Default + Send;

    fn plural() -> &'static str {
        Self::PATH.rsplit('/').next().unwrap_or(Self::PATH)
    }

    /// Copies a shared part of the snapshot only if something that refit keeps has changed.
    fn put(object: Object<Self>, snapshot: &mut Snapshot, interner: &mut Interner);

    fn remove(object: Object<Self>, snapshot: &mut Snapshot);

    /// Replaces all objects of this kind with those in `listed`.
    fn replace_all(listed: Snapshot, snapshot: &mut Snapshot);
}

#[derive(Deserialize)]
#[serde(bound = "")]
pub struct Object<K: Kind> {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: K::Spec,
    #[serde(default)]
    pub status: K::Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub creation_timestamp: Option<Timestamp>,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: Annotations,
    pub owner_references: Vec<Owner>,
    pub deletion_timestamp: Option<IgnoredAny>,
}

impl Metadata {
    pub fn object_name(&self) -> ObjectName {
        ObjectName::new(self.namespace.as_str(), self.name.as_str())
    }

    pub fn interned_name(&self, interner: &mut Interner) -> ObjectName {
        ObjectName::new(interner.text(&self.namespace), self.name.as_str())
    }
}

#[derive(Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "refit.dev/claim")]
    pub claim: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<IgnoredAny>,
    #[serde(rename = "k3s.io/node-args")]
    k3s_args: Option<String>,
    #[serde(rename = "k3s.io/node-env")]
    k3s_env: Option<String>,
    #[serde(rename = "rke2.io/node-args")]
    rke2_args: Option<String>,
    #[serde(rename = "rke2.io/node-env")]
    rke2_env: Option<String>,
    #[serde(rename = "machine.openshift.io/machine")]
    openshift_machine: Option<String>,
    #[serde(rename = "cluster.x-k8s.io/machine")]
    machine: Option<String>,
    #[serde(rename = "cluster.x-k8s.io/cluster-namespace")]
    machine_namespace: Option<String>,
    #[serde(rename = "machineconfiguration.openshift.io/currentConfig")]
    current_config: Option<String>,
    #[serde(rename = "machineconfiguration.openshift.io/desiredConfig")]
    desired_config: Option<String>,
    #[serde(rename = "machineconfiguration.openshift.io/state")]
    config_state: Option<String>,
    #[serde(rename = "machineconfiguration.openshift.io/reason")]
    config_reason: Option<String>,
    #[serde(rename = "machineconfiguration.openshift.io/desiredDrain")]
    desired_drain: Option<String>,
    #[serde(rename = "machineconfiguration.openshift.io/lastAppliedDrain")]
    applied_drain: Option<String>,
    #[serde(rename = "refit.dev/config-serial")]
    config_serial: Option<String>,
    #[serde(rename = "refit.dev/drift-repaired")]
    drift_repaired: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Quantities {
    cpu: String,
    memory: String,
}

impl Quantities {
    pub fn share(&self) -> Share {
        Share::of(&self.cpu, &self.memory)
    }
}

impl Annotations {
    /// Without Cluster API's set, which is read from the Machine itself.
    pub fn backing(&self) -> Option<Backing> {
        Backing::of(|key| match key {
            "machine.openshift.io/machine" => self.openshift_machine.as_deref(),
            "cluster.x-k8s.io/machine" => self.machine.as_deref(),
            "cluster.x-k8s.io/cluster-namespace" => self.machine_namespace.as_deref(),
            _ => None,
        })
    }

    pub fn config(&self) -> ConfigMarks {
        let text = |value: &Option<String>| value.clone().unwrap_or_default();
        ConfigMarks {
            current: text(&self.current_config),
            desired: text(&self.desired_config),
            state: text(&self.config_state),
            reason: text(&self.config_reason),
            desired_drain: text(&self.desired_drain),
            applied_drain: text(&self.applied_drain),
            serial: text(&self.config_serial).parse().unwrap_or(0),
            repaired: text(&self.drift_repaired).parse().ok(),
        }
    }

    pub fn launch(&self) -> Launch {
        let (args, env) =
            (self.k3s_args.as_ref().or(self.rke2_args.as_ref()), self.k3s_env.as_ref().or(self.rke2_env.as_ref()));
        Launch::parse(args.map_or("", String::as_str), env.map_or("", String::as_str))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    r#type: String,
    status: String,
    pub message: String,
}

impl Condition {
    pub fn ready(conditions: Vec<Self>) -> Self {
        conditions.into_iter().find(|condition| condition.r#type == "Ready").unwrap_or_default()
    }

    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

/// The API's counts are signed.
pub fn count(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}
