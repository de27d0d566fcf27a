//! A control plane with the operator installed, and nodes that do as a test says.

use std::{
    fs::{self, File},
    process::Command,
    time::Duration,
};

use refit_lab::{Light, Run, Tethered, wait_for};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const ACCOUNT: &str = "system:serviceaccount:system-upgrade:refit";
const LIMIT: Duration = Duration::from_secs(120);

pub struct Stage {
    pub cluster: Light,
    folder: TempDir,
}

pub fn refit() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_refit"));
    command.env_clear().env("HOME", std::env::temp_dir().join("refit-has-no-home"));
    command
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Stage {
    pub fn set(nodes: &[&str]) -> Self {
        let stage = Self { cluster: Light::start_with_controllers().unwrap(), folder: tempfile::tempdir().unwrap() };
        stage.refit(&["install", "--image=refit.invalid/refit:1", "--replicas=0"]);
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(stage.cluster.kubeconfig()).unwrap()).unwrap();
        kubeconfig["users"][0]["user"]["token"] = stage.kubectl(&["create", "token", "refit"]).into();
        fs::write(stage.folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
        for name in nodes {
            let room = json!({"cpu": "8", "memory": "8Gi", "pods": "50"});
            let labels = json!({"kubernetes.io/hostname": format!("host-{name}"), "name": name});
            let status = json!({
                "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}],
                "nodeInfo": {"kubeletVersion": refit_lab::OLD, "bootID": "first"},
            });
            stage.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}));
            stage.kubectl(&["patch", "node", name, "--patch", r#"{"spec": {"taints": null}}"#]);
        }
        stage
    }

    pub fn refit(&self, args: &[&str]) -> String {
        refit().arg("--kubeconfig").arg(self.cluster.kubeconfig()).args(args).text().unwrap()
    }

    pub fn start_operator(&self, flags: &[&str]) -> Tethered {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command = refit();
        command.args(["operator", "--listen=127.0.0.1:0", "--settle=1s"]).args(flags);
        command.arg("--kubeconfig").arg(self.folder.path().join("kubeconfig")).env("HOME", self.folder.path());
        Tethered::spawn(&command, log).unwrap()
    }

    /// The messages. Each line must be JSON.
    pub fn log(&self) -> String {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| format!("{}\n", text(&serde_json::from_str::<Value>(line).expect(line)["message"]))).collect()
    }

    pub fn kubectl(&self, args: &[&str]) -> String {
        self.cluster.kubectl(&[&["--namespace=system-upgrade"], args].concat()).unwrap()
    }

    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&["get", what, "--output=json"])).unwrap()
    }

    pub fn all(&self, what: &str) -> Vec<Value> {
        self.get(what)["items"].as_array().cloned().unwrap()
    }

    pub fn apply(&self, mut object: Value) {
        object["metadata"]["namespace"] = "system-upgrade".into();
        self.cluster.apply(&object.to_string()).unwrap();
    }

    pub fn plan(&self, name: &str, fields: Value) {
        let mut spec = json!({"version": "1", "concurrency": 1, "nodeSelector": {}, "serviceAccountName": "system-upgrade", "upgrade": {"image": "tool"}});
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.apply(
            json!({"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan", "metadata": {"name": name}, "spec": spec}),
        );
    }

    /// As `status reason: message`.
    pub fn condition(&self, plan: &str, name: &str) -> String {
        let plan = self.get(&format!("plan/{plan}"));
        let found = plan["status"]["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == name);
        found
            .map(|it| format!("{} {}: {}", text(&it["status"]), text(&it["reason"]), text(&it["message"])))
            .unwrap_or_default()
    }

    pub fn await_condition(&self, plan: &str, name: &str, phrase: &str) -> String {
        self.await_some(&format!("{name} of {plan} to say {phrase}"), || {
            Some(self.condition(plan, name)).filter(|it| it.contains(phrase))
        })
    }

    pub fn cordoned(&self) -> Vec<String> {
        let nodes = self.all("nodes").into_iter().filter(|node| node["spec"]["unschedulable"] == true);
        nodes.map(|node| text(&node["metadata"]["name"]).to_owned()).collect()
    }

    pub fn set_status(&self, what: &str, status: Value) {
        // The object may have gone meanwhile.
        let patch = json!({"status": status}).to_string();
        let _ = self.cluster.kubectl(&[
            "patch",
            "--namespace=system-upgrade",
            what,
            "--subresource=status",
            "--type=merge",
            "--patch",
            &patch,
        ]);
    }

    /// The pods of Jobs that run.
    pub fn running(&self) -> Vec<Value> {
        let is_running =
            |pod: &Value| pod["status"]["phase"] == "Running" && pod["metadata"]["labels"]["job-name"].is_string();
        self.all("pods").into_iter().filter(is_running).collect()
    }

    /// Waits until a Job runs, which must be the only one. Returns its pod.
    pub fn next_job(&self) -> Value {
        let running = self.await_some("a Job to run", || Some(self.running()).filter(|pods| !pods.is_empty()));
        let [pod] = running.try_into().expect("several Jobs run");
        pod
    }

    pub fn end(&self, pod: &Value, exit_code: u8, reason: &str) {
        let state = json!({"terminated": {"exitCode": exit_code, "reason": reason}});
        self.report(pod, if exit_code == 0 { "Succeeded" } else { "Failed" }, state);
    }

    /// Plays the kubelets meanwhile.
    pub fn await_some<T>(&self, what: &str, mut check: impl FnMut() -> Option<T>) -> T {
        let found = wait_for(what, LIMIT, || {
            // It fails at once if the operator has crashed.
            self.log();
            self.all("pods").iter().filter(|pod| pod["spec"]["nodeName"].is_string()).for_each(|pod| self.tend(pod));
            Ok(check())
        });
        found.unwrap_or_else(|error| panic!("{error:#}. The operator said:\n{}", self.log()))
    }

    pub fn await_until(&self, what: &str, mut check: impl FnMut() -> bool) {
        self.await_some(what, || check().then_some(()));
    }

    fn tend(&self, pod: &Value) {
        let container = &pod["spec"]["containers"][0];
        if pod["metadata"]["deletionTimestamp"].is_string() {
            let name = text(&pod["metadata"]["name"]);
            self.kubectl(&["delete", "pod", name, "--force", "--grace-period=0", "--wait=false", "--ignore-not-found"]);
        } else if pod["status"]["containerStatuses"].is_null() {
            match (text(&container["image"]), text(&container["command"][0])) {
                (image, _) if image.starts_with("missing") => {
                    self.report(
                        pod,
                        "Pending",
                        json!({"waiting": {"reason": "ErrImagePull", "message": format!("{image}: not found")}}),
                    );
                }
                (_, command) if command.starts_with("/.") => self.end(pod, 128, "StartError"),
                _ => self.report(pod, "Running", json!({"running": {}})),
            }
        }
    }

    fn report(&self, pod: &Value, phase: &str, state: Value) {
        let (container, is_ready) = (&pod["spec"]["containers"][0], phase == "Running");
        let status = json!({"name": container["name"], "image": container["image"], "imageID": "", "ready": is_ready, "restartCount": 0, "state": state});
        let conditions = json!([{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]);
        self.set_status(
            &format!("pod/{}", text(&pod["metadata"]["name"])),
            json!({"phase": phase, "conditions": conditions, "containerStatuses": [status]}),
        );
    }
}
