//! The operator in the lab: its memory, and how soon one node follows another.

use std::{fs::File, process::Command};

use anyhow::{Context, Result};
use jiff::Timestamp;
use refit_lab::{Lab, Operator, Run, Shape, Tethered, Workload, tools};
use serde_json::{Value, json};

use super::cost::measure;
use crate::{cargo::build_refit, lab::require_lab};

pub fn run() -> Result<()> {
    require_lab()?;
    let (refit, lab) = (build_refit("release")?, Lab::boot(Shape::THREE_NODES)?);
    let _workload = Workload::deploy(&lab)?;
    let mut watch = lab.command(&tools()?.kubectl)?;
    watch.args(["get", "pods", "--all-namespaces", "--watch"]);
    let _watch = Tethered::spawn(&watch, File::create(lab.run_dir().join("watch.log"))?)?;
    let operator = Operator::install(&lab, &refit, &[])?;
    let memory = || lab.node(&operator.leader()?.1)?.ssh(&memory_of("refit operator"));
    let at_first = memory()?;

    operator.plan("bench", "true", json!({"cordon": true}))?;
    operator.await_condition("plan/bench", "Complete=True")?;
    println!("Resident, peak and anonymous KiB: refit {at_first} at first, {} after a Plan", memory()?);
    println!(
        "The same of `kubectl get pods --watch`: {}",
        Command::new("sh").args(["-c", &memory_of("kubectl get pods")]).text()?
    );

    let mut cordon = lab.command(&tools()?.kubectl)?;
    let baseline = measure(cordon.args(["cordon", "w1"]), 1, std::process::Stdio::null)?.time;
    for gap in gaps(&operator.log())? {
        println!(
            "From a free slot to the next cordon: {gap:.3} s, {:.2} times a `kubectl cordon`",
            gap / baseline.as_secs_f64()
        );
    }
    Ok(())
}

/// A shell command.
fn memory_of(command: &str) -> String {
    format!(
        r#"awk '/VmRSS/ {{ now = $2 }} /VmHWM/ {{ peak = $2 }} /RssAnon/ {{ own = $2 }} END {{ print now, peak, own }}' "/proc/$(pgrep -of '^[^ ]*{command}')/status""#
    )
}

/// In seconds, from each node's end until the next is cordoned and may have its Job.
fn gaps(log: &str) -> Result<Vec<f64>> {
    let (mut freed, mut gaps) = (None, Vec::new());
    for line in log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let time: Timestamp = line["time"].as_str().context("a line has no time")?.parse()?;
        match line["message"].as_str().unwrap_or_default() {
            message if message.ends_with(": done") => freed = Some(time),
            message if message.ends_with(": applying") => {
                gaps.extend(freed.take().map(|it| time.duration_since(it).as_secs_f64()))
            }
            _ => {}
        }
    }
    Ok(gaps)
}
