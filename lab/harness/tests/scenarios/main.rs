//! Scenarios on real nodes. They need root and take minutes: run them with `cargo xtask lab test [FILTER]`.

mod apt;
mod backups;
mod check;
mod console;
mod control_plane_trouble;
mod dnf;
mod etcd_commands;
mod external_etcd;
mod footprint;
mod k3s;
mod kills;
mod kubeadm_options;
mod lab_itself;
mod one_node;
mod openrc;
mod operator;
mod props;
mod real_k3s;
mod refusals;
mod restores;
mod rke2;
mod rollbacks;
mod snapshots;
mod surge;
mod two_minors;
mod upgrades;
mod verdict;
mod way_back;
mod why;
mod worker_trouble;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use refit_lab::{NEW, Scenario, Setup};

/// How long refit is watched to show that it starts nothing.
const SEVERAL_DECISIONS: Duration = Duration::from_secs(8);

fn scenario(name: &str, setup: impl Into<Setup>, body: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    let log_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("lab");
    fs::create_dir_all(&log_dir)?;
    Scenario::run(name, &log_dir, setup.into(), body)
}

/// A rollout's name in refit's progress lines.
fn rollout(name: &str) -> String {
    format!("{NEW}/{name}")
}
