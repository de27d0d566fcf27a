//! `refit check` on large clusters: a dump against `jq`, and a live one against `kubectl`.

pub mod load;

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use refit_lab::{
    Light,
    made_up::{self, PODS_PER_NODE},
    tools,
};
use serde_json::{Value, json};

use super::cost::{Cost, measure, report};
use crate::cargo::build_refit;

const RUNS: usize = 3;
/// With the path of their API.
const KINDS: [(&str, &str, &str); 3] = [
    ("Node", "nodes", "api/v1"),
    ("Pod", "pods", "api/v1"),
    ("PodDisruptionBudget", "poddisruptionbudgets", "apis/policy/v1"),
];

pub fn of_dumps() -> Result<()> {
    let (refit, folder) = (build_refit("release")?, tempfile::tempdir()?);
    let (dump, mut times) = (folder.path().join("dump.json"), Vec::new());
    for nodes in [500, 5_000] {
        write_dump(&dump, nodes)?;
        let own = check(&refit, "--from", &dump, nodes)?;
        let jq = measure(Command::new("jq").arg(".items | length").arg(&dump), 1, Stdio::null)?;
        report(&format!("{nodes} nodes, {} MiB", dump.metadata()?.len() >> 20), &own, "jq", &jq);
        times.push(own.time);
    }
    println!("Ten times the cluster takes {:.1} times as long.", times[1].div_duration_f64(times[0]));
    Ok(())
}

pub fn live() -> Result<()> {
    const NODES: usize = 500;
    let (refit, cluster) = (build_refit("release")?, Light::start()?);
    load::fill(&cluster, NODES)?;
    let own = check(&refit, "--kubeconfig", &cluster.kubeconfig(), NODES)?;
    let mut kubectl = Command::new(&tools()?.kubectl);
    kubectl.args(["get", "pods", "-A", "-o", "json", "--kubeconfig"]).arg(cluster.kubeconfig());
    kubectl.arg("--cache-dir").arg(cluster.kubeconfig().with_file_name("cache"));
    report(&format!("{NODES} nodes"), &own, "kubectl", &measure(&kubectl, RUNS, Stdio::null)?);
    Ok(())
}

/// The last budget allows nothing.
fn objects(plural: &str, nodes: usize) -> Result<impl Iterator<Item = Value> + use<>> {
    let (count, make) = made_up::collection(plural, nodes).context("there is no such collection")?;
    let closed = (plural == "poddisruptionbudgets").then(|| count - 1);
    Ok((0..count).map(move |index| {
        let mut object = make(index, nodes);
        if closed == Some(index) {
            object["spec"]["maxUnavailable"] = 0.into();
            object["status"]["disruptionsAllowed"] = 0.into();
            object["status"]["desiredHealthy"] = object["status"]["expectedPods"].clone();
        }
        object
    }))
}

/// Without indentation, which would cost jq more than refit.
fn write_dump(path: &Path, nodes: usize) -> Result<()> {
    let (mut file, mut lead) = (BufWriter::new(File::create(path)?), r#"{"apiVersion":"v1","items":["#);
    for (kind, plural, _) in KINDS {
        for mut object in objects(plural, nodes)? {
            object["kind"] = kind.into();
            write!(file, "{}{object}", std::mem::replace(&mut lead, ","))?;
        }
    }
    writeln!(file, r#"],"kind":"List"}}"#)?;
    Ok(file.into_inner()?.sync_all()?)
}

fn check(refit: &Path, option: &str, source: &Path, nodes: usize) -> Result<Cost> {
    let mut command = Command::new(refit);
    let cost =
        measure(command.args(["check", "--delete-emptydir-data", "-o=json", option]).arg(source), RUNS, Stdio::piped)?;
    let answer: Value = serde_json::from_slice(&cost.stdout)?;
    let each = |list: &str| answer[list].as_array().into_iter().flatten();
    let rules: Vec<_> = each("findings").map(|finding| &finding["rule"]).collect();
    let pods: u64 =
        each("drains").flat_map(|drain| [&drain["evicted"], &drain["held"]]).filter_map(Value::as_u64).sum();
    ensure!(
        json!([rules, pods]) == json!([["budget-never-allows"], nodes * PODS_PER_NODE]),
        "the answer is wrong: it has {pods} pods, and begins with {:#}",
        answer["findings"][0]
    );
    Ok(cost)
}
