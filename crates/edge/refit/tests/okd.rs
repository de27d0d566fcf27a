//! `refit upgrade` on OKD: a real API server holds its objects, and the tests play its operators. No host is reached.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Duration,
};

use refit_lab::{Light, wait_for};
use serde_json::{Value, json};
use tempfile::TempDir;

const VERSION: &str = "clusterversion/version";
const NO_BACKUP: &str = "--waive=backup-would-fail";

struct Okd {
    cluster: Light,
    home: TempDir,
}

impl Okd {
    fn holding(objects: Vec<Value>) -> Self {
        let okd = Self { cluster: Light::start().unwrap(), home: tempfile::tempdir().unwrap() };
        let ssh = okd.home.path().join("ssh");
        fs::write(&ssh, "#!/bin/sh\necho 'ssh: connect: No route to host' >&2; exit 255\n").unwrap();
        fs::set_permissions(ssh, fs::Permissions::from_mode(0o755)).unwrap();
        let kinds = [
            ("config", "ClusterVersion"),
            ("config", "ClusterOperator"),
            ("machineconfiguration", "MachineConfigPool"),
        ];
        for (group, kind) in kinds {
            let (group, plural) = (format!("{group}.openshift.io"), format!("{}s", kind.to_lowercase()));
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
            let spec = json!({"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [version]});
            let metadata = json!({"name": format!("{plural}.{group}")});
            okd.create(vec![json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})]);
        }
        okd.cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).unwrap();
        okd.create(objects);
        okd
    }

    fn of_data(case: &str) -> Self {
        let folder =
            PathBuf::from(std::env::var_os("REFIT_DATA").expect("REFIT_DATA is not set")).join("oc-status").join(case);
        let read = |file: &str| {
            let text = fs::read_to_string(folder.join("evidence").join(file)).unwrap();
            let read: Value =
                serde_saphyr::from_str_with_options(&text, serde_saphyr::options! { budget: None }).unwrap();
            read["items"].as_array().cloned().unwrap_or(vec![read])
        };
        Self::holding(["cv.yaml", "co.yaml", "mcp.yaml", "node.yaml"].into_iter().flat_map(read).collect())
    }

    fn create(&self, mut objects: Vec<Value>) {
        for object in &mut objects {
            let kept = ["name", "labels", "annotations"].map(|key| (key, object["metadata"][key].take()));
            object["metadata"] = kept.into_iter().collect();
        }
        let file = self.home.path().join("objects.json");
        fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
        self.cluster.kubectl(&["create", "--validate=false", "--filename", file.to_str().unwrap()]).unwrap();
    }

    fn patch(&self, object: &str, patch: Value) {
        self.cluster.kubectl(&["patch", object, "--type=merge", "--patch", &patch.to_string()]).unwrap();
    }

    fn request(&self) -> Value {
        let version = self.cluster.kubectl(&["get", VERSION, "--output=json"]).unwrap();
        serde_json::from_str::<Value>(&version).unwrap()["spec"]["desiredUpdate"].take()
    }

    fn await_request(&self, version: &str) -> Value {
        wait_for("the request", Duration::from_secs(120), || {
            Ok(Some(self.request()).filter(|it| it["version"] == version))
        })
        .unwrap()
    }

    fn start(&self, args: &[&str]) -> Child {
        let mut refit = Command::new(env!("CARGO_BIN_EXE_refit"));
        refit
            .env_clear()
            .env("HOME", self.home.path())
            .env("PATH", self.home.path())
            .env("KUBECONFIG", self.cluster.kubeconfig());
        refit.args(args).arg("--output=json").stdout(Stdio::piped()).spawn().unwrap()
    }

    fn upgrade(&self, args: &[&str]) -> Child {
        self.start(&[&["upgrade", "--yes", "--deadline=start=3s", "--deadline=gate=90s"], args].concat())
    }

    /// As its operators would, once they are through.
    fn finish(&self, request: &Value) {
        let entry = json!({"state": "Completed", "version": request["version"], "startedTime": "2026-01-01T00:00:00Z"});
        let desired = json!({"version": request["version"], "image": request["image"]});
        self.patch(VERSION, json!({"status": {"desired": desired, "history": [entry], "conditions": []}}));
    }

    fn assert_nothing_installed(&self) {
        let all = self
            .cluster
            .kubectl(&["get", "crd,configmap,lease,namespace", "--all-namespaces", "--output=name"])
            .unwrap();
        assert!(!all.contains("refit") && !all.contains("system-upgrade"), "{all}");
    }
}

/// The exit code, the outcome, and the rules that block.
fn ending(refit: Child) -> (Option<i32>, String, Vec<String>) {
    let output = refit.wait_with_output().unwrap();
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let blockers = summary["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["severity"] == "blocker" && it["waived"] == false);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    (output.status.code(), text(&summary["outcome"]), blockers.map(|it| text(&it["rule"])).collect())
}

#[track_caller]
fn assert_ends(refit: Child, code: i32, outcome: &str, blockers: &[&str]) {
    assert_eq!(ending(refit), (Some(code), outcome.to_owned(), blockers.iter().map(ToString::to_string).collect()));
}

fn release(version: &str) -> Value {
    json!({"version": version, "image": format!("release.invalid/okd@sha256:{}", version.replace('.', ""))})
}

fn made_up() -> Vec<Value> {
    let risky = json!({"release": release("4.20.3"), "conditions": [{"type": "Recommended", "status": "False", "reason": "SlowDisks"}]});
    let version = json!({
        "desired": release("4.20.0"), "availableUpdates": [release("4.20.2"), release("4.20.1")], "conditionalUpdates": [risky],
        "history": [{"state": "Completed", "version": "4.20.0", "startedTime": "2026-01-01T00:00:00Z"}], "observedGeneration": 99,
    });
    let node = json!({"nodeInfo": {"kubeletVersion": "v1.33.4"}, "conditions": [{"type": "Ready", "status": "True"}]});
    let mut forced = release("4.20.0");
    forced["force"] = true.into();
    vec![
        json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "spec": {"desiredUpdate": forced}, "status": version}),
        json!({"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfigPool", "metadata": {"name": "worker"}, "status": {"machineCount": 1, "updatedMachineCount": 1}}),
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": {"node-role.kubernetes.io/control-plane": ""}}, "status": node}),
    ]
}

#[test]
fn it_asks_only_after_its_checks_and_a_backup_never_by_force_and_follows_to_the_last_pool() {
    let okd = Okd::holding(made_up());
    assert_ends(okd.upgrade(&["--to=4.20.9"]), 2, "", &[]);
    assert_ends(okd.upgrade(&["--to=4.20.3"]), 1, "blocked", &["update-not-recommended"]);
    assert_ends(okd.upgrade(&["--to=4.20", "--dry-run"]), 0, "checked", &[]);
    assert_ends(okd.upgrade(&["--to=4.20"]), 1, "blocked", &["backup-would-fail"]);
    assert_eq!(okd.request()["version"], "4.20.0");

    let refused = okd.upgrade(&["--to=4.20.3", NO_BACKUP, "--waive=update-not-recommended"]);
    assert_eq!(okd.await_request("4.20.3")["force"], false);
    let refusal = json!({"type": "ReleaseAccepted", "status": "False", "message": "Preconditions failed for payload loaded version=\"4.20.3\""});
    okd.patch(VERSION, json!({"status": {"conditions": [refusal]}}));
    assert_ends(refused, 1, "refused", &[]);

    okd.patch(VERSION, json!({"status": {"conditions": []}}));
    let stuck = okd.upgrade(&["--to=4.20", NO_BACKUP]);
    let request = okd.await_request("4.20.2");
    let failure = "Node a is reporting: \"failed to drain node: a after 1 hour. error when evicting pods/db -n shop: Cannot evict pod as it would violate the pod's disruption budget.\"";
    let degraded =
        json!([{"type": "Updating", "status": "True"}, {"type": "NodeDegraded", "status": "True", "message": failure}]);
    okd.patch(
        "machineconfigpool/worker",
        json!({"status": {"updatedMachineCount": 0, "degradedMachineCount": 1, "conditions": degraded}}),
    );
    okd.finish(&request);
    assert_ends(stuck, 1, "stuck", &["budget-allows-none"]);

    okd.patch(
        "machineconfigpool/worker",
        json!({"status": {"updatedMachineCount": 1, "degradedMachineCount": 0, "conditions": []}}),
    );
    assert_ends(okd.upgrade(&["--to=4.20.2"]), 0, "nothing-to-do", &[]);
    assert_ends(okd.start(&["install", "--crds-only"]), 2, "", &[]);
    okd.assert_nothing_installed();
}

#[test]
#[ignore = "needs REFIT_DATA"]
fn a_real_cluster_at_rest_is_asked_and_followed() {
    let okd = Okd::of_data("not-upgrading");
    okd.patch(VERSION, json!({"status": {"availableUpdates": [release("4.14.2")]}}));
    let refit = okd.upgrade(&["--to=4.14", NO_BACKUP]);
    let request = okd.await_request("4.14.2");
    assert_eq!((&request["image"], &request["force"]), (&release("4.14.2")["image"], &json!(false)));
    okd.finish(&request);
    assert_ends(refit, 0, "completed", &[]);
    okd.assert_nothing_installed();
}

#[test]
#[ignore = "needs REFIT_DATA"]
fn the_stalls_of_real_clusters_are_explained() {
    for (case, version, rule) in [
        ("4.16.0-ec2-control-plane-updated-pdb-prohibits-draining", "--to=4.16.0-ec.3", "drain-fails"),
        ("4.14.1-degraded", "--to=4.14.1", "node-has-no-network"),
    ] {
        assert_ends(Okd::of_data(case).upgrade(&[version]), 1, "stuck", &[rule]);
    }
}

#[test]
fn flags_for_refits_own_drains_are_refused_before_anything_is_asked() {
    let okd = Okd::holding(made_up());
    for flag in ["--surge=1", "--control-plane-only"] {
        let (before, refused) = (okd.request(), okd.upgrade(&["--to=4.20", flag, NO_BACKUP]));
        assert_eq!((ending(refused).0, okd.request()), (Some(2), before));
    }
}
