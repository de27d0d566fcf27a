//! The operator's memory in a large cluster, against that of `kubectl get pods --watch`.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
    time::Duration,
};

use anyhow::Result;
use refit_lab::{Light, Run, Tethered, made_up::PODS_PER_NODE, tools, wait_until};
use serde_json::json;

use super::{check::load, cost::peak_mib};
use crate::cargo::build_refit;

const NODES: usize = 500;
const PATIENCE: Duration = Duration::from_secs(600);

pub fn run() -> Result<()> {
    let (refit, cluster, folder) = (build_refit("release")?, Light::start()?, tempfile::tempdir()?);
    load::fill(&cluster, NODES)?;
    let command = |program: &Path| {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ >"$HOME/pid" && exec "$@""#, "-"]).arg(program);
        command.env("HOME", folder.path()).env("KUBECONFIG", cluster.kubeconfig());
        command
    };
    let (log, pid) = (folder.path().join("log"), folder.path().join("pid"));

    command(&refit).args(["install", "--image=refit.invalid/refit:1", "--replicas=0"]).text()?;
    cluster.kubectl(&["create", "serviceaccount", "default", "--namespace=system-upgrade"])?;
    let operator = Tethered::spawn(command(&refit).args(["operator", "--listen=127.0.0.1:0"]), File::create(&log)?)?;
    let spec =
        json!({"version": "1", "concurrency": 50, "nodeSelector": {}, "drain": {}, "upgrade": {"image": "tool"}});
    let metadata = json!({"name": "all", "namespace": "system-upgrade"});
    let plan = json!({"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan", "metadata": metadata, "spec": spec});
    cluster.apply(&plan.to_string())?;
    let status = ["get", "plan/all", "--namespace=system-upgrade", "--output=jsonpath={.status}"];
    wait_until("the Plan to wait for its image", PATIENCE, || Ok(cluster.kubectl(&status)?.contains("pulling")))?;
    let own = peak_mib(&pid)?;
    drop(operator);

    let mut watch = command(&tools()?.kubectl);
    let _watch = Tethered::spawn(watch.args(["get", "pods", "--all-namespaces", "--watch"]), File::create(&log)?)?;
    wait_until("every pod", PATIENCE, || Ok(fs::read_to_string(&log)?.lines().count() > NODES * PODS_PER_NODE))?;
    let other = peak_mib(&pid)?;
    println!("Peak at {NODES} nodes: the operator {own:.0} MiB, kubectl {other:.0} MiB, ratio {:.2}", own / other);
    Ok(())
}
