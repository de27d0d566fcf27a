//! Flags that say where things are. None of them is ever written to the cluster.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, ValueEnum, ValueHint};
use refit_model::node::Arch;

#[derive(Args)]
pub struct ClusterArgs {
    /// As for kubectl [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,
    /// As for kubectl; `check` takes several
    #[arg(long, global = true, value_name = "NAME", help_heading = "Cluster")]
    pub context: Vec<String>,
}

impl ClusterArgs {
    pub fn options(&self) -> refit_cluster::Options {
        refit_cluster::Options { kubeconfig: self.kubeconfig.clone(), context: self.context.last().cloned() }
    }
}

/// What lies beside the API.
#[derive(Args)]
pub struct Reach {
    #[command(flatten)]
    pub hosts: HostArgs,
    #[command(flatten)]
    pub backups: BackupArgs,
    #[command(flatten)]
    pub machines: MachineArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster API, for --surge")]
pub struct MachineArgs {
    /// The kubeconfig of Cluster API's management cluster [default: the cluster's own]
    #[arg(long, value_name = "FILE")]
    pub machines_kubeconfig: Option<PathBuf>,
    /// The management cluster's context
    #[arg(long, value_name = "NAME")]
    pub machines_context: Option<String>,
}

impl MachineArgs {
    /// `None` if the cluster manages itself.
    pub fn options(&self, cluster: &ClusterArgs) -> Option<refit_cluster::Options> {
        let (kubeconfig, context) = (self.machines_kubeconfig.clone(), self.machines_context.clone());
        (kubeconfig.is_some() || context.is_some())
            .then(|| refit_cluster::Options { kubeconfig: kubeconfig.or(cluster.kubeconfig.clone()), context })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Hosts")]
pub struct HostArgs {
    /// An Ansible inventory, INI or YAML [default: each Node's address, with your SSH config]
    #[arg(short, long, value_name = "FILE")]
    pub inventory: Option<PathBuf>,
    /// The way to the hosts; a pod is a privileged one in kube-system on each node [default: ssh]
    #[arg(long, value_name = "WAY", ignore_case = true)]
    pub via: Option<Via>,
    /// With --via pod: any image that has nsenter and sleep
    #[arg(long, value_name = "NAME", default_value = "busybox:1.37")]
    pub pod_image: String,
    /// Ask for the sudo password
    #[arg(short = 'K', long)]
    pub ask_become_pass: bool,
    /// refit built for Linux on that architecture, for nodes that cannot run this one; may be repeated
    #[arg(long, value_name = "ARCH=FILE", value_parser = node_binary)]
    pub node_binary: Vec<(Arch, PathBuf)>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Via {
    Ssh,
    Pod,
}

#[derive(Args)]
#[command(next_help_heading = "Backups")]
pub struct BackupArgs {
    /// Where backups and the upgrade's record are kept [default: ~/.local/state/refit/backups]
    #[arg(long, value_name = "DIR|s3://BUCKET/PREFIX", value_hint = ValueHint::DirPath)]
    pub backup_to: Option<PathBuf>,
    /// Encrypt backups to this age recipient, or to those in this file; may be repeated
    #[arg(long, value_name = "RECIPIENT|FILE")]
    pub encrypt_to: Vec<String>,
    /// How many of this cluster's backups to keep, beside those of the last upgrade
    #[arg(long, value_name = "N", default_value = "10")]
    pub keep_backups: NonZeroUsize,
}

pub(super) fn node_binary(text: &str) -> Result<(Arch, PathBuf), String> {
    let (arch, path) = text.split_once('=').ok_or("expected ARCH=FILE, such as arm64=./refit-arm64")?;
    let (arch, path) = (Arch::new(arch), PathBuf::from(path));
    refit_remote::check_node_binary(&arch, &path).map_err(|error| refit_model::text::chain(&error))?;
    Ok((arch, path))
}
