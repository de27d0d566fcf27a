use refit_engine::world::Cluster;
use refit_model::{
    Version,
    labels::{Requirement, Selector},
    launch::Launch,
    node::{Arch, CLAIM_ANNOTATION, Node},
    pod::{Budget, Controller, ControllerKind, ObjectName, Pod, PodPhase},
    resources::Share,
};
use serde_json::json;

use crate::{scene::admin_and_kube, support::eventually};

const PODS: &str = "/api/v1/namespaces/default/pods";

#[tokio::test]
async fn a_listed_node_keeps_what_an_upgrade_needs() {
    let (admin, kube) = admin_and_kube().await.unwrap();
    let node = json!({
        "metadata": {"name": "full", "labels": {"zone": "a"}, "annotations": {
            CLAIM_ANNOTATION: "workers", "rke2.io/node-args": r#"["-d","/a"]"#, "rke2.io/node-env": r#"{"RKE2_ETCD_IMAGE":"e"}"#,
            "machineconfiguration.openshift.io/currentConfig": "rendered-a", "refit.dev/config-serial": "2",
        }},
        "spec": {"unschedulable": true, "taints": [
            {"key": "hard", "effect": "NoExecute"}, {"key": "refit.dev/waiting", "effect": "PreferNoSchedule"},
        ]},
        "status": {
            "addresses": [{"type": "Hostname", "address": "full"}, {"type": "InternalIP", "address": "192.0.2.1"}],
            "conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True", "message": "fine"}],
            "allocatable": {"cpu": "3500m", "memory": "2Gi"},
            "nodeInfo": {
                "kubeletVersion": "v1.33.4", "architecture": "arm64", "containerRuntimeVersion": "containerd://1.7.24", "operatingSystem": "linux",
                "machineID": "machine", "bootID": "boot",
            },
        },
    });
    let created = admin.create("/api/v1/nodes", node).await.unwrap();
    let expected = Node {
        name: "full".into(),
        uid: created["metadata"]["uid"].as_str().unwrap().into(),
        revision: refit_model::node::Revision(created["metadata"]["resourceVersion"].as_str().unwrap().into()),
        labels: [("zone", "a")].into_iter().collect(),
        addresses: vec!["192.0.2.1".into(), "full".into()],
        kubelet: Some(Version::new(1, 33, 4)),
        arch: Arch::new("arm64"),
        runtime: "containerd://1.7.24".to_owned(),
        os: "linux".into(),
        machine_id: "machine".into(),
        boot_id: "boot".into(),
        ready: true,
        ready_message: "fine".into(),
        unschedulable: true,
        claim: Some("workers".into()),
        taints: vec!["hard".into(), "node.kubernetes.io/not-ready".into()],
        launch: Launch::parse(r#"["--data-dir=/a","--etcd-image=e"]"#, ""),
        backing: None,
        is_shunned: true,
        allocatable: Share { millicores: 3500, mebibytes: 2048 },
        created: created["metadata"]["creationTimestamp"].as_str().unwrap().parse().ok(),
        config: refit_model::node::ConfigMarks { current: "rendered-a".into(), serial: 2, ..Default::default() },
    };
    assert_eq!(*kube.observe_nodes().await.unwrap().nodes["full"], expected);
}

#[tokio::test]
async fn a_pod_keeps_what_a_drain_needs() {
    let (admin, kube) = admin_and_kube().await.unwrap();
    let owner =
        |api: &str| json!({"apiVersion": api, "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": true});
    let spec =
        json!({"nodeName": "pods", "containers": [{"name": "c", "image": "i"}], "automountServiceAccountToken": false});
    let mut full = json!({
        "metadata": {"name": "full", "labels": {"app": "a"}, "ownerReferences": [owner("apps/v1")]},
        "spec": spec,
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    });
    full["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    full["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "0.25", "memory": "64Mi"}});
    let mirror = json!({"spec": spec, "metadata": {
        "name": "mirror", "annotations": {"kubernetes.io/config.mirror": "x"}, "ownerReferences": [owner("example.com/v1")],
    }});
    let created = admin.create(PODS, full).await.unwrap();
    admin.create(PODS, mirror).await.unwrap();

    let snapshot = kube.observe(&[]).await.unwrap();
    let [full, mirror] = snapshot.pods_on("pods").collect::<Vec<_>>()[..] else { panic!("{:?}", snapshot.pods) };
    let expected = Pod {
        name: ObjectName::new("default", "full"),
        uid: created["metadata"]["uid"].as_str().unwrap().into(),
        created: created["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap(),
        labels: [("app", "a")].into_iter().collect(),
        controller: Some(Controller { kind: ControllerKind::DaemonSet, name: ObjectName::new("default", "agent") }),
        phase: PodPhase::Running,
        ready: true,
        has_empty_dir: true,
        requests: Share { millicores: 250, mebibytes: 64 },
        ..Pod::default()
    };
    assert_eq!(*full, expected);
    assert!(mirror.mirror && !mirror.ready && !mirror.has_empty_dir && mirror.daemon_set().is_none(), "{mirror:?}");
    assert_eq!(mirror.static_image.as_deref(), Some("i"));
}

#[tokio::test]
async fn a_watched_pod_moves_to_its_node_and_then_goes_while_older_snapshots_stay() {
    let (admin, kube) = admin_and_kube().await.unwrap();
    let name = ObjectName::new("default", "mover");
    let seen_on = async |nodes: &[&str]| {
        let check = async || {
            let snapshot = kube.observe(&[]).await.ok()?;
            let holders = snapshot.pods.iter().filter(|(_, pods)| pods.contains_key(&name)).map(|(node, _)| &**node);
            holders.eq(nodes.iter().copied()).then_some(snapshot)
        };
        eventually(&format!("the pod is on {nodes:?}"), check).await.unwrap()
    };
    seen_on(&[]).await;

    let pod = json!({"metadata": {"name": "mover"}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    admin.create(PODS, pod).await.unwrap();
    let waiting = seen_on(&[""]).await;
    let binding = json!({"metadata": {"name": "mover"}, "target": {"name": "target"}});
    admin.create(&format!("{PODS}/mover/binding"), binding).await.unwrap();
    seen_on(&["target"]).await;
    admin.remove(&format!("{PODS}/mover")).await.unwrap();
    seen_on(&[]).await;
    assert!(waiting.pods[""].contains_key(&name));
}

#[tokio::test]
async fn workloads_budgets_and_kubeadms_configuration_reach_the_snapshot() {
    let (admin, kube) = admin_and_kube().await.unwrap();
    let workload = |mut spec: serde_json::Value, status| {
        spec["selector"] = json!({"matchLabels": {"app": "web"}});
        spec["template"] =
            json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
        json!({"metadata": {"name": "web"}, "spec": spec, "status": status})
    };
    let budget = json!({
        "metadata": {"name": "web"},
        "spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {
            "matchLabels": {"app": "web"}, "matchExpressions": [{"key": "canary", "operator": "DoesNotExist"}],
        }},
        "status": {"disruptionsAllowed": 1, "currentHealthy": 3, "desiredHealthy": 2},
    });
    let kubeadm = json!({"metadata": {"name": "kubeadm-config"}, "data": {"ClusterConfiguration": "etcd:\n  local: {dataDir: /e}"}});
    assert_eq!(kube.observe_nodes().await.unwrap().kubeadm, None);
    for (collection, object) in [
        ("/apis/apps/v1/namespaces/default/daemonsets", workload(json!({}), json!({"desiredNumberScheduled": 5}))),
        ("/apis/apps/v1/namespaces/default/replicasets", workload(json!({"replicas": 0}), json!({}))),
        ("/apis/apps/v1/namespaces/default/statefulsets", workload(json!({"replicas": 3}), json!({}))),
        ("/apis/policy/v1/namespaces/default/poddisruptionbudgets", budget),
        ("/api/v1/namespaces/kube-system/configmaps", kubeadm),
    ] {
        admin.create(collection, object).await.unwrap();
    }

    let snapshot = kube.observe(&[]).await.unwrap();
    let desired: Vec<_> = snapshot.workloads.iter().map(|(name, workload)| (name.kind, workload.desired)).collect();
    assert_eq!(
        desired,
        [(ControllerKind::DaemonSet, 5), (ControllerKind::ReplicaSet, 0), (ControllerKind::StatefulSet, 3)]
    );
    let expected = Budget {
        selector: Some(Selector(vec![
            Requirement::In { key: "app".into(), values: vec!["web".into()] },
            Requirement::DoesNotExist { key: "canary".into() },
        ])),
        disruptions_allowed: 1,
        current_healthy: 3,
        desired_healthy: 2,
        always_evicts_unhealthy: true,
    };
    assert_eq!(snapshot.budgets[&ObjectName::new("default", "web")], expected);
    assert_eq!(snapshot.kubeadm.as_deref(), Some(&json!({"etcd": {"local": {"dataDir": "/e"}}})));
}

#[tokio::test]
async fn a_list_longer_than_a_page_is_read_to_its_end() {
    let (admin, kube) = admin_and_kube().await.unwrap();
    for number in 0..501 {
        admin.create("/api/v1/nodes", json!({"metadata": {"name": format!("paged-{number}")}})).await.unwrap();
    }
    let snapshot = kube.observe_nodes().await.unwrap();
    assert_eq!(snapshot.nodes.keys().filter(|name| name.starts_with("paged-")).count(), 501);
}
