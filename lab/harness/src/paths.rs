//! Where the lab's scripts are, and where they keep what they make.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap_or(manifest)
}

/// The lab folder, chosen as `lab/cache.sh` chooses it.
pub fn lab_dir() -> Result<PathBuf> {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = || setting("XDG_CACHE_HOME").or_else(|| Some(setting("HOME")?.join(".cache")));
    let dir = setting("REFIT_LAB_DIR").or_else(|| Some(cache()?.join("refit-lab")));
    // Joined to the checkout, since cargo runs each package's tests in a different folder.
    Ok(repository().join(dir.context("no place for the lab: set REFIT_LAB_DIR or HOME")?))
}

/// A script in `lab/`, ready to run.
pub fn script(name: &str) -> Result<Command> {
    let mut command = Command::new(repository().join("lab").join(name));
    command.env("REFIT_LAB_DIR", lab_dir()?);
    Ok(command)
}
