//! The fields that are kept of an object. `true` keeps all below it, and a list stands for each of its items.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::Purpose;

const PROBE: &str = "initialDelaySeconds periodSeconds failureThreshold";

static FOR_WHY: LazyLock<Json> = LazyLock::new(|| {
    let probe = whole(PROBE);
    let container = json!({"name": true, "image": true, "livenessProbe": probe, "startupProbe": probe, "resources": {"limits": {"memory": true}}});
    let ending = json!({"reason": true, "message": true, "exitCode": true, "startedAt": true, "finishedAt": true});
    let state = json!({"waiting": ending, "running": ending, "terminated": ending});
    let container_status =
        json!({"name": true, "ready": true, "restartCount": true, "state": state, "lastState": state});
    let release = json!({"version": true, "image": true});
    with(
        "kind reason message type lastTimestamp",
        json!({
            "involvedObject": whole("kind namespace name"),
            "metadata": with("name namespace labels creationTimestamp deletionTimestamp finalizers", json!({
                "ownerReferences": whole("apiVersion kind name controller"),
                "annotations": whole(
                    "refit.dev/claim refit.dev/release kubernetes.io/config.mirror kubeadm.alpha.kubernetes.io/cri-socket
                    k3s.io/node-args rke2.io/node-args machine.openshift.io/machine cluster.x-k8s.io/machine
                    cluster.x-k8s.io/cluster-namespace cluster.x-k8s.io/owner-kind cluster.x-k8s.io/owner-name
                    machineconfiguration.openshift.io/state machineconfiguration.openshift.io/reason
                    machineconfiguration.openshift.io/desiredConfig"
                ),
            })),
            "spec": with(
                "nodeName terminationGracePeriodSeconds unschedulable taints replicas selector minAvailable maxUnavailable
                unhealthyPodEvictionPolicy username signerName overrides paused concurrency nodeSelector version
                holderIdentity renewTime leaseDurationSeconds",
                json!({
                    "containers": container, "initContainers": container, "volumes": {"emptyDir": {}},
                    "desiredUpdate": release, "configuration": {"name": true},
                    "upgrade": {"image": true}, "prepare": {"args": true},
                }),
            ),
            "status": with(
                "phase message errorMessage addresses readyReplicas desiredNumberScheduled numberReady disruptionsAllowed
                currentHealthy desiredHealthy expectedPods versions extension machineCount updatedMachineCount applying
                latestVersion refit",
                json!({
                    "conditions": whole("type status reason message lastTransitionTime lastUpdateTime"),
                    "containerStatuses": container_status, "initContainerStatuses": container_status,
                    "nodeInfo": whole("kubeletVersion architecture operatingSystem"),
                    "desired": release, "availableUpdates": release, "history": whole("version state startedTime completionTime"),
                    "relatedObjects": whole("resource name"), "configuration": {"name": true},
                }),
            ),
        }),
    )
});

/// With those above.
static FOR_CHECK: LazyLock<Json> = LazyLock::new(|| {
    let (resources, reference) = (whole("requests"), whole("namespace name"));
    let container = json!({"restartPolicy": true, "resources": resources, "ports": whole("hostPort protocol"), "readinessProbe": whole(PROBE)});
    let more = with(
        "distilled rules groups priority",
        json!({
            "roleRef": whole("name"),
            "subjects": whole("kind namespace name"),
            "webhooks": with("name failurePolicy rules namespaceSelector objectSelector", json!({
                "clientConfig": {"service": reference}, "matchConditions": whole("name"),
            })),
            "spec": with(
                "priority overhead tolerations affinity topologySpreadConstraints nodeAffinity serviceAccountName cordon",
                json!({
                    "containers": container, "initContainers": container, "resources": resources,
                    "volumes": {"persistentVolumeClaim": whole("claimName")}, "claimRef": reference, "service": reference,
                    "versions": whole("name served storage deprecated"), "drain": whole("disableEviction"),
                }),
            ),
            "status": whole("allocatable storedVersions"),
        }),
    );
    united(FOR_WHY.clone(), &more)
});

/// With all those above: what is looked at before it is dropped.
static LOOKED_AT: LazyLock<Json> = LazyLock::new(|| {
    let more = json!({
        "metadata": {
            "managedFields": whole("apiVersion manager"),
            "annotations": whole("kubectl.kubernetes.io/last-applied-configuration"),
        },
        "spec": {"containers": whole("command args")},
        "status": {"conditions": whole("lastHeartbeatTime")},
    });
    united(FOR_CHECK.clone(), &more)
});

pub fn kept(purpose: Purpose) -> &'static Json {
    if purpose.checks() { &FOR_CHECK } else { &FOR_WHY }
}

/// A parser may pass over all others. `None` unless the kind is among those that make up most of a cluster's bytes.
pub fn looked_at(kind: &str) -> Option<&'static Json> {
    matches!(
        kind,
        "Pod" | "Node" | "ReplicaSet" | "Deployment" | "StatefulSet" | "DaemonSet" | "CustomResourceDefinition"
    )
    .then(|| &*LOOKED_AT)
}

fn whole(names: &str) -> Json {
    names.split_whitespace().map(|name| (name, true)).collect()
}

fn with(names: &str, parts: Json) -> Json {
    united(parts, &whole(names))
}

fn united(mut fields: Json, more: &Json) -> Json {
    match (&mut fields, more) {
        (Json::Object(own), Json::Object(more)) => {
            for (key, more) in more {
                let below = own.entry(key).or_insert(Json::Null);
                *below = united(below.take(), more);
            }
            fields
        }
        (Json::Bool(true), _) => fields,
        _ => more.clone(),
    }
}
