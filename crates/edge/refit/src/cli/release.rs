//! `refit release`, and the operator's flags for releases.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Subcommand};
use jiff::SignedDuration;
use refit_model::Version;

#[derive(Subcommand)]
pub enum ReleaseCommand {
    /// Make a release of a folder of manifests
    #[command(
        after_help = "Example:\n  refit release new 2.1.0 --manifests addons/ --kubernetes v1.34.3 --previous 2.0.4 \\\n    --dir releases/2.1.0 --push registry.example.com/release:2.1.0"
    )]
    New(Box<NewReleaseArgs>),
    /// Sign a release with a private key from cosign, whose password is taken from COSIGN_PASSWORD or asked for
    Sign(SignatureArgs),
    /// Check that a release is well-formed, and signed with a public key
    Verify(SignatureArgs),
}

#[derive(Args)]
pub struct NewReleaseArgs {
    /// Its version, such as 2.1.0
    #[arg(value_name = "VERSION")]
    pub name: semver::Version,
    /// Files named 0000_LEVEL_COMPONENT_….yaml; any other manifest goes to level 50
    #[arg(long, value_name = "DIR")]
    pub manifests: Option<PathBuf>,
    /// The Kubernetes that it brings, such as v1.34.3 or v1.34.3+k3s1
    #[arg(long, value_name = "VERSION", required_unless_present = "manifests")]
    pub kubernetes: Option<Version>,
    /// The releases from which a graph offers it; may be repeated
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    pub previous: Vec<semver::Version>,
    /// Its release notes
    #[arg(long)]
    pub url: Option<String>,
    /// Write it to this new folder
    #[arg(long, value_name = "DIR", required_unless_present = "push")]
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
