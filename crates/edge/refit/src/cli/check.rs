//! The flags of `refit check`.

use std::path::PathBuf;

use clap::Args;
use refit_model::{Version, finding::Waiver, version::VersionRequest};

use super::{ArtifactArgs, KubeadmArgs, Reach, policy::DrainArgs, waiver};

#[derive(Args)]
pub struct CheckArgs {
    /// The version to reach, such as 1.34, v1.34.3 or OKD's 4.19 [default: the next minor]
    #[arg(long, value_name = "VERSION")]
    pub to: Option<VersionRequest>,
    /// Read the cluster from a dump or a gather, or - for standard input; may be repeated
    #[arg(long, value_name = "PATH")]
    pub from: Vec<PathBuf>,
    /// Also try the upgrade's steps out on every host, ask etcd, and take a trial backup
    #[arg(long, conflicts_with = "from")]
    pub rehearse: bool,
    /// With --rehearse, the releases of the minors on the way [default: each one's newest patch]
    #[arg(long, value_name = "VERSION,…", value_delimiter = ',')]
    pub through: Vec<Version>,
    /// Show instead what applying these MachineConfigs would change and disrupt; - is standard input
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["from", "rehearse"])]
    pub machine_config: Vec<PathBuf>,
    /// Set a finding aside; may be repeated
    #[arg(long, value_name = "RULE[:SUBJECT]", value_parser = waiver)]
    pub waive: Vec<Waiver>,
    #[command(flatten, next_help_heading = "As the upgrade would be given")]
    pub drains: DrainArgs,
    #[command(flatten)]
    pub artifacts: ArtifactArgs,
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    pub kubeadm: KubeadmArgs,
}
