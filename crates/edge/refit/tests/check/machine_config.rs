//! `refit check --machine-config`, against a real API server. The tests stand in for whoever renders.

use std::{fs, time::Duration};

use refit_lab::{Light, wait_until};
use refit_machine::{DEFINITIONS, PREFIX, Pool, built_in, render};
use serde_json::{Value, json};

use crate::{Outcome, api::Api, items, refit, text};

const LIMIT: Duration = Duration::from_secs(60);
const REFIT: &str = "refit.dev";
const OPENSHIFT: &str = "machineconfiguration.openshift.io";

struct Cluster {
    light: Light,
    api: Api,
    group: &'static str,
}

impl Cluster {
    fn bare(group: &'static str) -> Self {
        let light = Light::start().unwrap();
        Self { api: Api::new(&light.kubeconfig()), light, group }
    }

    /// With the built-in pools, the nodes cp, w1 and w2, and a Windows node.
    fn furnish(&self) {
        DEFINITIONS.iter().for_each(|it| self.define(self.group, serde_saphyr::from_str(it).unwrap()));
        built_in(&format!("{}/v1", self.group)).iter().for_each(|object| self.create(object));
        for (name, os) in [("cp", "linux"), ("w1", "linux"), ("w2", "linux"), ("win", "windows")] {
            self.api.call(
                "POST",
                "/api/v1/nodes",
                &json!({"metadata": {"name": name, "labels": {"kubernetes.io/os": os}}}),
            );
        }
        self.light.kubectl(&["label", "node", "cp", "node-role.kubernetes.io/control-plane="]).unwrap();
    }

    fn define(&self, group: &str, mut definition: Value) {
        let plural = text(&definition["spec"]["names"]["plural"]).to_owned();
        (definition["metadata"], definition["spec"]["group"]) =
            (json!({"name": format!("{plural}.{group}")}), group.into());
        self.light.apply(&definition.to_string()).unwrap();
        let is_served = || self.api.try_call("GET", &format!("/apis/{group}/v1/{plural}"), &Value::Null).is_ok();
        wait_until("the kind to be served", LIMIT, || Ok(is_served())).unwrap();
    }

    fn path(&self, rest: &str) -> String {
        format!("/apis/{}/v1/{rest}", self.group)
    }

    fn create(&self, object: &Value) {
        let path = format!("/apis/{}/{}s", text(&object["apiVersion"]), text(&object["kind"]).to_lowercase());
        self.api.call("POST", &path, object);
    }

    fn config(&self, name: &str, spec: Value) -> Value {
        let metadata = json!({"name": name, "labels": {format!("{PREFIX}role"): "worker"}});
        json!({"apiVersion": format!("{}/v1", self.group), "kind": "MachineConfig", "metadata": metadata, "spec": spec})
    }

    /// Renders the workers' configs, and brings w1 alone to the result. Returns its name.
    fn roll_out(&self) -> String {
        let path = self.path("machineconfigpools/worker");
        let pool = Pool::read(&self.api.call("GET", &path, &Value::Null)).unwrap();
        let rendered = render(&pool, &self.api.list(&self.path("machineconfigs"))).unwrap();
        let mut stored = self.config("", rendered.spec);
        let owner =
            json!({"apiVersion": stored["apiVersion"], "kind": "MachineConfigPool", "name": "worker", "uid": pool.uid});
        stored["metadata"] = json!({"name": rendered.name, "ownerReferences": [owner]});
        self.create(&stored);
        self.api.call("PATCH", &path, &json!({"spec": {"configuration": {"name": rendered.name}}}));
        self.light.kubectl(&["annotate", "node", "w1", &format!("{PREFIX}currentConfig={}", rendered.name)]).unwrap();
        rendered.name
    }

    fn preview(&self, file: &impl ToString, options: &[&str]) -> Outcome {
        let saved = tempfile::NamedTempFile::new().unwrap();
        fs::write(&saved, file.to_string()).unwrap();
        let kubeconfig = format!("--kubeconfig={}", self.light.kubeconfig().display());
        refit(&[&["check", &kubeconfig, "--machine-config", saved.path().to_str().unwrap()], options].concat())
    }

    fn workers_after(&self, config: &Value) -> Value {
        self.preview(config, &["-o=json"]).json()["pools"][0].take()
    }
}

fn files(files: &[(&str, &str, u32)]) -> Value {
    let file = |(path, data, mode): &(&str, &str, u32)| json!({"path": path, "mode": mode, "contents": {"source": format!("data:,{data}")}});
    json!({"config": {"ignition": {"version": "3.4.0"}, "storage": {"files": Vec::from_iter(files.iter().map(file))}}})
}

fn reloading_chrony() -> Value {
    let reload = json!({"type": "Reload", "reload": {"serviceName": "chronyd.service"}});
    json!({"files": [{"path": "/etc/chrony.conf", "actions": [reload]}]})
}

const TWO_DOCUMENTS: &str = "
apiVersion: refit.dev/v1
kind: MachineConfig
metadata: {name: 50-time, labels: {machineconfiguration.openshift.io/role: worker}}
spec:
  kernelArguments: [quiet nosmt]
  config:
    ignition: {version: 3.2.0}
    storage:
      files: [{path: /etc/chrony.conf, mode: 0444, contents: {source: 'data:,same%0Aserver%20b%0A'}}]
---
kind: List
items:
  - apiVersion: refit.dev/v1
    kind: MachineConfig
    metadata: {name: 50-bell, labels: {machineconfiguration.openshift.io/role: master}}
    spec:
      config:
        ignition: {version: 3.2.0}
        systemd:
          units: [{name: bell.service, enabled: true, contents: \"[Service]\\n\"}]
";

const THEIR_PREVIEW: &str = "\
Cluster   light

Pool      master
Nodes     1 node: cp
Effect    drain and reboot

  /etc/systemd/system/bell.service: added, 0644 root:root
  +[Service]

  bell.service: enabled

Pool      worker
Nodes     2 nodes: w1, w2
Effect    drain and reboot

  /etc/chrony.conf: changed, from 0644 root:root to 0444 root:root
  -server a
  +server b

  the kernel arguments: added
  +quiet
  +nosmt

warning: pool worker has yet to bring w2 to its present config, which may disrupt more
";

#[test]
fn each_pool_shows_its_diff_nodes_and_disruption_and_nothing_is_written() {
    let cluster = Cluster::bare(REFIT);
    let time = |data| cluster.config("50-time", files(&[("/etc/chrony.conf", data, 0o644)]));
    let undefined = cluster.preview(&time(""), &[]);
    assert_eq!((undefined.code, undefined.stderr.contains("refit install")), (2, true), "{}", undefined.stderr);

    cluster.furnish();
    cluster.create(&time("same%0Aserver%20a%0A"));
    let policy = json!({"spec": {"refit": {"nodeDisruptionPolicy": reloading_chrony()}}});
    cluster.api.call("PATCH", &cluster.path("machineconfigpools/worker"), &policy);
    let target = cluster.roll_out();
    let everything = || cluster.light.kubectl(&["get", "mc,mcp,nodes", "-o=json"]).unwrap();
    let before = everything();

    let both = cluster.preview(&TWO_DOCUMENTS, &[]);
    assert_eq!((both.code, &*both.stdout), (0, THEIR_PREVIEW), "{}", both.stderr);
    let same = cluster.workers_after(&time("same%0Aserver%20a%0A"));
    assert_eq!((text(&same["rendered"]), &same["changes"]), (&*target, &json!([])));
    let reloaded = cluster.workers_after(&time("other"));
    assert_eq!(
        json!([reloaded["reboots"], reloaded["drains"], reloaded["refreshes"], reloaded["nodes"]]),
        json!([false, false, ["reload chronyd.service"], ["w1", "w2"]])
    );

    let escaping = cluster.preview(&cluster.config("60-bad", files(&[("/etc/../x", "", 0o644)])), &["-o=yaml"]);
    let answer: Value = serde_saphyr::from_str(&escaping.stdout).unwrap();
    assert_eq!((escaping.code, &answer["format"]), (1, &json!(1)));
    assert!(text(&answer["pools"][0]["error"]).starts_with("MachineConfig 60-bad: "), "{answer:#}");

    let mut astray = cluster.config("60-astray", json!({}));
    (astray["apiVersion"], astray["metadata"]["labels"]) =
        (format!("{OPENSHIFT}/v1").into(), json!({"role": "worker"}));
    let said = cluster.preview(&astray, &[]).stdout;
    assert!(said.contains("`apiVersion: refit.dev/v1`") && said.contains("no pool selects 60-astray"), "{said}");
    assert_eq!(everything(), before);

    let table = cluster.light.kubectl(&["get", "mcp"]).unwrap();
    let header = "NAME CONFIG UPDATED UPDATING DEGRADED MACHINECOUNT READYMACHINECOUNT UPDATEDMACHINECOUNT DEGRADEDMACHINECOUNT AGE";
    assert!(table.split_whitespace().collect::<Vec<_>>().join(" ").starts_with(header), "{table}");
}

#[test]
fn no_format_shows_a_secret_or_an_escape() {
    let cluster = Cluster::bare(OPENSHIFT);
    cluster.furnish();
    cluster.create(&cluster.config("50-keys", files(&[("/opened", "hunter2", 0o600), ("/gone", "hunter2", 0o640)])));
    cluster.roll_out();
    let mut spec = files(&[
        ("/opened", "hunter2b", 0o644),
        ("/closed", "hunter2", 0o600),
        ("/root/notes", "hunter2", 0o644),
        ("/tls.key", "BEGIN%20PRIVATE%20KEY%0Ahunter2", 0o644),
        ("/binary", "%00hunter2", 0o644),
        ("/app.conf", "password=hunter2%0AEnvironment=API_TOKEN=hunter2%0Avisible%1B[2J%C2%9B", 0o644),
    ]);
    spec["config"]["passwd"] =
        json!({"users": [{"name": "core", "sshAuthorizedKeys": ["hunter2"], "passwordHash": "hunter2"}]});
    let config = cluster.config("50-keys", spec);
    for options in [&[][..], &["-o=json"], &["-o=yaml"]] {
        let Outcome { code, stdout, stderr } = cluster.preview(&config, options);
        assert_eq!((code, &*stderr), (0, ""));
        assert!(["/gone", "the SSH keys", "the password", "+visible"].iter().all(|it| stdout.contains(it)), "{stdout}");
        assert!(!stdout.contains("hunter2") && !stdout.contains(['\u{1b}', '\u{9b}']), "{stdout}");
    }
}

#[test]
fn on_okd_only_what_is_new_is_refused_and_the_clusters_policy_counts() {
    let cluster = Cluster::bare(OPENSHIFT);
    cluster.furnish();
    let links = json!({"ignition": {"version": "3.2.0"}, "storage": {"links": [{"path": "/a", "target": "/b"}]}});
    let mut own = cluster.config("01-own", json!({"config": links, "fips": true, "extensions": ["usbguard"]}));
    own["metadata"]["ownerReferences"] =
        json!([{"apiVersion": own["apiVersion"], "kind": "ControllerConfig", "name": "c", "uid": "1"}]);
    cluster.create(&own);
    let mut definition: Value = serde_saphyr::from_str(DEFINITIONS[0]).unwrap();
    definition["spec"]["names"] = json!({"kind": "MachineConfiguration", "plural": "machineconfigurations"});
    cluster.define("operator.openshift.io", definition);
    cluster.create(&json!({
        "apiVersion": "operator.openshift.io/v1", "kind": "MachineConfiguration", "metadata": {"name": "cluster"},
        "spec": {"nodeDisruptionPolicy": reloading_chrony()},
    }));

    let time =
        cluster.preview(&cluster.config("50-time", files(&[("/etc/chrony.conf", "a", 0o644)])), &["-o=json"]).json();
    assert_eq!(time["pools"][0]["disruption"], "reload chronyd.service", "{time:#}");
    assert!(items(&time["warnings"]).iter().any(|it| text(it).contains("storage.links of 01-own")), "{time:#}");
    let realtime = cluster.workers_after(&cluster.config("50-kernel", json!({"kernelType": "realtime"})));
    assert_eq!(
        json!([realtime["reboots"], realtime["changes"][0]["item"]]),
        json!([true, "spec.kernelType of 50-kernel"])
    );
    assert_eq!(cluster.preview(&cluster.config("50-links", json!({"config": links})), &[]).code, 1);
}

#[test]
fn a_file_that_could_not_be_applied_is_refused_before_any_cluster_is_asked() {
    let head = "apiVersion: refit.dev/v1\nkind: MachineConfig\n";
    let named = format!("{head}metadata: {{name: a}}\n");
    let cases = [
        (String::new(), "no MachineConfig"),
        ("kind: Secret\ndata: hunter2".to_owned(), "no MachineConfig"),
        ("variant: openshift\nversion: 4.16.0".to_owned(), "Butane"),
        (format!("{named}spec: [hunter2\n"), "line "),
        (format!("{named}config: hunter2\n"), "indentation"),
        (format!("{named}---\n{named}"), "second MachineConfig a"),
        (format!("{head}metadata: {{name: A}}"), "metadata.name"),
        (format!("{head}metadata: {{name: a, labels: {{a: 1}}}}"), "labels"),
        (named.replace("refit.dev/", ""), "apiVersion"),
    ];
    for (content, cause) in cases {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &content).unwrap();
        let Outcome { code, stderr, .. } = refit(&["check", "--machine-config", file.path().to_str().unwrap()]);
        assert!(code == 2 && stderr.contains(cause) && !stderr.contains("hunter2"), "{content}: {stderr}");
    }
}
