//! Nodes on their way through a Plan.

use serde_json::{Value, json};

use crate::stage::{Stage, text};

fn on(node: &str) -> Value {
    json!({"matchLabels": {"name": node}})
}

fn what_and_where(pod: &Value) -> String {
    let label = |key: &str| text(&pod["metadata"]["labels"][key]);
    format!("{} {} {}", label("refit.dev/part"), label("upgrade.cattle.io/plan"), text(&pod["spec"]["nodeName"]))
}

#[test]
fn plans_share_one_budget_and_wait_for_one_another_without_a_slot() {
    let stage = Stage::set(&["a", "b", "c"]);
    let container = json!([{"name": "app", "image": "app"}]);
    stage.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "guest"}, "spec": {"nodeName": "b", "serviceAccountName": "system-upgrade", "containers": container}}));
    let prepare = json!({"image": "tool", "args": ["prepare", "servers"]});
    stage.plan(
        "agents",
        json!({"nodeSelector": on("b"), "prepare": prepare, "drain": {"force": true, "gracePeriod": 7}}),
    );
    stage.plan(
        "servers",
        json!({"nodeSelector": on("a"), "cordon": true, "postCompleteLabels": {"os": "v$(LATEST_VERSION)"}}),
    );
    let mut operator = stage.start_operator(&[]);

    let pod = stage.next_job();
    assert_eq!((what_and_where(&pod).as_str(), stage.cordoned()), ("apply servers a", vec!["a".to_owned()]));
    stage.plan("other", json!({"nodeSelector": on("c")}));
    stage.await_condition("other", "Complete", "a out of service, and the limit is 1");
    stage.await_condition("agents", "Complete", "Waiting: waiting for Plan servers");
    assert_eq!(stage.get("plan/servers")["status"]["applying"], json!(["host-a"]));
    stage.kubectl(&["delete", "plan", "other"]);

    operator.interrupt().unwrap();
    stage.await_until("the operator to stop", || stage.log().contains("stopped"));
    let _successor = stage.start_operator(&[]);
    stage.end(&pod, 0, "Completed");
    let pod = stage.next_job();
    assert_eq!((what_and_where(&pod).as_str(), stage.cordoned().len()), ("prepare agents b", 0));
    stage.end(&pod, 0, "Completed");
    let pod = stage.next_job();
    assert_eq!((what_and_where(&pod).as_str(), stage.cordoned()), ("apply agents b", vec!["b".to_owned()]));
    assert_eq!(stage.kubectl(&["get", "pod", "guest", "--ignore-not-found"]), "");
    stage.end(&pod, 0, "Completed");

    stage.await_condition("agents", "Complete", "True");
    let labels = stage.get("node/a")["metadata"]["labels"].clone();
    assert_eq!(
        (&labels["plan.upgrade.cattle.io/servers"], &labels["os"]),
        (&stage.get("plan/servers")["status"]["latestHash"], &json!("v1"))
    );
    assert_eq!((stage.cordoned().len(), stage.all("jobs").len()), (0, 3));
    stage.await_until("the Events", || {
        let reasons = stage.kubectl(&[
            "get",
            "events",
            "--field-selector=involvedObject.name=agents",
            "--output=jsonpath={..reason}",
        ]);
        ["Validated", "Resolved", "SyncJob", "JobComplete", "Complete"]
            .iter()
            .all(|it| reasons.split(' ').any(|reason| reason == *it))
    });
}

#[test]
fn a_failed_node_is_uncordoned_once_it_is_well_and_tried_again_only_on_request() {
    let stage = Stage::set(&["a"]);
    stage.plan("os", json!({"cordon": true, "upgrade": {"image": "missing"}}));
    let _operator = stage.start_operator(&[]);
    stage.await_condition("os", "Complete", "ErrImagePull: missing:1: not found");
    assert_eq!((stage.cordoned().len(), stage.all("jobs").len()), (0, 0));

    stage.plan("os", json!({"cordon": true}));
    let set_ready = |status| stage.set_status("node/a", json!({"conditions": [{"type": "Ready", "status": status}]}));
    stage.next_job();
    set_ready("False");
    stage.await_until("the Job to fail", || {
        stage.running().iter().for_each(|pod| stage.end(pod, 137, "OOMKilled"));
        stage.condition("os", "Complete").contains("JobFailed")
    });
    let said = stage.condition("os", "Complete");
    assert!(said.contains("failed on Node a: BackoffLimitExceeded") && said.contains("out-of-memory"), "{said}");
    stage.await_until("the wait for a repair", || stage.log().contains("out of service until it is well"));
    assert_eq!(stage.cordoned(), ["a"]);
    set_ready("True");
    stage.await_until("the uncordon", || {
        stage.cordoned().is_empty() && stage.get("plan/os")["status"]["applying"].is_null()
    });
    assert!(stage.running().is_empty() && stage.condition("os", "Complete").contains("JobFailed"));

    stage.kubectl(&["cordon", "a"]);
    stage.kubectl(&["annotate", "plan", "os", "refit.dev/retry=1"]);
    stage.end(&stage.next_job(), 0, "Completed");
    stage.await_condition("os", "Complete", "True");
    assert_eq!(stage.cordoned(), ["a"], "someone else's cordon stays");
}

#[test]
fn a_reboot_ends_a_job_and_the_node_counts_only_on_a_fresh_heartbeat() {
    let stage = Stage::set(&["a"]);
    let beat = |second: u8| {
        let spec = json!({"renewTime": format!("2026-01-01T00:00:{second:02}.000000Z")});
        let metadata = json!({"name": "a", "namespace": "kube-node-lease"});
        stage
            .cluster
            .apply(
                &json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
                    .to_string(),
            )
            .unwrap();
    };
    beat(0);
    stage.plan("os", json!({"cordon": true, "upgrade": {"image": "tool", "command": ["chroot", "/host", "reboot"]}}));
    let _operator = stage.start_operator(&[]);
    stage.end(&stage.next_job(), 143, "Error");
    stage.await_condition("os", "Complete", "whether the node reboots");
    stage.set_status("node/a", json!({"nodeInfo": {"bootID": "second"}}));
    stage.await_condition("os", "Complete", "a sign of life");
    assert_eq!(stage.cordoned(), ["a"]);
    beat(10);
    stage.await_condition("os", "Complete", "True");
    assert_eq!((stage.cordoned().len(), stage.all("pods").len()), (0, 1));
}

#[test]
fn the_old_controllers_work_is_taken_over_once_that_has_gone() {
    let stage = Stage::set(&["done", "going"]);
    // SHA-224 of `1system-upgrade`.
    let hash = "fc7752942f6a3646716209e9424f368a4df9b4606186959c9898495b";
    let container = json!([{"name": "it", "image": "rancher/system-upgrade-controller:v0.20.1"}]);
    stage.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "old"}, "spec": {"serviceAccountName": "system-upgrade", "containers": container}}));
    stage.plan("os", json!({"cordon": true}));
    stage.kubectl(&["label", "node", "done", &format!("plan.upgrade.cattle.io/os={hash}")]);
    stage.kubectl(&["cordon", "going"]);
    let labels = json!({
        "upgrade.cattle.io/controller": "system-upgrade-controller", "upgrade.cattle.io/plan": "os",
        "upgrade.cattle.io/node": "going", "plan.upgrade.cattle.io/os": hash,
    });
    let pod = json!({"nodeName": "going", "restartPolicy": "Never", "serviceAccountName": "system-upgrade", "containers": [{"name": "upgrade", "image": "tool"}]});
    stage.apply(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "theirs", "labels": labels}, "spec": {"template": {"spec": pod}}}));

    let (_operator, _observer) = (stage.start_operator(&[]), stage.start_operator(&["--observe"]));
    stage.await_until("both to have looked", || {
        stage.log().contains("so refit does nothing")
            && stage.log().contains(&format!("{hash} would run on 1 node: going"))
    });
    assert_eq!(stage.cluster.writes_by(crate::stage::ACCOUNT).unwrap(), [""; 0]);

    stage.kubectl(&["delete", "pod", "old", "--force", "--grace-period=0"]);
    stage.await_condition("os", "Complete", "Job theirs is running");
    stage.end(&stage.next_job(), 0, "Completed");
    stage.await_condition("os", "Complete", "True");
    assert_eq!((stage.cordoned().len(), stage.all("jobs").len()), (0, 1));
}

#[test]
fn an_uninstall_lifts_refits_cordons_and_keeps_the_plans() {
    let stage = Stage::set(&["a", "b"]);
    stage.plan("os", json!({"cordon": true, "concurrency": 2, "nodeSelector": on("a")}));
    stage.kubectl(&["cordon", "b"]);
    let mut operator = stage.start_operator(&[]);
    let pod = stage.next_job();
    operator.kill().unwrap();
    stage.end(&pod, 0, "Completed");

    let said = stage.refit(&["uninstall"]);
    assert!(said.contains("Deployment system-upgrade/refit") && said.contains("a is uncordoned"), "{said}");
    assert_eq!((stage.cordoned(), stage.all("plans").len()), (vec!["b".to_owned()], 1));
    let left = stage.kubectl(&[
        "get",
        "deployments,roles,rolebindings,clusterroles,clusterrolebindings,serviceaccounts",
        "-A",
        "--output=name",
    ]);
    assert!(!left.contains("refit") && left.contains("serviceaccount/system-upgrade"), "{left}");
}
