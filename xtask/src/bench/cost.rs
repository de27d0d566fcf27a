//! What a command takes in time and memory.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

pub struct Cost {
    pub time: Duration,
    pub peak_mib: u64,
    pub stdout: Vec<u8>,
}

/// The run with the median time.
pub fn measure(command: &Command, runs: usize, stdout: fn() -> Stdio) -> Result<Cost> {
    Ok(median((0..runs).map(|_| measure_once(command, stdout())).collect::<Result<_>>()?))
}

pub fn median(mut costs: Vec<Cost>) -> Cost {
    costs.sort_by_key(|cost| cost.time);
    costs.swap_remove(costs.len() / 2)
}

/// Exit code 1 is an answer, and no failure.
pub fn measure_once(command: &Command, stdout: Stdio) -> Result<Cost> {
    let (mut timed, start) = (Command::new("/usr/bin/time"), Instant::now());
    timed.args(["--format=%M", "--quiet"]).arg(command.get_program()).args(command.get_args());
    let output = timed.stdout(stdout).output().context("GNU time is needed, from the package `time`")?;
    let (time, stderr) = (start.elapsed(), String::from_utf8(output.stderr)?);
    let peak = stderr.lines().next_back().and_then(|last| last.parse::<u64>().ok());
    let peak = peak.filter(|_| matches!(output.status.code(), Some(0 | 1)));
    let peak_mib = peak.with_context(|| format!("{command:?} ended with {}: {stderr}", output.status))? / 1024;
    Ok(Cost { time, peak_mib, stdout: output.stdout })
}

pub fn report(title: &str, own: &Cost, rival: &str, other: &Cost) {
    let [refit, theirs] = [own, other].map(|cost| format!("{:.2?} and {} MiB", cost.time, cost.peak_mib));
    println!("{title}: refit {refit}, {rival} {theirs}, ratio {:.2}", own.time.div_duration_f64(other.time));
}

/// Of a process that runs.
pub fn peak_mib(pid_file: &Path) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", fs::read_to_string(pid_file)?.trim()))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(peak.context("the process has no peak")?.parse::<f64>()? / 1024.0)
}
