//! Scenarios on real nodes. They need root and take minutes: run them with `cargo xtask lab test [FILTER]`.

mod backups;
mod etcd_commands;
mod footprint;
mod kills;
mod lab_itself;
mod refusals;
mod upgrades;
mod verdict;

use std::fs;
use std::path::Path;

use anyhow::Result;
use refit_lab::{NEW, Scenario, Shape};

fn scenario(name: &str, shape: Shape, body: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    let log_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("lab");
    fs::create_dir_all(&log_dir)?;
    Scenario::run(name, &log_dir, shape, body)
}

/// A rollout's name in refit's progress lines.
fn rollout(name: &str) -> String {
    format!("{NEW}/{name}")
}
