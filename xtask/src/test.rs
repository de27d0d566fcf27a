//! `cargo xtask test`

use anyhow::Result;
use refit_lab::{Lab, Run, script, tools};
use serde_json::Value;

use crate::cargo::cargo;
use crate::lab;
use crate::metadata::{self, items};

const REAL_UPGRADE: &str = "upgrade_three_nodes";

pub fn run() -> Result<()> {
    let mut tests = cargo(&["test", "--workspace", "--no-fail-fast"]);
    let mut skipped = Vec::new();
    if cfg!(target_os = "linux") {
        tools()?;
        script("sshd.sh")?.run()?;
        script("chromium.sh")?.run()?;
        script("rpm-tools.sh")?.run()?;
    } else {
        for package in packages_that_test_with_the_lab()? {
            tests.args(["--exclude", &package]);
            skipped.push(format!("the tests of {package}: their etcd and API server need Linux"));
        }
    }
    tests.run()?;

    match Lab::obstacle() {
        None => lab::test(REAL_UPGRADE)?,
        Some(obstacle) => skipped.push(format!("{REAL_UPGRADE}: {obstacle}")),
    }
    for what in skipped {
        eprintln!("Skipped {what}.");
    }
    Ok(())
}

fn packages_that_test_with_the_lab() -> Result<Vec<String>> {
    let is_the_lab = |dependency: &Value| dependency["name"] == "refit-lab" && dependency["kind"] == "dev";
    let workspace = metadata::load("--no-deps")?;
    let packages = items(&workspace["packages"]).filter(|package| items(&package["dependencies"]).any(is_the_lab));
    Ok(packages.filter_map(|package| package["name"].as_str()).map(String::from).collect())
}
