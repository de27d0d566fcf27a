//! The systems that a release is for, and their builds.

use std::collections::BTreeMap;
use std::env::consts;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use refit_lab::{Run, repository};

use crate::cargo::{built_by, cargo};

/// By the names that Kubernetes uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Platform {
    pub os: &'static str,
    pub arch: &'static str,
}

/// Each with its targets. Of those that the toolchain has, the first is taken.
const ALL: [(Platform, &[&str]); 4] = [
    (Platform { os: "linux", arch: "amd64" }, &["x86_64-unknown-linux-musl", "x86_64-unknown-linux-gnu"]),
    (Platform { os: "linux", arch: "arm64" }, &["aarch64-unknown-linux-musl", "aarch64-unknown-linux-gnu"]),
    (Platform { os: "darwin", arch: "amd64" }, &["x86_64-apple-darwin"]),
    (Platform { os: "darwin", arch: "arm64" }, &["aarch64-apple-darwin"]),
];

impl Platform {
    pub fn host() -> Self {
        let os = if consts::OS == "macos" { "darwin" } else { consts::OS };
        Self { os, arch: if consts::ARCH == "aarch64" { "arm64" } else { "amd64" } }
    }

    pub fn program(self) -> String {
        format!("refit-{self}")
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.os, self.arch)
    }
}

pub fn found_in(folder: &Path) -> BTreeMap<Platform, PathBuf> {
    let programs = ALL.map(|(platform, _)| (platform, folder.join(platform.program())));
    programs.into_iter().filter(|(_, path)| path.is_file()).collect()
}

pub fn build_all() -> Result<BTreeMap<Platform, PathBuf>> {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).current_dir(repository()).text()?;
    let is_installed = |target: &&&str| Path::new(&sysroot).join("lib/rustlib").join(target).exists();
    let mut programs = BTreeMap::new();
    for (platform, targets) in ALL {
        let Some(target) = targets.iter().find(is_installed) else {
            eprintln!("Skipped {platform}: `rustup target add {}` adds it.", targets[0]);
            continue;
        };
        let mut build = cargo(&["build", "--locked", "--release", "--bin=refit", "--target", target]);
        if platform.os == "linux" {
            // So that it runs on any node, and alone in its image.
            build.arg(format!("--config=target.{target}.rustflags=['-Ctarget-feature=+crt-static']"));
        }
        programs.insert(platform, built_by(build)?);
    }
    Ok(programs)
}
