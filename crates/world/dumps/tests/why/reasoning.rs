//! Rules that read fields, and the use of time.

use refit_diagnose::why::{Diagnosis, Verdict};
use serde_json::{Value, json};

use crate::{commands, first, pasted};

fn of(objects: &[Value]) -> Diagnosis {
    pasted(format!("{:#}", json!({"kind": "List", "items": objects})))
}

fn object(kind: &str, name: &str, spec: Value, status: Value) -> Value {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    json!({"kind": kind, "metadata": {"name": name, "namespace": namespace, "labels": {"kubernetes.io/hostname": name}}, "spec": spec, "status": status})
}

fn condition(name: &str, status: &str, time: &str, message: &str) -> Value {
    json!({"conditions": [{"type": name, "status": status, "lastTransitionTime": format!("2026-01-01T{time}Z"), "message": message}]})
}

fn node(name: &str, cordoned: bool) -> Value {
    object("Node", name, json!({"unschedulable": cordoned}), condition("Ready", "True", "00:00:00", ""))
}

#[test]
fn an_operator_may_be_down_for_a_while_and_no_longer() {
    let at = |since| {
        of(&[
            object(
                "ClusterVersion",
                "version",
                json!({}),
                condition("Progressing", "True", "11:00:00", "Working towards 4.20.1"),
            ),
            object(
                "ClusterOperator",
                "dns",
                json!({}),
                condition("Available", "False", since, "Waiting for Deployment"),
            ),
            object("ClusterOperator", "etcd", json!({}), condition("Available", "True", "12:00:00", "")),
        ])
    };
    assert_eq!((at("11:59:59").verdict, at("11:59:59").findings.len()), (Verdict::Progressing, 0));
    let stuck = at("11:30:00");
    assert_eq!((stuck.verdict, first(&stuck).rule), (Verdict::Stuck, "unexplained"));
    assert_eq!(stuck.unseen[0].command, "oc adm inspect clusteroperator/dns");
}

#[test]
fn a_budget_is_named_with_its_pod_and_each_change_has_its_undo() {
    let mut pod = object(
        "Pod",
        "db/pg-0",
        json!({"nodeName": "w1"}),
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "pg", "controller": true}]);
    let state = json!({"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1});
    let budget = object("PodDisruptionBudget", "db/keep", json!({"minAvailable": 1, "selector": {}}), state);
    assert_eq!(of(&[node("w1", false), pod.clone(), budget.clone()]).verdict, Verdict::Idle);

    let diagnosis = of(&[node("w1", true), pod, budget]);
    let finding = first(&diagnosis);
    assert_eq!(
        (finding.subject.to_string(), &finding.chain[..]),
        ("PodDisruptionBudget db/keep".to_owned(), &["Node w1", "Pod db/pg-0"].map(String::from)[..])
    );
    let scale = finding
        .remedies
        .iter()
        .find(|it| it.command.as_deref() == Some("kubectl -n db scale statefulset/pg --replicas=2"));
    assert_eq!(scale.unwrap().undo.as_deref(), Some("kubectl -n db scale statefulset/pg --replicas=1"));
    assert!(finding.remedies.is_sorted_by_key(|remedy| remedy.disruptive));
}

#[test]
fn a_drain_that_names_no_pod_blames_none() {
    let said =
        "Node w1 is reporting: \"failed to drain node: w1 after 1 hour. Please see machine-config-controller logs\"";
    let diagnosis =
        of(&[object("MachineConfigPool", "worker", json!({}), condition("NodeDegraded", "True", "12:00:00", said))]);
    assert_eq!((first(&diagnosis).rule, first(&diagnosis).subject.to_string()), ("drain-fails", "Node w1".to_owned()));
    assert!(diagnosis.unseen.iter().any(|it| it.command == "oc get pods -A -o yaml --field-selector spec.nodeName=w1"));
}

#[test]
fn a_pod_that_never_terminates_is_named_with_its_finalizer() {
    let mut pod = object("Pod", "db/pg-0", json!({"nodeName": "w1"}), json!({"phase": "Running"}));
    pod["metadata"]["deletionTimestamp"] = json!("2025-12-31T20:00:00Z");
    pod["metadata"]["finalizers"] = json!(["example.com/hold"]);
    let diagnosis = of(&[node("w1", true), pod]);
    assert_eq!(
        first(&diagnosis).summary,
        "w1 cannot drain: pod db/pg-0 is still terminating, held by the finalizer example.com/hold"
    );
}

#[test]
fn plans_that_can_never_finish_are_told_apart() {
    let summary = |change: &dyn Fn(&mut Value)| {
        let sound = json!({"concurrency": 1, "version": "v1.34.3+k3s1", "nodeSelector": {}, "upgrade": {"image": "a/k3s-upgrade"}});
        let mut spec = sound.clone();
        change(&mut spec);
        let plans = [("system-upgrade/agents", spec), ("system-upgrade/servers", sound)]
            .map(|(name, spec)| object("Plan", name, spec, json!({})));
        of(&[&plans[..], &[node("w1", false)]].concat())
            .findings
            .first()
            .map(|finding| finding.summary.clone())
            .unwrap_or_default()
    };
    assert_eq!(summary(&|spec| spec["prepare"] = json!({"args": ["prepare", "servers"]})), "");
    assert!(summary(&|spec| spec["prepare"] = json!({"args": ["prepare", "server"]})).contains("does not exist"));
    assert!(summary(&|spec| spec["concurrency"] = Value::Null).contains("concurrency is 0"));
    assert!(
        summary(&|spec| spec["nodeSelector"] = json!({"matchLabels": {"role": "agent"}})).contains("matches no node")
    );
}

#[test]
fn a_failing_network_pod_is_the_cause_of_its_unready_node() {
    let node = object(
        "Node",
        "w1",
        json!({}),
        condition("Ready", "False", "00:00:00", "NetworkPluginNotReady: cni plugin not initialized"),
    );
    let waiting = json!({"name": "main", "restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    let pod = object(
        "Pod",
        "kube-system/calico-node-x2b4c",
        json!({"nodeName": "w1"}),
        json!({"phase": "Running", "containerStatuses": [waiting]}),
    );
    let diagnosis = of(&[node, pod]);
    let [finding] = &diagnosis.findings[..] else { panic!("{diagnosis:#?}") };
    assert_eq!((finding.rule, &*finding.chain[0]), ("container-crashes", "Node w1"));
}

#[test]
fn a_pending_request_of_a_kubelet_explains_its_node() {
    let diagnosis = pasted(
        "NAME   STATUS     ROLES    AGE   VERSION\nw1     NotReady   worker   9d    v1.33.4\n\
         NAME      AGE   SIGNERNAME   REQUESTOR        CONDITION\ncsr-x7    3h    a/client     system:node:w1   Pending\n",
    );
    assert!(commands(first(&diagnosis)).contains(&"kubectl certificate approve csr-x7"));
}

#[test]
fn refits_own_upgrade_is_read_from_its_ledger() {
    let within = |release: Option<Value>, control: &str, failures: Value| {
        let goal = json!({
            "isOperators": release.is_some(), "format": 1, "id": "upgrade-1", "from": "v1.33.4", "hops": [{"version": "v1.34.3", "artifacts": []}], "waivers": [],
            "choices": refit_model::goal::Choices::default(), "safeguards": [],
        });
        let history = json!([{"version": "v1.34.3", "state": "Partial", "startedTime": "2026-01-01T00:00:00Z"}]);
        let mut ledger = json!(refit_model::ledger::Ledger { goal: "upgrade-1".to_owned(), ..Default::default() });
        (ledger["control"], ledger["failures"]) = (control.into(), failures);
        let mut stored = object("ConfigMap", "kube-system/refit-ledger", Value::Null, Value::Null);
        stored["data"] = json!({"ledger.json": ledger.to_string()});
        let mut status = json!({"history": history, "refit": {"goal": goal, "upgrades": history}});
        if let Some(release) = release {
            status["refit"]["release"] = release;
        }
        of(&[object("ClusterVersion", "version", json!({}), status), stored, node("w1", false)])
    };
    let with = |control, failures| within(None, control, failures);
    let between_levels = within(Some(json!({"level": 30})), "run", json!([]));
    assert!(between_levels.findings.iter().all(|it| it.rule != "rollout-paused"), "{between_levels:?}");
    assert!(first(&with("pause", json!([]))).summary.ends_with("was paused"));
    assert!(first(&with("run", json!([]))).summary.contains("was interrupted"));
    let failed = with(
        "run",
        json!([{"kind": "reverted", "rollout": "workers", "host": "w1", "message": "kubelet: unknown flag: --old"}]),
    );
    assert_eq!(
        (first(&failed).rule, &first(&failed).chain[..]),
        ("flag-removed", &["ClusterVersion version", "Node w1"].map(String::from)[..])
    );
}

#[test]
fn what_has_taken_days_is_stuck_though_nothing_complains() {
    let version = |since: &str| {
        format!(
            "NAME VERSION AVAILABLE PROGRESSING SINCE STATUS\nversion 4.20.1 True True {since} Working towards 4.20.2: 9% complete, waiting on dns, network"
        )
    };
    assert_eq!(
        ["50m", "7h", "3d"].map(|since| pasted(version(since)).verdict),
        [Verdict::Progressing, Verdict::AtRisk, Verdict::Stuck]
    );
    assert_eq!(pasted(version("3d")).unseen[0].command, "oc adm inspect clusteroperator/dns");

    let pool = object("MachineConfigPool", "worker", json!({}), condition("Updating", "True", "00:00:00", ""));
    let clock = object("ClusterOperator", "etcd", json!({}), condition("Available", "True", "23:00:00", ""));
    assert_eq!(
        first(&of(&[pool, clock])).summary,
        "the upgrade does not move: MachineConfigPool worker has been at it for 23 hours"
    );
    assert_eq!(pasted("apply-agents-on-w1-with-0a1b-x2b4c   0/1   Init:0/2   0   9d").verdict, Verdict::Stuck);
}

#[test]
fn the_scars_of_a_healthy_upgrade_block_nothing() {
    let reboot = "NAME VERSION AVAILABLE PROGRESSING SINCE STATUS\nversion 4.20.2 True False 5m Cluster version is 4.20.2\n\
        worker rendered-worker-1 False True False 3 1 1 0 9d\nw1 NotReady,SchedulingDisabled worker 9d v1.33.4";
    assert_eq!(pasted(reboot).verdict, Verdict::Progressing);
    for row in [
        "kube-system calico-node-x2b4c 0/1 Running 4 (200d ago) 1y",
        "shop apply-discounts-on-orders-x2b4c 0/1 Error 0 9d",
    ] {
        assert_ne!(pasted(row).verdict, Verdict::Stuck, "{row}");
    }
    assert_eq!(pasted("$ kubectl version\n$ ls /root\nkube-apiserver.yaml.bak").findings, []);
    assert_eq!(pasted("$ kubectl get machines\nNAME   STATUS     AGE\nmydb   NotReady   9d").findings, []);
}

#[test]
fn a_plan_that_waits_for_another_is_not_outside_its_window() {
    let rules = |message: &str| {
        let complete = json!({"type": "Complete", "status": "False", "reason": "Waiting", "message": message});
        let metadata = json!({"name": "agent", "namespace": "system-upgrade"});
        let plan = json!({"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan", "metadata": metadata, "status": {"conditions": [complete]}});
        pasted(plan.to_string()).findings.iter().any(|finding| finding.rule == "rollout-paused")
    };
    assert_eq!(
        ["current time is not within configured window", "waiting for Plan windows-agent"].map(rules),
        [true, false]
    );
}

#[test]
fn a_long_word_is_cut_between_its_characters() {
    for start in ["a", "ab"] {
        let line = format!("kubelet Error: unknown flag: --{start}{}", "é".repeat(300));
        assert_eq!(first(&pasted(line)).rule, "flag-removed");
    }
}
