//! The flags of `refit ui`.

use std::path::PathBuf;

use clap::Args;
use refit_model::{Version, finding::Waiver, version::VersionRequest};

use super::{ArtifactArgs, HookArgs, KubeadmArgs, PolicyArgs, Reach, waiver};

#[derive(Args)]
pub struct UiArgs {
    /// The port on 127.0.0.1; 0 is any free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub port: u16,
    /// Offer only the commands that read
    #[arg(long)]
    pub read_only: bool,
    /// For a diagnosis, read no journals from the nodes
    #[arg(long)]
    no_ssh: bool,
    /// Show a dump or a gather in place of the live cluster; may be repeated
    #[arg(long, value_name = "PATH")]
    pub from: Vec<PathBuf>,
    /// The target that the page begins with
    #[arg(long, value_name = "VERSION")]
    pub to: Option<VersionRequest>,
    /// The releases of the minors on the way [default: each one's newest patch]
    #[arg(long, value_name = "VERSION,…", value_delimiter = ',')]
    through: Vec<Version>,
    /// Set a finding aside; may be repeated
    #[arg(long, value_name = "RULE[:SUBJECT]", value_parser = waiver)]
    waive: Vec<Waiver>,
    #[command(flatten)]
    pub artifacts: ArtifactArgs,
    #[command(flatten)]
    hooks: HookArgs,
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    kubeadm: KubeadmArgs,
}
