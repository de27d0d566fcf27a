//! `cargo xtask`: everything that a developer runs. `docs/testing.md` is the manual.

mod bench;
mod cargo;
mod demo;
mod dist;
mod lab;
#[cfg(test)]
mod layers;
mod metadata;
mod sim;
mod test;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use clap::{Parser, Subcommand};
use refit_lab::Shape;
use signal_hook::consts::SIGINT;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Upgrade a real three-node cluster under a workload, or a simulated one without root or Linux
    Demo,
    /// Run the workspace's tests and, as root on Linux, one real upgrade
    Test,
    /// Work with a cluster of real nodes (needs root on Linux)
    #[command(subcommand)]
    Lab(LabTask),
    /// Hold the simulator's random faults against the invariants
    Sim {
        #[arg(long, default_value_t = 100_000)]
        seeds: u64,
        /// To replay one, give it with --seeds 1
        #[arg(long, default_value_t = 0)]
        first: u64,
        /// Instead, remove each of the engine's safeguards in turn, and see that caught
        #[arg(long, conflicts_with_all = ["seeds", "first"])]
        without_safeguards: bool,
    },
    /// Build and pack a release, for each target that the toolchain has
    Dist(dist::Options),
    /// Run the benchmarks
    Bench {
        /// Only those whose name contains this
        filter: Option<String>,
    },
}

#[derive(Subcommand)]
enum LabTask {
    /// Run the lab scenarios, one after the other
    Test {
        /// Only those whose name contains this
        filter: Option<String>,
    },
    /// Boot a lab and leave it up
    Up {
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=9))]
        control_planes: u8,
        #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=9))]
        workers: u8,
    },
    /// Take the lab down
    Down,
}

fn main() -> Result<ExitCode> {
    let task = Task::parse();
    // Ctrl-C ends the child that is being waited for. This process lives on to take the lab down, unless a second
    // Ctrl-C follows.
    let interrupted = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, Arc::clone(&interrupted))?;
    signal_hook::flag::register(SIGINT, Arc::clone(&interrupted))?;

    match run(task) {
        Err(_) if interrupted.load(Ordering::SeqCst) => Ok(ExitCode::from(130)),
        outcome => outcome.map(|()| ExitCode::SUCCESS),
    }
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Demo => demo::run(),
        Task::Test => test::run(),
        Task::Lab(LabTask::Test { filter }) => lab::test(&filter.unwrap_or_default()),
        Task::Lab(LabTask::Up { control_planes, workers }) => lab::up(Shape { control_planes, workers }),
        Task::Lab(LabTask::Down) => lab::down(),
        Task::Sim { without_safeguards: true, .. } => sim::without_safeguards(),
        Task::Sim { seeds, first, .. } => sim::storms(first, seeds),
        Task::Dist(options) => dist::run(&options),
        Task::Bench { filter } => bench::run(&filter.unwrap_or_default()),
    }
}
