//! Pools on a real API server, as far as no host is needed.

use serde_json::{Value, json};

use crate::stage::{Stage, text};

const ROLE: &str = "machineconfiguration.openshift.io/role";

fn set(nodes: &[&str]) -> Stage {
    let stage = Stage::set(nodes);
    stage.kubectl(&["label", "nodes", "--all", "kubernetes.io/os=linux"]);
    stage
}

fn machine_config(name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "labels": {ROLE: "worker"}});
    json!({"apiVersion": "refit.dev/v1", "kind": "MachineConfig", "metadata": metadata, "spec": spec})
}

fn configure(stage: &Stage, spec: Value) {
    stage.apply(machine_config("50-site", spec));
}

fn with_file(path: &str, source: &str) -> Value {
    json!({"config": {"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": path, "contents": {"source": source}}]}}})
}

/// Waits until the pool's conditions, each as `Type=Status: message`, have the phrase. Returns the pool.
fn await_saying(stage: &Stage, pool: &str, phrase: &str) -> Value {
    stage.await_some(&format!("{pool} to say {phrase}"), || {
        let pools = stage.cluster.kubectl(&["get", "mcp", pool, "--output=json"]).ok()?;
        let pool: Value = serde_json::from_str(&pools).unwrap();
        let line = |it: &Value| format!("{}={}: {}", text(&it["type"]), text(&it["status"]), text(&it["message"]));
        pool["status"]["conditions"].as_array()?.iter().any(|it| line(it).contains(phrase)).then_some(pool)
    })
}

fn target(pool: &Value) -> &str {
    text(&pool["spec"]["configuration"]["name"])
}

#[test]
fn a_config_that_cannot_be_rendered_says_why_and_leaves_the_old_target() {
    let stage = set(&["a"]);
    let _operator = stage.start_operator(&[]);
    let blank = await_saying(&stage, "worker", "Updated=True");
    let marks = &stage.get("node/a")["metadata"]["annotations"];
    assert_eq!(marks["machineconfiguration.openshift.io/currentConfig"], target(&blank));

    let disks = json!({"config": {"ignition": {"version": "3.4.0"}, "storage": {"disks": [{"device": "/dev/sda"}]}}});
    let faults = [
        (with_file("/etc/one", "data:;base64,hunter2!"), "/etc/one"),
        (with_file("etc/two", "data:,x"), "etc/two"),
        (with_file("/etc/../../three", "data:,x"), "/etc/../../three"),
        (disks, "disks"),
        (json!({"fips": true}), "fips"),
    ];
    for (spec, cause) in faults {
        configure(&stage, spec);
        let pool = await_saying(&stage, "worker", cause);
        let status = pool["status"].to_string();
        assert!(
            status.contains("Failed to render configuration for pool worker") && !status.contains("hunter2"),
            "{status}"
        );
        assert_eq!((target(&pool), &pool["status"]["updatedMachineCount"]), (target(&blank), &json!(1)));
    }

    // Each fits into etcd, and the two together do not.
    for name in ["60-large", "61-large"] {
        let (file, spec) = (
            tempfile::NamedTempFile::new().unwrap(),
            with_file(&format!("/etc/{name}"), &format!("data:,{}", "x".repeat(900 << 10))),
        );
        std::fs::write(&file, machine_config(name, spec).to_string()).unwrap();
        stage.kubectl(&["create", "--filename", file.path().to_str().unwrap()]);
    }
    stage.kubectl(&["delete", "mc", "50-site"]);
    assert_eq!(target(&await_saying(&stage, "worker", "1.5 MiB")), target(&blank));
}

#[test]
fn a_paused_pool_renders_and_waits_and_all_of_it_moves_to_openshifts_group() {
    let stage = set(&["a", "b"]);
    let _operator = stage.start_operator(&[]);
    let blank = await_saying(&stage, "worker", "Updated=True");
    stage.kubectl(&["patch", "mcp/worker", "--type=merge", "--patch", r#"{"spec": {"paused": true}}"#]);
    configure(&stage, with_file("/etc/motd", "data:,hello"));
    let paused = await_saying(&stage, "worker", "Updating=False: Pool is paused; will not update to");
    assert_ne!(target(&paused), target(&blank));
    assert_eq!(paused["status"]["configuration"]["name"], target(&blank));
    assert_eq!(["machineCount", "updatedMachineCount"].map(|it| &paused["status"][it]), [2, 0]);

    stage.refit(&["install", "--image=refit.invalid/refit:1", "--replicas=0", "--openshift-api"]);
    let get = |what: &str| {
        stage.cluster.kubectl(&["get", "--raw", &format!("/apis/machineconfiguration.openshift.io/v1/{what}")])
    };
    let moved = stage.await_some("the moved pool to get a status", || {
        let pool: Value = serde_json::from_str(&get("machineconfigpools/worker").ok()?).unwrap();
        pool["status"].is_object().then_some(pool)
    });
    assert_eq!((target(&moved), &moved["spec"]["paused"]), (target(&paused), &json!(true)));
    let rendered: Value = serde_json::from_str(&get(&format!("machineconfigs/{}", target(&blank))).unwrap()).unwrap();
    assert_eq!(rendered["metadata"]["ownerReferences"][0]["uid"], moved["metadata"]["uid"]);
}
