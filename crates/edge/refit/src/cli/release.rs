//! `refit release`, and the operator's flags for releases.

use std::{path::PathBuf, time::Duration};

use clap::{ArgGroup, Args, Subcommand};
use jiff::SignedDuration;
use refit_graph::parse_version;
use refit_model::Version;

#[derive(Subcommand)]
pub enum ReleaseCommand {
    /// Make a release of a folder of manifests
    New(Box<NewReleaseArgs>),
    /// Sign a release with a private key from cosign, whose password is taken from COSIGN_PASSWORD or asked for
    Sign(SignatureArgs),
    /// Check that a release is well-formed, and signed with a public key
    Verify(SignatureArgs),
}

#[derive(Args)]
#[command(group = ArgGroup::new("content").args(["manifests", "kubernetes"]).required(true).multiple(true))]
#[command(group = ArgGroup::new("to").args(["dir", "push"]).required(true).multiple(true))]
pub struct NewReleaseArgs {
    /// Its version, such as 2.1.0
    #[arg(value_name = "VERSION", value_parser = parse_version)]
    pub name: semver::Version,
    /// Files named 0000_LEVEL_COMPONENT_….yaml; any other manifest goes to level 50
    #[arg(long, value_name = "DIR")]
    pub manifests: Option<PathBuf>,
    /// The Kubernetes that it brings, such as v1.34.3 or v1.34.3+k3s1
    #[arg(long, value_name = "VERSION")]
    pub kubernetes: Option<Version>,
    /// The releases from which a graph offers it; may be repeated
    #[arg(long, value_name = "VERSION", value_delimiter = ',', value_parser = parse_version)]
    pub previous: Vec<semver::Version>,
    /// Its release notes
    #[arg(long)]
    pub url: Option<String>,
    /// Write it to this new folder
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Push it as this image, with the login that docker or podman has stored
    #[arg(long, value_name = "IMAGE")]
    pub push: Option<String>,
    #[command(flatten)]
    pub registries: RegistryArgs,
}

#[derive(Args)]
pub struct SignatureArgs {
    /// A folder, or else an image
    pub release: String,
    /// The private key to sign with, or the public one to verify with
    #[arg(long, value_name = "FILE")]
    pub key: PathBuf,
    #[command(flatten)]
    pub registries: RegistryArgs,
}

#[derive(Args)]
pub struct RegistryArgs {
    /// Reach this registry without TLS; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    pub plain_http: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Releases")]
pub struct ReleasesArgs {
    /// A folder of releases, which is looked in before any registry
    #[arg(long, value_name = "DIR")]
    pub releases: Option<PathBuf>,
    #[command(flatten)]
    pub registries: RegistryArgs,
    /// How often drift is repaired, and updates are looked for
    #[arg(long, value_name = "DURATION", default_value = "3m", value_parser = super::policy::duration)]
    resync: SignedDuration,
}

impl RegistryArgs {
    pub fn access(&self) -> refit_fetch::Access {
        refit_fetch::Access { plain_http: self.plain_http.clone(), logins: None }
    }
}

impl ReleasesArgs {
    pub fn resync(&self) -> Duration {
        self.resync.unsigned_abs()
    }
}
