//! A fresh control plane with the workload running on it.

use std::{process::Command, sync::MutexGuard, time::Duration};

use anyhow::Result;
use kube::config::{KubeConfigOptions, Kubeconfig};
use refit_lab::{Light, Run, tools, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{
    kubelets::{Kubelets, Seen},
    workload::{NAMESPACE, Workload},
};

pub const PATIENCE: Duration = Duration::from_secs(1800);

pub struct Site {
    pub workload: Workload,
    pub folder: TempDir,
    kubelets: Kubelets,
    // Before the cluster, so that the kubelets stop first.
    _runtime: Runtime,
    pub cluster: Light,
}

impl Site {
    pub fn build(workload: Workload) -> Result<Self> {
        let (cluster, runtime) = (Light::start_with_controllers()?, Runtime::new()?);
        // The product has chosen the TLS provider by the time that it connects.
        let options = refit_cluster::Options { kubeconfig: Some(cluster.kubeconfig()), context: None };
        let client = runtime.block_on(async {
            refit_cluster::Kube::connect_directly(options).await?;
            let file = Kubeconfig::read_from(cluster.kubeconfig())?;
            let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
            config.proxy_url = None;
            anyhow::Ok(kube::Client::try_from(config)?)
        })?;
        let kubelets = Kubelets::new(client, workload);
        runtime.spawn(kubelets.clone().run());
        let site = Self { workload, folder: tempfile::tempdir()?, kubelets, _runtime: runtime, cluster };

        site.cluster.kubectl(&["create", "namespace", NAMESPACE])?;
        site.create(workload.node_objects())?;
        site.cluster.kubectl(&["taint", "nodes", "--all", "node.kubernetes.io/not-ready-"])?;
        site.create(workload.app_objects())?;
        wait_until("every pod to be available", PATIENCE, || Ok(site.seen().available() == workload.pods()))?;
        let allowed = ["get", "pdb", "--all-namespaces", "--output=jsonpath={.items[*].status.disruptionsAllowed}"];
        wait_until("the budgets to open", PATIENCE, || {
            Ok(site.cluster.kubectl(&allowed)?.split(' ').all(|it| it != "0"))
        })?;
        site.seen().has_begun = true;
        Ok(site)
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.kubelets.seen.lock().unwrap()
    }

    pub fn refit(&self) -> Command {
        let mut refit = Command::new(env!("CARGO_BIN_EXE_refit"));
        refit.env_clear().env("HOME", self.folder.path()).env("KUBECONFIG", self.cluster.kubeconfig());
        refit
    }

    fn create(&self, objects: Vec<Value>) -> Result<()> {
        let mut kubectl = Command::new(&tools()?.kubectl);
        kubectl.env("KUBECONFIG", self.cluster.kubeconfig()).env("KUBECACHEDIR", self.folder.path());
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        kubectl.args(["create", "--validate=false", "--filename=-"]).feed(&list.to_string()).map(drop)
    }
}
