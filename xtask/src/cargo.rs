//! Running cargo on this workspace.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use refit_lab::{Run, repository};
use serde_json::Value;

pub fn cargo(args: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(repository()).args(args);
    // `cargo run` describes xtask in these. Build scripts that watch them would rebuild, and all that depends on them.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

/// Builds the refit binary with a cargo profile, and returns its path.
pub fn build_refit(profile: &str) -> Result<PathBuf> {
    built_by(cargo(&["build", "--bin=refit", "--profile", profile]))
}

pub fn built_by(mut build: Command) -> Result<PathBuf> {
    let messages = build.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).text()?;
    let executable_in = |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().rev().find_map(executable_in).context("cargo built no refit binary")
}
