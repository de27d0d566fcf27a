//! Sets of machines on a real API server, with a stand-in for their controller. No host is reached.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::Result;
use refit_cluster::{Kube, Options};
use refit_engine::world::{Cluster, ReadError, Refusal, Write};
use refit_lab::{Light, MachineApi, MachineSet, OLD, Provider, Run, wait_until};
use refit_model::surge::{self, MachineOrder, Surge};
use serde_json::{Value, json};
use tempfile::TempDir;

/// With the worker `first`.
struct Site {
    cluster: Light,
    home: TempDir,
}

impl Provider for Site {
    fn boot(&self, name: &str) -> Result<String> {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": OLD}});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status});
        self.cluster.apply(&node.to_string()).map(|()| name.to_owned())
    }

    fn halt(&self, node: &str) -> Result<()> {
        assert!(self.is_cordoned(node), "{node} would be removed in service");
        Ok(())
    }
}

impl Site {
    fn new() -> Self {
        let site = Self { cluster: Light::start().unwrap(), home: tempfile::tempdir().unwrap() };
        site.boot("first").unwrap();
        site
    }

    fn refit(&self, args: &[&str]) -> Command {
        let mut refit = Command::new(env!("CARGO_BIN_EXE_refit"));
        refit.env_clear().env("HOME", self.home.path()).env("PATH", self.home.path());
        refit.env("KUBECONFIG", self.cluster.kubeconfig()).args(args);
        refit
    }

    /// Runs the controller beside it. Returns the exit code, and all that it said.
    fn abort(&self, set: &MachineSet<'_>, flags: &[&str]) -> (Option<i32>, String) {
        let mut refit =
            self.refit(&["abort"]).args(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let has_ended = || set.reconcile(self).and_then(|()| Ok(refit.try_wait()?.is_some()));
        let waited = wait_until("the abort to end", Duration::from_secs(120), has_ended);
        refit.kill().unwrap();
        let output = refit.wait_with_output().unwrap();
        let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        assert!(waited.is_ok(), "{waited:?}\n{said}");
        (output.status.code(), said)
    }

    fn is_cordoned(&self, node: &str) -> bool {
        self.cluster.kubectl(&["get", "node", node, "--output=jsonpath={.spec.unschedulable}"]).unwrap() == "true"
    }
}

fn with_api<T>(own: &Path, management: Option<&Light>, work: impl AsyncFnOnce(&Kube) -> T) -> T {
    let options = |path: &Path| Options { kubeconfig: Some(path.into()), context: None };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let kube = Kube::connect_directly(options(own)).await.unwrap();
        work(&kube.with_management_cluster(management.map(|it| options(&it.kubeconfig())))).await
    })
}

async fn sets(kube: &Kube) -> Result<Vec<surge::MachineSet>, ReadError> {
    kube.machine_sets(&kube.observe_nodes().await.unwrap(), &Default::default()).await
}

/// As an engine does that is then killed, with no trace in the ledger. The same order cannot land twice.
async fn raise(kube: &Kube) {
    let [set] = sets(kube).await.unwrap().try_into().unwrap();
    let surge = Surge { replicas_before: 1, added: 1, others: set.machines.into_keys().collect(), ..Surge::default() };
    let order = MachineOrder::Scale { set: set.id, revision: set.revision, replicas: 2, surge: Some(surge) };
    assert_eq!(kube.order_machines(&order).await, Write::Done(()));
    assert_eq!(kube.order_machines(&order).await, Write::Refused(Refusal::Conflict));
}

#[track_caller]
fn assert_ends((code, said): (Option<i32>, String), wanted: i32, words: &str) {
    assert!(code == Some(wanted) && said.contains(words), "{code:?}\n{said}");
}

#[test]
fn the_operators_account_can_scale_and_an_abort_keeps_the_spare_while_a_budget_holds_its_pod() -> Result<()> {
    let site = Site::new();
    let kubectl = |args: &[&str]| site.cluster.kubectl(args);
    let set = MachineSet::install(MachineApi::OpenShift, &kubectl, &kubectl, "first")?;
    site.refit(&["install", "--image=refit.invalid/refit:1", "--replicas=0"]).text()?;
    let mut account: Value = serde_json::from_slice(&fs::read(site.cluster.kubeconfig())?)?;
    account["users"][0]["user"]["token"] = kubectl(&["create", "token", "refit", "--namespace=system-upgrade"])?.into();
    let [kubeconfig, settings] = ["account", "refit.yaml"].map(|name| site.home.path().join(name));
    fs::write(&kubeconfig, account.to_string())?;
    with_api(&kubeconfig, None, raise);
    set.reconcile(&site)?;

    kubectl(&["create", "serviceaccount", "default"])?;
    kubectl(&["run", "db", "--image=db", r#"--overrides={"spec": {"nodeName": "pool-00001"}}"#])?;
    kubectl(&["patch", "pod/db", "--subresource=status", r#"--patch={"status": {"phase": "Running"}}"#])?;
    kubectl(&["create", "poddisruptionbudget", "db", "--selector=run=db", "--min-available=1"])?;
    fs::write(&settings, "{deadline: {drain: 8s}, evict-unowned-pods: true}")?;
    let flags =
        [("config", settings), ("kubeconfig", kubeconfig)].map(|(it, path)| format!("--{it}={}", path.display()));
    let flags = [&*flags[0], &*flags[1]];
    assert_ends(site.abort(&set, &flags), 1, "pool-00001 would not drain");
    assert_eq!(kubectl(&["get", "pod/db", "--output=jsonpath={.metadata.deletionTimestamp}"])?, "");
    assert_eq!((set.replicas()?, set.has_a_mark()?, site.is_cordoned("pool-00001")), (2, false, false));

    kubectl(&["delete", "pod/db", "--force"])?;
    assert_ends(site.abort(&set, &flags), 0, "Completed");
    assert_eq!((set.replicas()?, &*set.surge()?, &*set.nodes()?), (1, "", "first"));
    assert_ends(site.abort(&set, &flags), 2, "no upgrade is under way");
    Ok(())
}

#[test]
fn a_machine_deployment_is_scaled_in_place_of_its_set_and_keeps_what_a_person_has_added() -> Result<()> {
    let site = Site::new();
    let kubectl = |args: &[&str]| site.cluster.kubectl(args);
    let set = MachineSet::install(MachineApi::ClusterApi("v1beta1"), &kubectl, &kubectl, "first")?;
    with_api(&site.cluster.kubeconfig(), None, raise);
    set.reconcile(&site)?;
    set.patch(&json!({"spec": {"replicas": 3}}))?;
    set.reconcile(&site)?;

    assert_ends(site.abort(&set, &[]), 0, "MachineDeployment machines/pool");
    assert_eq!((set.replicas()?, &*set.surge()?, &*set.nodes()?), (2, "", "first pool-00002"));

    set.patch(&json!({"metadata": {"annotations": {"refit.dev/surge": r#"{"format": 2}"#}}}))?;
    let error = with_api(&site.cluster.kubeconfig(), None, sets).unwrap_err().to_string();
    assert!(error.contains("use a newer refit"), "{error}");
    Ok(())
}

#[test]
fn a_management_cluster_is_asked_for_and_its_machines_must_name_our_nodes() -> Result<()> {
    let (site, management) = (Site::new(), Light::start()?);
    let (there, here) = (|args: &[&str]| management.kubectl(args), |args: &[&str]| site.cluster.kubectl(args));
    let set = MachineSet::install(MachineApi::ClusterApi("v1beta2"), &there, &here, "first")?;
    let (own, elsewhere) = (site.cluster.kubeconfig(), management.kubeconfig().display().to_string());
    assert!(with_api(&own, None, sets).unwrap_err().to_string().contains("give --machines-kubeconfig"));
    with_api(&own, Some(&management), raise);
    set.reconcile(&site)?;

    assert_ends(site.abort(&set, &["--machines-kubeconfig", &elsewhere]), 0, "Completed");
    assert_eq!((set.replicas()?, &*set.surge()?, &*set.nodes()?), (1, "", "first"));
    assert!(!here(&["get", "configmaps,leases", "--namespace=kube-system", "--output=json"])?.contains(&elsewhere));

    // Another cluster's, whose node has the same name.
    here(&["annotate", "--overwrite", "node/first", "cluster.x-k8s.io/machine=another"])?;
    assert!(with_api(&own, Some(&management), sets).unwrap_err().to_string().contains("is not there"));
    Ok(())
}
