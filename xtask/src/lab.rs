//! `cargo xtask lab`

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use refit_lab::{Lab, Run, Shape};

use crate::cargo::{build_refit, cargo};

const REAL_K3S: &str = "real_k3s";

pub fn test(filter: &str) -> Result<()> {
    require_lab()?;
    let listing = scenarios(filter).arg("--list").stderr(Stdio::inherit()).text()?;
    ensure!(listing.contains(": test"), "no scenario's name contains `{filter}`");
    if listing.contains("console") {
        refit_lab::script("chromium.sh")?.run()?;
    }
    let refit = match env::var_os("REFIT_BIN") {
        Some(chosen) => std::path::absolute(chosen)?,
        None => build_refit("dev")?,
    };
    let mut tests = scenarios(filter);
    tests.args(["--test-threads=1", "--nocapture"]).env("REFIT_BIN", refit).env("REFIT_XTASK", env::current_exe()?);
    if listing.contains(REAL_K3S) && env::var_os("REFIT_K3S").is_none() {
        eprintln!("Skipped {REAL_K3S}: REFIT_K3S names no k3s program.");
        tests.args(["--skip", REAL_K3S]);
    }
    tests.run().and(Lab::down_if_abandoned())
}

pub fn up(shape: Shape) -> Result<()> {
    let lab = Lab::boot(shape)?;
    lab.keep()?;
    println!("{}\n", lab.kubectl(&["get", "nodes"])?);
    println!("Enter it:    lab/enter.sh");
    println!("Upgrade it:  lab/enter.sh target/debug/refit {}", lab.upgrade_args().join(" "));
    println!("End it:      cargo xtask lab down");
    Ok(())
}

pub fn down() -> Result<()> {
    require_lab()?;
    Lab::down()
}

pub fn require_lab() -> Result<()> {
    match Lab::obstacle() {
        Some(obstacle) => bail!(obstacle),
        None => Ok(()),
    }
}

fn scenarios(filter: &str) -> Command {
    cargo(&["test", "--package=refit-lab", "--test=scenarios", "--", "--ignored", filter])
}
