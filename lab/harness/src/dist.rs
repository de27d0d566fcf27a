//! A release that is packed from a binary under test, and the real helm to install it with.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::process::Run;
use crate::tools::programs;

#[derive(Debug)]
pub struct Dist(TempDir);

impl Dist {
    pub const VERSION: &str = env!("CARGO_PKG_VERSION");
    pub const IMAGE: &str = "lab.invalid/refit";
    const PLATFORM: &str = if cfg!(target_arch = "aarch64") { "linux-arm64" } else { "linux-amd64" };

    pub fn pack(xtask: &Path, refit: &Path) -> Result<Self> {
        let dist = Self(tempfile::tempdir()?);
        let programs = dist.0.path().join("programs");
        fs::create_dir(&programs)?;
        symlink(refit, programs.join(format!("refit-{}", Self::PLATFORM)))?;
        let mut pack = Command::new(xtask);
        pack.args(["dist", "--image", Self::IMAGE, "--programs"]).arg(programs).arg("--into").arg(dist.file(""));
        pack.text().map(|_| dist)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join("dist").join(name)
    }

    /// The file for this platform whose name ends so.
    pub fn own(&self, ending: &str) -> PathBuf {
        self.file(&format!("refit-{}-{}{ending}", Self::VERSION, Self::PLATFORM))
    }

    pub fn chart(&self) -> PathBuf {
        self.file(&format!("refit-{}.tgz", Self::VERSION))
    }

    pub fn helm() -> Result<PathBuf> {
        Ok(programs("kubernetes-helm=3.19.0", &["helm"])?.join("helm"))
    }
}
