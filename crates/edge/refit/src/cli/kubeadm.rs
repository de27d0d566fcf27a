//! Flags that become the goal's [`Choices`].

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use refit_model::goal::Choices;
use serde_json::Value;

use super::yaml_file::read_mapping;

#[derive(Args)]
#[command(next_help_heading = "kubeadm, etcd and reboots (fixed once an upgrade has begun)")]
pub struct KubeadmArgs {
    /// Leave the running etcd as it is, and only renew its certificates
    #[arg(long)]
    keep_etcd: bool,
    /// kubeadm's --patches: a folder that every node has
    #[arg(long, value_name = "DIR", value_parser = absolute)]
    kubeadm_patches: Option<String>,
    /// kubeadm's --config: an UpgradeConfiguration on this machine
    #[arg(long, value_name = "FILE")]
    kubeadm_config: Option<PathBuf>,
    /// kubeadm's --skip-phases
    #[arg(long, value_name = "PHASE,…", value_delimiter = ',')]
    kubeadm_skip_phases: Vec<String>,
    /// With its kubelet, also reboot a node on which /run/reboot-required exists by then
    #[arg(long)]
    reboot_if_required: bool,
}

impl KubeadmArgs {
    pub fn choices(&self) -> Result<Choices> {
        Ok(Choices {
            keep_etcd: self.keep_etcd,
            etcd_stop: None,
            kubeadm_patches: self.kubeadm_patches.clone(),
            kubeadm_config: self.kubeadm_config.as_deref().map(upgrade_configuration).transpose()?,
            kubeadm_skip_phases: self.kubeadm_skip_phases.clone(),
            reboot_if_required: self.reboot_if_required,
        })
    }
}

fn absolute(path: &str) -> Result<String, &'static str> {
    path.starts_with('/').then(|| path.to_owned()).ok_or("expected an absolute path, as it is on the nodes")
}

fn upgrade_configuration(path: &Path) -> Result<String> {
    let (config, path) = (Value::from(read_mapping(path)?), path.display());
    ensure!(
        config["kind"] == "UpgradeConfiguration",
        "{path} should hold one UpgradeConfiguration; a ClusterConfiguration belongs in ConfigMap kube-system/kubeadm-config"
    );
    ensure!(
        ["apply", "node"].iter().all(|part| config[part]["dryRun"] != true),
        "{path} sets dryRun, with which no node would change; remove it, and give refit --dry-run"
    );
    Ok(config.to_string())
}
