//! `refit etcd`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use refit_model::version::VersionRequest;

use super::{ArtifactArgs, Reach, RestoreArgs, WaitArgs, restore::IdentityArgs};

#[derive(Subcommand)]
pub enum EtcdCommand {
    /// Ask every member how it is
    Status(Reach),
    /// Take a verified snapshot, of etcd or of k3s's SQLite, with the keys that a restore needs
    Backup(Reach),
    /// Check a backup's digests and structure
    Verify {
        /// A backup's folder or s3:// address, or a snapshot file such as etcdctl saves
        path: PathBuf,
        #[command(flatten)]
        identities: IdentityArgs,
    },
    /// Take the cluster back to a backup, over SSH; run it again to continue
    Restore(RestoreArgs),
    /// Give back free room, a member at a time, and clear a NOSPACE alarm
    Defrag(DefragArgs),
    /// Upgrade etcd on the hosts of the inventory's group `etcd`; run it again to continue
    Upgrade(EtcdUpgradeArgs),
}

#[derive(Args)]
pub struct DefragArgs {
    /// Show the members and their sizes; change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// How long one member may take
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = super::policy::duration)]
    pub timeout: jiff::SignedDuration,
    #[command(flatten)]
    pub reach: Reach,
}

#[derive(Args)]
pub struct EtcdUpgradeArgs {
    /// Such as v3.5.32, or 3.5 for that minor's newest patch
    #[arg(long, value_name = "VERSION")]
    pub to: VersionRequest,
    #[command(flatten)]
    pub artifacts: ArtifactArgs,
    /// Check and show the plan; change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask, not even before a point of no return
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub waits: WaitArgs,
    #[command(flatten)]
    pub reach: Reach,
}
