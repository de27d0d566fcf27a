//! The two kinds, and the objects of them that every cluster starts with.

use refit_model::node::CONTROL_PLANE_LABEL;
use serde_json::{Value, json};

use crate::{MASTER, PREFIX, ROLE_LABEL, WORKER};

/// Of MachineConfig and of MachineConfigPool, in YAML, without the metadata and the group.
pub const DEFINITIONS: [&str; 2] = [include_str!("machineconfigs.yaml"), include_str!("machineconfigpools.yaml")];

/// An empty config for each pool, and then the pools. Outside OpenShift no label marks a worker, so that pool selects
/// every Linux node, and loses those that another pool selects.
pub fn built_in(api_version: &str) -> Vec<Value> {
    let config = |role: &str| {
        json!({
            "apiVersion": api_version,
            "kind": "MachineConfig",
            "metadata": {"name": format!("00-{role}"), "labels": {ROLE_LABEL: role}},
            "spec": {"config": {"ignition": {"version": "3.5.0"}}},
        })
    };
    let pool = |name: &str, nodes: Value| {
        let mut labels = json!({format!("{PREFIX}mco-built-in"): "", format!("pools.operator.{PREFIX}{name}"): ""});
        if name == MASTER {
            labels[format!("operator.{PREFIX}required-for-upgrade")] = "".into();
        }
        json!({
            "apiVersion": api_version,
            "kind": "MachineConfigPool",
            "metadata": {"name": name, "labels": labels},
            "spec": {"machineConfigSelector": {"matchLabels": {ROLE_LABEL: name}}, "nodeSelector": nodes},
        })
    };
    vec![
        config(MASTER),
        config(WORKER),
        pool(MASTER, json!({"matchExpressions": [{"key": CONTROL_PLANE_LABEL, "operator": "Exists"}]})),
        pool(WORKER, json!({"matchLabels": {"kubernetes.io/os": "linux"}})),
    ]
}
