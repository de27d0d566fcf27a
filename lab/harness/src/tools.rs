//! The real programs that tests run, fetched on first use.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::paths::{lab_dir, script};
use crate::process::Run;

/// The Kubernetes version that a lab and the light tier start at.
pub const OLD: &str = "v1.33.4";
/// The Kubernetes version that a lab has artifacts for.
pub const NEW: &str = "v1.34.3";

/// Paths of etcd 3.5 and of Kubernetes at [`OLD`].
#[derive(Debug)]
pub struct Tools {
    pub etcd: PathBuf,
    pub etcdctl: PathBuf,
    pub etcdutl: PathBuf,
    pub kubectl: PathBuf,
    pub kube_apiserver: PathBuf,
    pub kube_controller_manager: PathBuf,
    pub kube_scheduler: PathBuf,
}

/// Fetches the tools unless they are up to date. Needs no root, and is safe to call from many processes at once.
pub fn tools() -> Result<&'static Tools> {
    static TOOLS: OnceLock<Tools> = OnceLock::new();
    if let Some(tools) = TOOLS.get() {
        return Ok(tools);
    }
    script("fetch.sh")?.run().context("fetching the lab's tools")?;
    let root = lab_dir()?.join("tools");
    let (bin, kubernetes) = (root.join("bin"), root.join(OLD));
    Ok(TOOLS.get_or_init(|| Tools {
        etcd: bin.join("etcd"),
        etcdctl: bin.join("etcdctl"),
        etcdutl: bin.join("etcdutl"),
        kubectl: kubernetes.join("kubectl"),
        kube_apiserver: kubernetes.join("kube-apiserver"),
        kube_controller_manager: kubernetes.join("kube-controller-manager"),
        kube_scheduler: kubernetes.join("kube-scheduler"),
    }))
}

/// Fetches programs of a conda-forge `PACKAGE=VERSION`, and returns their folder.
pub fn programs(package: &str, names: &[&str]) -> Result<PathBuf> {
    script("programs.sh")?.arg(package).args(names).text().map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_agree_with_the_scripts() {
        assert!(include_str!("../../versions.sh").ends_with(&format!("OLD={OLD}\nNEW={NEW}\n")));
    }
}
