//! `refit operator`, `install`, `uninstall` and `image`.

use std::{net::SocketAddr, path::PathBuf};

use clap::{ArgGroup, Args};
use jiff::SignedDuration;
use refit_model::{Version, finding::Waiver, node::Arch};

use super::{ArtifactArgs, KubeadmArgs, PolicyArgs, Reach, release::ReleasesArgs};

#[derive(Args)]
pub struct OperatorArgs {
    #[command(flatten)]
    pub place: NamespaceArgs,
    /// Report what it would do, and write nothing
    #[arg(long)]
    pub observe: bool,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:9783")]
    pub listen: SocketAddr,
    /// The pod that it runs in, whose image then is its way to the hosts
    #[arg(long, value_name = "NAME", env = "REFIT_POD_NAME", hide = true)]
    pub own_pod: Option<String>,
    /// Set a finding aside for every upgrade; may be repeated
    #[arg(long, value_name = "RULE[:SUBJECT]", value_parser = super::waiver)]
    pub waive: Vec<Waiver>,
    /// How often each host is compared with its MachineConfig
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = super::policy::duration)]
    pub drift_every: SignedDuration,
    /// The releases of the minors on the way [default: each one's newest patch]
    #[arg(long, value_name = "VERSION,…", value_delimiter = ',')]
    through: Vec<Version>,
    #[command(flatten)]
    pub artifacts: ArtifactArgs,
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub kubeadm: KubeadmArgs,
    #[command(flatten)]
    pub releases: ReleasesArgs,
}

#[derive(Args)]
pub struct NamespaceArgs {
    /// The namespace of the operator, and of its Plans
    #[arg(short, long, value_name = "NAME", default_value = "system-upgrade", value_parser = namespace)]
    #[arg(env = "SYSTEM_UPGRADE_CONTROLLER_NAMESPACE", hide_env_values = true)]
    pub namespace: String,
}

#[derive(Args)]
pub struct InstallArgs {
    /// The operator's image, from `refit image`; every node must be able to pull it
    #[arg(long, value_name = "NAME", required_unless_present = "crds_only")]
    pub image: Option<String>,
    /// A Secret in the namespace to pull it with; may be repeated
    #[arg(long, value_name = "NAME")]
    pub image_pull_secret: Vec<String>,
    #[command(flatten)]
    pub place: NamespaceArgs,
    /// One leads, and the others stand by
    #[arg(long, value_name = "N", default_value = "1")]
    pub replicas: u16,
    /// Let the operator apply releases, which makes it cluster-admin
    #[arg(long, conflicts_with = "crds_only")]
    pub apply_releases: bool,
    /// Accept only releases that this public key has signed; may be repeated, and replaces the keys before
    #[arg(long, value_name = "FILE", conflicts_with = "crds_only")]
    pub release_key: Vec<PathBuf>,
    /// Serve refit's resources in OpenShift's API groups, so that `oc adm upgrade` works
    #[arg(long)]
    pub openshift_api: bool,
    /// Only the definitions of the resources
    #[arg(long)]
    pub crds_only: bool,
    /// Ask the cluster nothing; with -o yaml or -o json, print the objects
    #[arg(long)]
    pub dry_run: bool,
    /// Flags for `refit operator`, such as --artifacts URL
    #[arg(last = true, value_name = "OPERATOR FLAG", conflicts_with = "crds_only")]
    pub operator_flags: Vec<String>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("to").args(["file", "push"]).required(true).multiple(true))]
pub struct ImageArgs {
    /// Such as registry.example.com/refit:0.1.0
    pub name: String,
    /// Write it to this archive, for `ctr images import` or `docker load`
    #[arg(long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// Pack this static Linux build of refit [default: this very program]
    #[arg(long, value_name = "ARCH=FILE", value_parser = super::access::node_binary)]
    pub program: Option<(Arch, PathBuf)>,
    /// Push it to its registry, with the login that docker or podman has stored
    #[arg(long)]
    pub push: bool,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    (is_plain && (1..=63).contains(&text.len())).then(|| text.to_owned()).ok_or("expected a namespace's name")
}
