//! Nodes, from the API's form to refit's.

use std::sync::Arc;

use refit_model::{
    Snapshot,
    node::{Arch, Node, Revision, WAITING_TAINT},
};
use serde::Deserialize;

use super::{
    interner::Interner,
    kind::{Condition, Kind, Object, Quantities},
};

pub struct Nodes;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Taint {
    key: String,
    effect: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    addresses: Vec<Address>,
    conditions: Vec<Condition>,
    node_info: Info,
    allocatable: Quantities,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    r#type: String,
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Info {
    kubelet_version: String,
    architecture: String,
    operating_system: String,
    container_runtime_version: String,
    #[serde(rename = "machineID")]
    machine_id: String,
    #[serde(rename = "bootID")]
    boot_id: String,
}

impl Kind for Nodes {
    const PATH: &str = "/api/v1/nodes";
    type Spec = Spec;
    type Status = Status;

    fn put(Object { metadata, spec, mut status }: Object<Self>, snapshot: &mut Snapshot, interner: &mut Interner) {
        status.addresses.sort_by_key(|address| (address.r#type != "InternalIP", address.r#type != "InternalDNS"));
        let ready = Condition::ready(status.conditions);
        let keeps_pods_off = |taint: &Taint| matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute");
        let node = Node {
            name: metadata.name,
            uid: metadata.uid,
            revision: Revision(metadata.resource_version),
            labels: interner.labels(&metadata.labels),
            addresses: status.addresses.into_iter().map(|address| address.address).collect(),
            kubelet: status.node_info.kubelet_version.parse().ok(),
            arch: Arch::new(&status.node_info.architecture),
            os: status.node_info.operating_system,
            runtime: status.node_info.container_runtime_version,
            machine_id: status.node_info.machine_id,
            boot_id: status.node_info.boot_id,
            ready: ready.holds(),
            ready_message: ready.message,
            unschedulable: spec.unschedulable,
            launch: metadata.annotations.launch(),
            created: metadata.creation_timestamp,
            config: metadata.annotations.config(),
            backing: metadata.annotations.backing(),
            claim: metadata.annotations.claim,
            is_shunned: spec.taints.iter().any(|taint| taint.key == WAITING_TAINT),
            allocatable: status.allocatable.share(),
            taints: spec.taints.into_iter().filter(keeps_pods_off).map(|taint| taint.key).collect(),
        };
        snapshot.nodes.insert(node.name.clone(), Arc::new(node));
    }

    fn remove(object: Object<Self>, snapshot: &mut Snapshot) {
        snapshot.nodes.remove(&object.metadata.name);
    }

    fn replace_all(listed: Snapshot, snapshot: &mut Snapshot) {
        snapshot.nodes = listed.nodes;
    }
}
