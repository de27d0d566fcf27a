//! The contract with the old controller: hashes, names and Jobs, and what becomes of the Jobs that it has left.
#![allow(clippy::unwrap_used)]

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use refit_model::{
    Snapshot,
    jobs::{JobPart, PLANS},
    ledger::{Failure, FailureKind, Ledger},
    node::Node,
};
use refit_suc::{Board, Entry, Job, Latest, Plan, Rules, Scene, Settings, sort_out, status};
use serde_json::{Value, json};

const HOSTNAME: &str = "kubernetes.io/hostname";
const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn plan(name: &str, spec: Value) -> Value {
    let mut plan = json!({
        "metadata": {"name": name, "namespace": "system-upgrade", "uid": name},
        "spec": {"version": "v1.27.6+k3s1", "serviceAccountName": "system-upgrade", "concurrency": 1, "nodeSelector": {}, "upgrade": {"image": "tool"}},
    });
    plan["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    plan
}

fn entry(plan: Value) -> Entry {
    let script = json!({"metadata": {"name": "script"}, "type": "Opaque", "data": {"upgrade.sh": "ZWNobyBoaQo="}});
    let plan = Plan::read(plan);
    let latest = Latest::of(&plan, &plan.spec.version, &[("script".to_owned(), script)].into()).ok();
    Entry { rules: Rules::of(&plan), latest, unresolved: None, blocker: None, has_begun: false, plan }
}

fn board(plans: impl IntoIterator<Item = Value>) -> Board {
    Board {
        entries: plans.into_iter().map(entry).map(|it| (it.plan.name().to_owned(), it)).collect(),
        jobs: Vec::new(),
    }
}

fn nodes(names: &[&str]) -> Snapshot {
    let node = |name: &str| Node {
        name: name.into(),
        ready: true,
        labels: [(HOSTNAME, format!("host-{name}"))].into_iter().collect(),
        ..Node::default()
    };
    Snapshot {
        nodes: names.iter().map(|name| ((*name).to_owned(), Arc::new(node(name)))).collect(),
        ..Snapshot::default()
    }
}

fn job_of(entry: &Entry, snapshot: &Snapshot, node: &str, settings: &Settings, part: JobPart) -> Value {
    entry.maker(&snapshot.nodes[node], snapshot, settings).unwrap().job(part).unwrap()
}

#[test]
fn the_five_hash_vectors_match() {
    let envs = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]);
    let mut digested =
        plan("p", json!({"version": "v1.33.4+rke2r1", "concurrency": 2, "upgrade": {"image": "i", "envs": envs}}));
    digested["metadata"]["annotations"] = json!({"upgrade.cattle.io/digest": "spec.concurrency,spec.upgrade.envs"});
    let secrets = json!([{"name": "script"}, {"name": "absent", "ignoreUpdates": true}]);
    for (plan, hash) in [
        (plan("p", json!({})), "0e4e3f4e3f8b1e811d841099cb49e4712b93833bee0604115b9a141c"),
        (plan("p", json!({"version": "v1.35.3+k3s1"})), "0f42540b1497f8a2e70023f065e7e01ade1c7219d127fe13b11c6cb7"),
        (
            plan("p", json!({"version": "bionic", "secrets": secrets})),
            "f7fad8d39ef11b85f8b7134a78fff90b6eff413d16a654cede1b716a",
        ),
        (digested, "cb8734b599d79866ee3203a7966383e78d0ce779a7b762ea7a84eb7d"),
        (
            plan("p", json!({"version": "v1.0.0", "serviceAccountName": ""})),
            "e672a4758baa3789039932db6ace53767b157fc833b53ce0dc86c16e",
        ),
    ] {
        assert_eq!(entry(plan).latest.unwrap().hash, hash);
    }
}

#[test]
fn a_job_has_upstreams_name_unless_two_nodes_would_share_it() {
    let (entry, snapshot) =
        (entry(plan("server-plan", json!({}))), nodes(&["turing-node-1.lan", "10.0.0.1", "10.0.0.2"]));
    let name = |node| job_of(&entry, &snapshot, node, &Settings::default(), JobPart::Apply)["metadata"]["name"].clone();
    assert_eq!(name("turing-node-1.lan"), "apply-server-plan-on-turing-node-1-with-0e4e3f4e3f8b1e811-0c1d4");
    assert_ne!(name("10.0.0.1"), name("10.0.0.2"));
}

#[test]
fn a_job_carries_all_that_the_plan_and_the_settings_say() {
    let mut whole = plan(
        "p",
        json!({
            "exclusive": true, "postCompleteDelay": "20m", "jobActiveDeadlineSecs": 0, "priorityClassName": "high",
            "postCompleteLabels": {"os": "$(LATEST_VERSION)-$$(LATEST_HASH)"}, "tolerations": [{"operator": "Exists"}],
            "secrets": [{"name": "script", "path": "bin", "defaultMode": 493}], "imagePullSecrets": [{"name": "login"}],
            "prepare": {"image": "wait:1"},
            "upgrade": {"image": "docker.io/a/b", "envs": [{"name": "X", "value": "1"}], "volumes": [{"name": "v", "source": "/s", "destination": "/d"}]},
        }),
    );
    whole["metadata"]["labels"] = json!({"team": "a", "x.cattle.io/y": "z"});
    let variables = BTreeMap::from([
        ("JOB_ACTIVE_DEADLINE_SECONDS_MAX", "3600"),
        ("JOB_BACKOFF_LIMIT", "many"),
        ("JOB_PRIVILEGED", "False"),
    ]);
    let (settings, complaints) =
        Settings::read(|name| variables.get(name.strip_prefix("SYSTEM_UPGRADE_")?).map(|it| (*it).to_owned()));
    assert!(matches!(&complaints[..], [only] if only.contains("BACKOFF")), "{complaints:?}");

    let (entry, snapshot) = (entry(whole), nodes(&["n"]));
    let job = job_of(&entry, &snapshot, "n", &settings, JobPart::Apply);
    let (pod, names) = (&job["spec"]["template"]["spec"], |list: &Value, key: &str| {
        json!(Vec::from_iter(list.as_array().unwrap().iter().map(|it| &it[key])))
    });
    let container = &pod["containers"][0];
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    for (found, expected) in [
        (
            json!(["backoffLimit", "activeDeadlineSeconds", "ttlSecondsAfterFinished"].map(|key| &job["spec"][key])),
            json!([2, 3600, 1260]),
        ),
        (
            json!(["team", "x.cattle.io/y", "upgrade.cattle.io/version"].map(|key| &job["metadata"]["labels"][key])),
            json!(["a", null, "v1.27.6-k3s1"]),
        ),
        (
            json!([container["image"], container["securityContext"]["privileged"], pod["priorityClassName"]]),
            json!(["a/b:v1.27.6-k3s1", false, "high"]),
        ),
        (
            names(&container["volumeMounts"], "mountPath"),
            json!(["/host", "/run/system-upgrade/pod", "/run/system-upgrade/secrets/bin", "/d"]),
        ),
        (names(&pod["volumes"], "name"), json!(["host-root", "pod-info", "secret-script", "v"])),
        (names(&pod["tolerations"], "key"), json!(["node.kubernetes.io/unschedulable", null])),
        (
            json!([2, 3, 6].map(|index| &container["env"][index]["name"])),
            json!(["SYSTEM_UPGRADE_POD_UID", "X", "SYSTEM_UPGRADE_PLAN_LATEST_VERSION"]),
        ),
        (
            pod["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"][0]["matchExpressions"][0]["values"].clone(),
            json!(["host-n"]),
        ),
        (
            pod["affinity"]["podAntiAffinity"][required][0]["labelSelector"]["matchExpressions"][0]["key"].clone(),
            json!("upgrade.cattle.io/exclusive"),
        ),
    ] {
        assert_eq!(found, expected);
    }
    assert_eq!(
        entry.maker(&snapshot.nodes["n"], &snapshot, &settings).unwrap().marks()["os"],
        "v1.27.6-k3s1-$(LATEST_HASH)"
    );

    let prepare = job_of(&entry, &snapshot, "n", &settings, JobPart::Prepare);
    assert_eq!(prepare["spec"]["template"]["spec"]["containers"][0]["securityContext"], Value::Null);
    assert_eq!(prepare["metadata"]["labels"]["upgrade.cattle.io/controller"], Value::Null);
}

#[test]
fn each_flaw_is_named() {
    let mut annotated = plan("p", json!({}));
    annotated["metadata"]["annotations"] = json!({"refit.dev/reboots": "never"});
    for (plan, cause) in [
        (plan("p", json!({"drain": {"deleteEmptydirData": true, "deleteLocalData": true}})), "cannot specify both"),
        (
            plan("p", json!({"drain": {"podSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}})),
            "podSelector is not selectable",
        ),
        (
            plan("p", json!({"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}})),
            "nodeSelector is not selectable",
        ),
        (plan("p", json!({"window": {"days": ["mo"], "startTime": "1"}})), "spec.window is invalid"),
        (plan("p", json!({"postCompleteDelay": "-1s"})), "is negative"),
        (plan("p", json!({"concurrency": "two"})), "cannot be read"),
        (annotated, "refit.dev/reboots"),
    ] {
        assert!(entry(plan).rules.unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn a_window_keeps_a_plan_from_beginning_and_only_on_request_from_going_on() {
    let mut closed = plan("p", json!({"window": {"days": ["mo"], "startTime": "1", "endTime": "2"}}));
    let is_outside = |plan: &Value, has_begun| Entry { has_begun, ..entry(plan.clone()) }.is_outside_window(NOW);
    assert_eq!([is_outside(&closed, false), is_outside(&closed, true)], [true, false]);
    closed["metadata"]["annotations"] = json!({"refit.dev/strict-window": "true"});
    assert!(is_outside(&closed, true));
}

#[test]
fn only_a_prepare_that_names_a_plan_waits_for_it() {
    let (snapshot, ledger) = (&nodes(&["n"]), &Ledger::default());
    for (prepare, wait) in [
        (json!({"args": ["prepare", "upgrade"]}), Some("waiting for Plan upgrade")),
        (json!({"args": ["prepare", "gone"]}), Some("waiting for Plan gone, which does not exist")),
        (
            json!({"command": ["sh", "-c", "kubectl wait plan/upgrade --for=condition=Complete"]}),
            Some("waiting for Plan upgrade"),
        ),
        (json!({"command": ["sh", "-c", "apt-get --download-only upgrade"]}), None),
        (json!({"command": ["apt-get"], "args": ["--download-only", "upgrade"]}), None),
    ] {
        let mut prepare = prepare;
        prepare["image"] = "i".into();
        let board = board([plan("upgrade", json!({})), plan("second", json!({"prepare": prepare}))]);
        assert_eq!(board.wait_of(&board.entries["second"], Scene { snapshot, ledger, now: NOW }).as_deref(), wait);
    }
}

#[test]
fn the_old_controllers_jobs_are_adopted_unless_they_have_done_nothing() {
    let (snapshot, settings) = (nodes(&["n"]), Settings::default());
    let ended = |kind| json!({"conditions": [{"type": kind, "status": "True"}]});
    for (name, parallelism, job_status, applying, expected) in [
        ("server", 1, json!({"ready": 1}), true, "adopted"),
        ("server", 1, ended("Complete"), true, "adopted"),
        ("server", 1, ended("Failed"), true, "adopted"),
        ("server", 1, ended("Complete"), false, "deleted"),
        ("server", 0, json!({}), false, "deleted"),
        ("agent", 1, json!({"ready": 0}), true, "deleted"),
        ("agent", 1, json!({"ready": 1}), true, "adopted"),
    ] {
        let mut plans = [
            plan("server", json!({})),
            plan("agent", json!({"prepare": {"image": "i", "args": ["prepare", "server"]}})),
        ];
        plans.iter_mut().filter(|_| applying).for_each(|plan| plan["status"] = json!({"applying": ["host-n"]}));
        let (mut board, mut ledger) = (board(plans), Ledger::default());
        let mut job = job_of(&board.entries[name], &snapshot, "n", &settings, JobPart::Apply);
        job["metadata"]["labels"].as_object_mut().unwrap().remove("refit.dev/part");
        (job["spec"]["parallelism"], job["status"]) = (parallelism.into(), job_status.clone());
        board.jobs.extend(Job::read(&job, &settings.controller));

        let deleted = sort_out(&board, &snapshot, &mut ledger, NOW).len();
        assert_eq!(
            (deleted, ledger.slots.len()),
            if expected == "deleted" { (1, 0) } else { (0, 1) },
            "{name} {job_status}"
        );
        let told = status(&board, &board.entries[name], Scene { snapshot: &snapshot, ledger: &ledger, now: NOW }, None);
        assert_eq!(told.applying, (expected == "adopted").then(|| vec!["host-n".to_owned()]));
    }
}

#[test]
fn a_failure_stands_until_its_plan_is_edited() {
    let (snapshot, mut whole) = (nodes(&["n"]), plan("p", json!({})));
    let rollout = entry(whole.clone()).rollout_name().unwrap();
    let failure = Failure { kind: FailureKind::JobFailed, rollout, host: Some("n".into()), message: String::new() };
    let ledger = Ledger { failures: vec![failure], goal: PLANS.into(), ..Ledger::default() }.for_goal("an upgrade");
    assert_eq!(ledger.failures, []);
    let mut ledger = ledger.for_goal(PLANS);
    let mut failures_with = |plan: &Value| {
        sort_out(&board([plan.clone()]), &snapshot, &mut ledger, NOW);
        ledger.failures.len()
    };
    assert_eq!([failures_with(&whole), failures_with(&whole)], [1, 1]);
    whole["metadata"]["annotations"] = json!({"refit.dev/retry": "1"});
    assert_eq!(failures_with(&whole), 0);
}

#[test]
fn a_native_plan_starts_no_upgrade_that_would_take_a_node_which_no_plan_wants() {
    let (snapshot, ledger) = (&nodes(&["a", "b"]), &Ledger::default());
    let on = |node: &str| json!({"nodeSelector": {"matchLabels": {HOSTNAME: format!("host-{node}")}}});
    let (mut server, scene) = (plan("server", on("a")), Scene { snapshot, ledger, now: NOW });
    server["metadata"]["annotations"] = json!({"refit.dev/native": "true"});

    let alone = board([server.clone()]);
    assert!(alone.native_wish(scene).is_none() && alone.rollouts(scene).is_empty());
    assert!(status(&alone, &alone.entries["server"], scene, None).conditions[0].message.contains("would also take b"));
    assert_eq!(board([server, plan("agent", on("b"))]).native_wish(scene).unwrap().0.to_string(), "v1.27.6+k3s1");
}
