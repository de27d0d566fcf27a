//! Releases, from a folder of them.

mod levels;
mod offers;
mod refusals;
mod signatures;

use std::{fs, ops::Deref, path::PathBuf};

use refit_lab::{Run, Tethered};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::stage::{Stage, refit, text};

const VERSION: &str = "clusterversion/version";

/// A stage whose operator may apply releases, and the folder that they are published in.
struct Platform {
    stage: Stage,
    folder: TempDir,
}

impl Deref for Platform {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "system-upgrade"}});
    object.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    object
}

fn config_map(name: &str, value: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"value": value}}))
}

fn cluster_operator(name: &str) -> Value {
    let status = json!({"versions": [{"name": "operator", "version": "0.0.1-snapshot"}]});
    json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": name}, "spec": {}, "status": status})
}

fn annotated(mut object: Value, annotation: &str) -> Value {
    object["metadata"]["annotations"][format!("release.openshift.io/{annotation}")] = "true".into();
    object
}

impl Platform {
    fn set() -> Self {
        let platform = Self { stage: Stage::set(&["a"]), folder: tempfile::tempdir().unwrap() };
        fs::create_dir(platform.path("shelf")).unwrap();
        platform
    }

    fn install(&self, flags: &[&str]) -> String {
        self.refit(&[&["install", "--image=refit.invalid/refit:1", "--replicas=0"], flags].concat())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn operator(&self, flags: &[&str]) -> Tethered {
        self.start_operator(
            &[&["--resync=2s", &format!("--releases={}", self.path("shelf").display())], flags].concat(),
        )
    }

    /// Each file is named `LEVEL_COMPONENT`. Returns its image.
    fn publish(&self, version: &str, flags: &[&str], files: &[(&str, Vec<Value>)]) -> String {
        let manifests = tempfile::tempdir().unwrap();
        for (place, objects) in files {
            let documents = Vec::from_iter(objects.iter().map(Value::to_string)).join("\n---\n");
            fs::write(manifests.path().join(format!("0000_{place}_all.yaml")), documents).unwrap();
        }
        let mut new = refit();
        new.args(["release", "new", version, "--output=json", "--manifests"]).arg(manifests.path()).args(flags);
        let made = new.arg("--dir").arg(self.path("shelf").join(version)).text().unwrap();
        text(&serde_json::from_str::<Value>(&made).unwrap()["image"]).to_owned()
    }

    fn patch(&self, spec: Value) {
        self.kubectl(&["patch", VERSION, "--type=merge", "--patch", &json!({"spec": spec}).to_string()]);
    }

    fn ask_for(&self, image: &str) {
        self.patch(json!({"desiredUpdate": {"version": null, "image": image, "force": null}}));
    }

    /// Waits until the conditions, each as `Type=Status Reason: message`, have the phrase. Returns them.
    fn await_saying(&self, phrase: &str) -> String {
        let conditions = || {
            let version = self.get(VERSION);
            let each = version["status"]["conditions"].as_array().into_iter().flatten().map(|it| {
                format!(
                    "{}={} {}: {}\n",
                    text(&it["type"]),
                    text(&it["status"]),
                    text(&it["reason"]),
                    text(&it["message"])
                )
            });
            String::from_iter(each)
        };
        let mut last = String::new();
        self.await_some(&format!("the ClusterVersion to say {phrase}"), || {
            let now = conditions();
            if std::mem::replace(&mut last, now.clone()) != now {
                println!("{now}");
            }
            now.contains(phrase).then_some(now)
        })
    }

    /// Each as `version state`.
    fn history(&self) -> Vec<String> {
        let entries = self.get(VERSION)["status"]["history"].as_array().cloned().unwrap();
        entries.iter().map(|it| format!("{} {}", text(&it["version"]), text(&it["state"]))).collect()
    }

    /// Empty if the ConfigMap is absent.
    fn value_of(&self, name: &str) -> String {
        self.kubectl(&["get", "configmap", name, "--ignore-not-found", "--output=jsonpath={.data.value}"])
    }

    /// As the component would, with one more condition.
    fn report(&self, operator: &str, version: &str, (name, status, message): (&str, &str, &str)) {
        let now = jiff::Timestamp::now();
        let sound = [("Available", "True", ""), ("Degraded", "False", "")].into_iter().filter(|it| it.0 != name);
        let conditions = sound.chain([(name, status, message)]).map(|(name, status, message)| {
            json!({"type": name, "status": status, "reason": "Because", "message": message, "lastTransitionTime": now})
        });
        let status =
            json!({"versions": [{"name": "operator", "version": version}], "conditions": Vec::from_iter(conditions)});
        self.await_until("the ClusterOperator", || self.kubectl(&["get", "co", "--output=name"]).contains(operator));
        self.set_status(&format!("co/{operator}"), status);
    }
}

const AT_REST: (&str, &str, &str) = ("Progressing", "False", "");
