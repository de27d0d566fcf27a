//! The ways of taking every node through its step. Each returns how long that took.

use std::{
    fs::{self, File},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use refit_lab::{Run, Tethered, wait_until};
use serde_json::{Value, json};

use crate::{
    site::{PATIENCE, Site},
    workload::{POD_START, POD_STOP, STEP},
};

/// The least that refit takes. The baselines do not wait for a node to settle at all.
const SETTLE: &str = "--settle=1s";

/// The next batch starts when all of the last is through.
pub fn batches(site: &Site) -> Result<Duration> {
    site.workload.node_names().chunks(site.workload.width()).map(|batch| abreast(site, batch)).sum()
}

/// The next node by name starts when any is through.
pub fn window(site: &Site) -> Result<Duration> {
    abreast(site, &site.workload.node_names())
}

fn abreast(site: &Site, nodes: &[String]) -> Result<Duration> {
    let (started, waiting) = (Instant::now(), Mutex::new(nodes.iter()));
    let lane = || std::iter::from_fn(|| waiting.lock().unwrap().next()).try_for_each(|node| by_hand(site, node));
    thread::scope(|scope| {
        let lanes = Vec::from_iter((0..site.workload.width()).map(|_| scope.spawn(lane)));
        lanes.into_iter().try_for_each(|lane| lane.join().unwrap())
    })?;
    Ok(started.elapsed())
}

fn by_hand(site: &Site, node: &str) -> Result<()> {
    let mut owed = site.seen().apps_on(node);
    site.cluster.kubectl(&["drain", node, "--ignore-daemonsets"])?;
    let step_ends = Instant::now() + site.workload.step(node);
    // An app need be back only once, since other drains take its pods too.
    let mut are_back = || {
        owed.retain(|app, pods| site.seen().available_of(app) < *pods);
        owed.is_empty()
    };
    wait_until("the step", PATIENCE, || {
        are_back();
        Ok(Instant::now() >= step_ends)
    })?;
    site.cluster.kubectl(&["uncordon", node])?;
    wait_until("the evicted workloads", PATIENCE, || Ok(are_back()))
}

/// The operator, with a Plan whose Job is the step.
pub fn refit(site: &Site) -> Result<Duration> {
    site.refit().args(["install", "--image=refit.invalid/refit:1", "--replicas=0"]).text()?;
    let log = concat!(env!("CARGO_TARGET_TMPDIR"), "/rollout.log");
    let mut operator = site.refit();
    let _operator = Tethered::spawn(operator.args(["operator", "--listen=127.0.0.1:0", SETTLE]), File::create(log)?)?;
    wait_until("the operator to lead", PATIENCE, || Ok(fs::read_to_string(log)?.contains("leading")))?;
    let spec = json!({
        "version": "1", "concurrency": site.workload.width(), "nodeSelector": {}, "serviceAccountName": "system-upgrade",
        "drain": {}, "upgrade": {"image": "step.invalid/step"},
    });
    let metadata = json!({"name": "step", "namespace": "system-upgrade"});
    let plan = json!({"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan", "metadata": metadata, "spec": spec});

    let started = Instant::now();
    site.cluster.apply(&plan.to_string())?;
    let timeout = format!("--timeout={}s", PATIENCE.as_secs());
    let ended = site.cluster.kubectl(&[
        "wait",
        "--namespace=system-upgrade",
        "plan/step",
        "--for=condition=Complete",
        &timeout,
    ]);
    ended.map(|_| started.elapsed()).with_context(|| format!("the operator's log is {log}"))
}

/// `--dry-run` on a dump, of an upgrade that has only these nodes left.
pub fn forecast(site: &Site) -> Result<Duration> {
    const TARGET: &str = "v1.34.3+k3s1";
    let all = ["get", "nodes,pods,pdb,replicasets,statefulsets,daemonsets", "--all-namespaces", "--output=json"];
    let mut dump: Value = serde_json::from_str(&site.cluster.kubectl(&all)?)?;
    dump["items"].as_array_mut().context("that is no list")?.push(json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": "server", "labels": {"node-role.kubernetes.io/control-plane": "true"}},
        "spec": {"taints": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]},
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": TARGET}},
    }));
    let path = site.folder.path().join("dump.json");
    fs::write(&path, dump.to_string())?;

    let mut refit = site.refit();
    refit.args(["upgrade", "--dry-run", "--to", TARGET, SETTLE, "--output=json", "--from"]).arg(path);
    refit.arg(format!("--max-unavailable={}", site.workload.width()));
    for (what, seconds) in [("stage", 1..=1), ("step", STEP), ("pod-start", POD_START), ("pod-stop", POD_STOP)] {
        refit.arg(format!("--assume={what}={}s..{}s", seconds.start(), seconds.end()));
    }
    let summary: Value = serde_json::from_str(&refit.text()?)?;
    summary["seconds"].as_u64().map(Duration::from_secs).context("the dry run has no duration")
}
