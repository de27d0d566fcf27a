//! refit's operator in the lab, from the image that refit writes of itself.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::process::Run;
use crate::wait::wait_for;

const IMAGE: &str = "lab.invalid/refit:1";
const PATIENCE: Duration = Duration::from_secs(420);

#[derive(Debug)]
pub struct Operator<'a> {
    lab: &'a Lab,
}

impl<'a> Operator<'a> {
    /// One that has been installed in another way.
    pub fn of(lab: &'a Lab) -> Self {
        Self { lab }
    }

    pub fn install(lab: &'a Lab, refit: &Path, flags: &[&str]) -> Result<Self> {
        Self::install_with(lab, refit, &[], flags)
    }

    /// `options` are those of `refit install`, and `flags` the operator's.
    pub fn install_with(lab: &'a Lab, refit: &Path, options: &[&str], flags: &[&str]) -> Result<Self> {
        let archive = lab.run_dir().join("refit-image.tar");
        lab.command(refit)?.args(["image", IMAGE, "--file"]).arg(&archive).text()?;
        lab.import_image(&archive)?;
        lab.command(refit)?.args(["install", "--image", IMAGE]).args(options).arg("--").args(flags).text()?;
        let operator = Self { lab };
        operator
            .kubectl(&["rollout", "status", "deployment/refit", "--timeout=180s"])
            .with_context(|| operator.log())?;
        Ok(operator)
    }

    pub fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.lab.kubectl(&[&["--namespace=system-upgrade", "--request-timeout=200s"], args].concat())
    }

    /// Its pod's name and node.
    pub fn leader(&self) -> Result<(String, String)> {
        let pod =
            self.kubectl(&["get", "lease/system-upgrade-controller", "--output=jsonpath={.spec.holderIdentity}"])?;
        let node = self.kubectl(&["get", "pod", &pod, "--output=jsonpath={.spec.nodeName}"])?;
        Ok((pod, node))
    }

    /// Of all its pods that the nodes still have files of, with the API up or down.
    pub fn log(&self) -> String {
        let logs = self
            .lab
            .nodes()
            .iter()
            .map(|node| node.ssh("cat /var/log/pods/system-upgrade_refit-*/operator/* | cut -d' ' -f4-"));
        Vec::from_iter(logs.flatten()).join("\n")
    }

    /// A Plan for all nodes, which runs `script` on each host.
    pub fn plan(&self, name: &str, script: &str, fields: Value) -> Result<()> {
        let upgrade = json!({"image": "lab.invalid/busybox:1", "command": ["chroot", "/host", "/bin/sh", "-c", script], "envs": [{"name": "PATH", "value": "/usr/bin:/usr/sbin:/bin"}]});
        let mut spec = json!({"version": "1", "concurrency": 1, "nodeSelector": {}, "tolerations": [{"operator": "Exists"}], "upgrade": upgrade});
        fields.as_object().into_iter().flatten().for_each(|(key, value)| spec[key] = value.clone());
        let metadata = json!({"name": name, "namespace": "system-upgrade"});
        self.lab.create(
            &json!({"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan", "metadata": metadata, "spec": spec})
                .to_string(),
        )
    }

    /// Waits until the conditions of `object`, each as `Type=Status Reason: message`, have the phrase. Returns them.
    pub fn await_condition(&self, object: &str, phrase: &str) -> Result<String> {
        let each =
            r#"--output=jsonpath={range .status.conditions[*]}{.type}={.status} {.reason}: {.message}{"\n"}{end}"#;
        self.wait_for(&format!("{object} to say `{phrase}`"), || {
            Ok(self.kubectl(&["get", object, each]).ok().filter(|it| it.contains(phrase)))
        })
    }

    pub fn wait_for<T>(&self, what: &str, check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        wait_for(what, PATIENCE, check).with_context(|| format!("the operator said:\n{}", self.log()))
    }
}

impl Lab {
    /// On every node, as there is no registry.
    pub fn import_image(&self, archive: &Path) -> Result<()> {
        for node in self.nodes() {
            fs::copy(archive, node.var().join("image.tar"))?;
            node.ssh("ctr --namespace k8s.io images import /var/image.tar && rm /var/image.tar")?;
        }
        Ok(())
    }
}
