//! Completions and man pages.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result};
use clap_complete::Shell;

use crate::{cli, exit::Exit};

pub fn completion(shell: Shell) -> Result<Exit> {
    // The generator would panic at a closed pipe.
    let (whole, mut script) = (cli::command(), Vec::new());
    let visible = whole.get_subcommands().filter(|it| !it.is_hide_set()).cloned();
    let mut root =
        clap::Command::new("refit").version(env!("CARGO_PKG_VERSION")).args(whole.get_arguments()).subcommands(visible);
    clap_complete::generate(shell, &mut root, "refit", &mut script);
    let _ = std::io::stdout().write_all(&script);
    Ok(Exit::Fine)
}

pub fn man_pages(folder: &Path) -> Result<Exit> {
    let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(cli::command(), folder));
    written.with_context(|| format!("cannot write to {}", folder.display())).map(|()| Exit::Fine)
}
