//! refit's folders on the administrator's machine.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};

pub fn state() -> Result<PathBuf> {
    folder("XDG_STATE_HOME", ".local/state")
}

pub fn cache() -> Result<PathBuf> {
    folder("XDG_CACHE_HOME", ".cache")
}

fn folder(variable: &str, in_home: &str) -> Result<PathBuf> {
    let chosen = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = chosen.or_else(|| Some(env::home_dir()?.join(in_home)));
    Ok(base.with_context(|| format!("there is no home folder; set HOME or {variable}"))?.join("refit"))
}
