//! The objects that make an installation.

use anyhow::Result;
use refit_cluster::Group;
use refit_fetch::release::PublicKey;
use refit_model::json::name_of;
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io";
const CLUSTER_WIDE: [&str; 5] =
    ["ClusterRole", "ClusterRoleBinding", "ClusterVersion", "CustomResourceDefinition", "Namespace"];

pub fn definitions(group: Group) -> Result<Vec<Value>> {
    let of_plans = serde_saphyr::from_str(refit_suc::DEFINITION)?;
    let of_versions = group.definitions().map_err(anyhow::Error::msg)?;
    Ok(of_versions.into_iter().chain([of_plans]).chain(crate::operator::pool_definitions(group)?).collect())
}

/// `oc adm upgrade status` fails without this Deployment, and only reads it.
pub fn for_oc() -> [Value; 2] {
    let (namespace, name) = ("openshift-machine-config-operator", "machine-config-operator");
    let labels = json!({"app.kubernetes.io/managed-by": "refit", "k8s-app": name});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": name, "image": "refit.invalid/none"}]}});
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}}),
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "namespace": namespace, "labels": labels},
            "spec": {"replicas": 0, "selector": {"matchLabels": {"k8s-app": name}}, "template": pod},
        }),
    ]
}

/// A release may hold any object, roles too, so no lesser right would do.
pub fn right_to_apply_releases(namespace: &str) -> Value {
    json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "refit-releases", "labels": {"app.kubernetes.io/managed-by": "refit"}},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "refit", "namespace": namespace}],
    })
}

pub fn release_keys(namespace: &str, keys: &[PublicKey]) -> Value {
    let data = Value::from_iter(keys.iter().zip(1..).map(|(key, number)| (format!("key-{number}.pub"), key.to_pem())));
    let metadata = json!({"name": crate::operator::RELEASE_KEYS, "namespace": namespace});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

/// In the order in which they are applied, with the Deployment last. That lacks its image and its flags.
pub fn operator(namespace: &str) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for mut object in serde_saphyr::from_str::<Vec<Value>>(include_str!("operator.yaml"))? {
        let kind = kind_of(&object).to_owned();
        let metadata = &mut object["metadata"];
        metadata["labels"]["app.kubernetes.io/managed-by"] = "refit".into();
        if kind == "Namespace" {
            metadata["name"] = namespace.into();
        } else if !CLUSTER_WIDE.contains(&&*kind) && metadata["namespace"].is_null() {
            metadata["namespace"] = namespace.into();
        } else if kind == "Role" {
            // The operator's own namespace may be this very one.
            metadata["name"] = "refit-state".into();
        }
        let binding = kind.ends_with("Role").then(|| {
            let account = if metadata["name"] == "refit-jobs" { "system-upgrade" } else { "refit" };
            json!({
                "apiVersion": format!("{RBAC}/v1"),
                "kind": format!("{kind}Binding"),
                "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": metadata["name"]},
                "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
            })
        });
        objects.extend([object].into_iter().chain(binding));
    }
    Ok(objects)
}

pub fn kind_of(object: &Value) -> &str {
    object["kind"].as_str().unwrap_or_default()
}

pub fn collection_of(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap_or_default();
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"].as_str().map(|it| format!("namespaces/{it}/")).unwrap_or_default();
    format!("/{root}/{version}/{namespace}{}s", kind_of(object).to_lowercase())
}

/// As `Kind namespace/name`.
pub fn title_of(object: &Value) -> String {
    let namespace = object["metadata"]["namespace"].as_str().map(|it| format!("{it}/")).unwrap_or_default();
    format!("{} {namespace}{}", kind_of(object), name_of(object))
}
