//! `refit etcd restore` and `refit rollback`.

use std::path::PathBuf;

use clap::Args;
use refit_model::version::VersionRequest;
use refit_store::{Identities, StoreError};

use super::{ArtifactArgs, HookArgs, PolicyArgs, Reach, WaitArgs};

#[derive(Args)]
pub struct RestoreArgs {
    /// A backup's folder or s3:// address, or a snapshot file such as etcdctl saves
    pub backup: PathBuf,
    #[command(flatten)]
    pub options: RestoreOptions,
    /// Install this etcd while the members are stopped; the one way to an older minor
    #[arg(long, value_name = "VERSION")]
    pub with_etcd: Option<VersionRequest>,
    #[command(flatten)]
    pub artifacts: ArtifactArgs,
    #[command(flatten)]
    pub waits: WaitArgs,
    #[command(flatten)]
    pub reach: Reach,
}

#[derive(Args)]
pub struct RollbackArgs {
    #[command(flatten)]
    pub options: RestoreOptions,
    #[command(flatten)]
    pub hooks: HookArgs,
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    pub policy: PolicyArgs,
}

#[derive(Args)]
pub struct RestoreOptions {
    /// Show the plan and what would be lost; change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask; a restore still needs the cluster's name
    #[arg(short, long)]
    pub yes: bool,
    /// The cluster's name, in place of typing it
    #[arg(long, value_name = "NAME")]
    pub confirm_restore: Option<String>,
    /// Go on without a host that cannot be reached, and that you have made sure stays off; may be repeated
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    pub fenced: Vec<String>,
    #[command(flatten)]
    pub identities: IdentityArgs,
}

#[derive(Args)]
pub struct IdentityArgs {
    /// The age key of an encrypted backup; may be repeated
    #[arg(long, value_name = "FILE")]
    identity: Vec<PathBuf>,
}

impl IdentityArgs {
    pub fn read(&self) -> Result<Identities, StoreError> {
        Identities::read(&self.identity)
    }
}
