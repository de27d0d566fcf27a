//! `refit upgrade --dry-run --from` on k3s and RKE2, through the binary.
#![allow(clippy::unwrap_used)]

use std::{env, fs, path::Path, process::Command};

use serde_json::{Value, json};

/// The exit code, and all that it said.
fn dry_run(dump: &Path, args: &str) -> (i32, String) {
    let (mut refit, home) = (Command::new(env!("CARGO_BIN_EXE_refit")), tempfile::tempdir().unwrap());
    refit.args(["upgrade", "--dry-run", "--from"]).arg(dump).args(args.split(' '));
    let output = refit.env_clear().env("HOME", home.path()).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

fn node(name: &str, version: &str, roles: &[&str], args: &str) -> Value {
    let labels: Value = roles.iter().map(|role| (format!("node-role.kubernetes.io/{role}"), "true")).collect();
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": {"k3s.io/node-args": args}},
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": version}},
    })
}

fn assert_says(nodes: &[Value], args: &str, code: i32, phrases: &[&str]) {
    let dump = tempfile::NamedTempFile::new().unwrap();
    fs::write(&dump, json!({"apiVersion": "v1", "kind": "List", "items": nodes}).to_string()).unwrap();
    let (found, said) = dry_run(dump.path(), args);
    assert!(found == code && phrases.iter().all(|phrase| said.contains(phrase)), "{args}: exit {found}\n{said}");
}

#[test]
fn what_cannot_end_well_is_refused_with_its_cause() {
    let server = |version| node("s1", version, &["control-plane", "etcd"], "[]");
    let late = [server("v1.33.13+rke2r2")];
    assert_says(&late, "--to v1.34.1+rke2r1", 1, &["etcd-downgrade", "older build", "--to 1.34"]);
    assert_says(&late, "--to v1.33.13+rke2r1", 1, &["version-downgrade"]);
    assert_says(&late, "--to v1.34.3+k3s1", 2, &["runs RKE2", "v1.34.3+rke2r1"]);
    assert_says(&late, "--to v1.33.14+rke2r1 --keep-etcd", 2, &["are for kubeadm"]);
    assert_says(&[server("v1.33.4+rke2r1")], "--to v1.34.3+rke2r1", 1, &["etcd-needs-stop", "--to v1.33.7+rke2r"]);
    let mixed = [server("v1.33.4+rke2r1"), node("a1", "v1.33.4+k3s1", &[], "[]")];
    assert_says(&mixed, "--to v1.34.3+rke2r1", 2, &["mixes distributions", "a1 runs v1.33.4+k3s1"]);
}

#[test]
fn the_forecast_has_the_order_that_the_flags_ask_for() {
    let agent = |name, wave: &str| {
        let mut agent = node(name, "v1.33.4+k3s1", &[], "[]");
        agent["metadata"]["labels"] = json!({"wave": wave});
        agent
    };
    let nodes =
        [node("s1", "v1.33.4+k3s1", &["control-plane"], "[]"), agent("a1", "2"), agent("a2", "1"), agent("a3", "3")];
    let dump = tempfile::NamedTempFile::new().unwrap();
    fs::write(&dump, json!({"apiVersion": "v1", "kind": "List", "items": nodes}).to_string()).unwrap();
    let (code, said) =
        dry_run(dump.path(), "--to 1.34.3-k3s1 --order-by wave --node-selector wave!=3 --soak 24h -o json");
    let summary: Value = serde_json::from_str(&said[said.find("\n{").unwrap()..]).unwrap();
    let order =
        Vec::from_iter(summary["forecast"]["order"].as_array().unwrap().iter().map(|it| it["node"].as_str().unwrap()));
    assert_eq!((code, order), (0, vec!["s1", "a2", "a1"]));

    let seconds = |flags: &str| {
        let said = dry_run(dump.path(), &format!("--to 1.34.3-k3s1 -o json {flags}")).1;
        serde_json::from_str::<Value>(&said[said.find("\n{").unwrap()..]).unwrap()["seconds"].as_i64().unwrap()
    };
    let longer = seconds("--assume step=3m") - seconds("--assume step=2m");
    assert!((230..=250).contains(&longer), "a minute more for each of four nodes has made {longer} s");

    for (flags, cause) in
        [("--nodes a1,a9", "no node \"a9\""), ("--by-zone", "no node has the label"), ("--window=1-25", "no time")]
    {
        assert_says(&nodes, &format!("--to 1.34.3-k3s1 {flags}"), 2, &[cause]);
    }
}

#[test]
fn over_several_minors_the_server_takes_each_hop_and_an_agent_only_the_last() {
    let nodes = [node("s1", "v1.31.4+k3s1", &["control-plane"], "[]"), node("a1", "v1.31.4+k3s1", &[], "[]")];
    let phrases = ["1. v1.32.3+k3s1/servers", "2. v1.33.", "3. v1.34.3+k3s1/servers", "4. v1.34.3+k3s1/agents"];
    assert_says(&nodes, "--to v1.34.3+k3s1 --through v1.32.3+k3s1", 0, &phrases);
    assert_says(&nodes, "--to v1.34.3+k3s1 --through v1.32.3", 2, &["runs k3s, and v1.32.3 is no"]);
    assert_says(&nodes, "--to v1.35.1+k3s1 --control-plane-only", 1, &["kubelet-too-old", "leaves a1 out"]);
    assert_says(&nodes, "--to v1.4000000000.0+k3s1", 1, &["version-skips-minor"]);
}

#[test]
fn an_external_database_needs_its_waiver() {
    let server = [node("s1", "v1.33.4+k3s1", &["control-plane"], r#"["server","--datastore-endpoint","********"]"#)];
    assert_says(&server, "--to 1.34.3-k3s1", 1, &["--waive datastore-external"]);
    assert_says(&server, "--to 1.34.3-k3s1 --waive datastore-external", 0, &["which is not backed up"]);
}

#[test]
#[ignore = "needs REFIT_DATA"]
fn a_real_one_node_k3s_cluster_is_planned_in_place() {
    let bundle = Path::new(&env::var_os("REFIT_DATA").unwrap()).join("troubleshoot/k3s-1.24.tar.gz");
    let (code, said) = dry_run(&bundle, "--to v1.25.16+k3s4");
    let phrases = ["v1.25.16+k3s4/servers", "SQLite on k3d-mycluster-server-0", "upgraded in place"];
    assert!(code == 0 && phrases.iter().all(|phrase| said.contains(phrase)) && !said.contains(": drain"), "{said}");
}

#[test]
#[ignore = "needs REFIT_DATA"]
fn a_dump_cannot_show_that_a_version_exists_and_one_beyond_its_minor_is_doubted() {
    let bundle = Path::new(&env::var_os("REFIT_DATA").unwrap()).join("troubleshoot/k3s-1.24.tar.gz");
    let is_doubted = |version| dry_run(&bundle, &format!("--to {version}")).1.contains("may not exist");
    assert_eq!(["v1.25.16+k3s4", "v1.25.16+k3s9", "v1.25.99+k3s1"].map(is_doubted), [false, true, true]);
}

#[test]
fn the_plan_says_where_a_required_reboot_may_come() {
    let server = [node("s1", "v1.33.4+k3s1", &["control-plane"], "[]")];
    let phrases = ["reboot if required", "/run/reboot-required exists by then: s1", "pods of s1 are down"];
    assert_says(&server, "--to 1.34.3-k3s1 --reboot-if-required", 0, &phrases);
}

#[test]
fn a_dump_needs_neither_its_daemon_sets_nor_a_network() {
    let owner = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "logs", "controller": true}]);
    let metadata = json!({"name": "logs-1", "namespace": "ops", "ownerReferences": owner});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "a1"}, "status": {"phase": "Running"}});
    let objects = [node("s1", "v1.33.4+k3s1", &["control-plane"], "[]"), node("a1", "v1.33.4+k3s1", &[], "[]"), pod];
    assert_says(&objects, "--to 1.34", 0, &["simulated upgrade reached v1.34."]);
    assert_says(&objects, "--channel stable --artifacts /", 2, &["has no channels"]);
}

#[test]
fn a_minor_never_means_an_older_patch_than_the_dump_runs() {
    let nodes = [node("s1", "v1.34.90+k3s1", &["control-plane"], "[]"), node("a1", "v1.33.4+k3s1", &[], "[]")];
    assert_says(&nodes, "--to 1.34", 0, &["simulated upgrade reached v1.34.90+k3s1"]);
}

#[test]
fn a_workload_is_at_risk_only_if_all_its_pods_leave_at_once() {
    let mut objects = vec![node("s1", "v1.33.4+k3s1", &["control-plane"], "[]")];
    objects.extend(["a1", "a2"].map(|name| node(name, "v1.33.4+k3s1", &[], "[]")));
    for (app, nodes) in [("alone", &["a1"][..]), ("pair", &["a1", "a2"])] {
        let metadata = json!({"name": app, "namespace": "shop"});
        objects.push(json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": {"replicas": nodes.len()}}));
        for node in nodes {
            let owner = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "controller": true}]);
            objects.push(json!({
                "apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": node},
                "metadata": {"name": format!("{app}-{node}"), "namespace": "shop", "ownerReferences": owner},
                "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
            }));
        }
    }
    assert_says(&objects, "--to 1.34", 0, &["With no pod available for a time: ReplicaSet shop/alone."]);
}
