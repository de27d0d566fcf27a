//! Why artifacts could not be had. Each message is whole, and shows URLs without their credentials.

use std::{io, path::Path};

use refit_model::{Digest, Flavor, Version, node::Arch, version::VersionRequest};

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{place} has no {wanted}; {}", offer(*flavor, available))]
    NoVersion { place: String, flavor: Flavor, wanted: VersionRequest, available: Vec<Version> },
    #[error(
        "there is no release {version}, since {place} does not exist; \
         check the patch and the build after the +, or ask for v{}.{} to get that minor's newest",
        version.major, version.minor
    )]
    NoRelease { place: String, version: Version },
    #[error("a channel is a name, such as stable or v1.34, or an http(s) URL, and {0}")]
    InvalidChannel(String),
    #[error(
        "the channels of Kubernetes are stable, latest and stable-1.NN, on a server; name one, or ask for a version"
    )]
    NoKubernetesChannel,
    #[error("a folder of artifacts has no channels; ask for a version, or give the URL of a channel")]
    NoChannelInFolder,
    #[error("there is no channel at {place}, or it has no release yet; check its name, or ask for a full version")]
    NoChannel { place: String },
    #[error(
        "{place} redirects to something other than a release; \
         check the URL, its scheme and its credentials, or ask for a full version"
    )]
    NotAChannel { place: String },
    #[error(
        "{place} offers {offered}, which is no release of {wanted}; use another channel, or ask for a full version"
    )]
    WrongChannel { place: String, offered: Version, wanted: String },
    #[error("{place} does not name the newest patch of {wanted}; ask for a full version, such as {wanted}.0")]
    NoNewestPatch { place: String, wanted: VersionRequest },
    #[error("{place} has no programs for {arch}, which a node needs; add them under bin/linux/{arch}")]
    NoArchitecture { place: String, arch: Arch },
    #[error("{place} is missing; add it, or take the artifacts from elsewhere with --artifacts")]
    NoFile { place: String },
    #[error("{place} is missing, and the cluster needs {arch}; add it from the release, or choose one that has {arch}")]
    NoSums { place: String, arch: Arch },
    #[error("{place} does not list {name}, and nothing is installed unchecked; use the release's own files, unchanged")]
    Unlisted { place: String, name: String },
    #[error("{flavor} has no program {name}, only {}; ask for a version of the cluster's own kind", flavor.program())]
    NoSuchProgram { flavor: Flavor, name: String },
    #[error(
        "a host has the image archive {set}, and the release at {place} has no such set; \
         see its release notes for where those images went, and take that archive out of the hosts' agent/images"
    )]
    NoImageSet { place: String, set: String },
    #[error("taking {name} out of {place}: {cause}; check the cache's disk, or put the bare program beside it")]
    Unpack { name: String, place: String, cause: io::Error },
    #[error("{place}.sha256 is missing; put the publisher's checksum there, since no program is installed unchecked")]
    NoChecksum { place: String },
    #[error("{place} {problem}; it should hold a SHA-256 digest, or the output of sha256sum")]
    BadChecksum { place: String, problem: String },
    #[error(
        "{place} has the wrong checksum: it is {found}, and should be {expected}; \
         get the file and its checksum again from their publisher"
    )]
    WrongChecksum { place: String, expected: Digest, found: Digest },
    #[error("downloading {place}: {cause}; {advice}")]
    Download { place: String, cause: String, advice: &'static str },
    /// Object stores answer so for a missing file too.
    #[error(
        "downloading {place}: the server answers 403 Forbidden; check the URL's credentials, and that the file exists"
    )]
    Forbidden { place: String },
    #[error(
        "asking for {place}: {cause}; check the network and proxy, or give a full version and --artifacts a folder"
    )]
    Unreachable { place: String, cause: String },
    #[error("{operation} {place}: {cause}")]
    Io { operation: &'static str, place: String, cause: io::Error },
}

impl FetchError {
    /// Whether the network, a proxy or the server kept failing, so that nothing was learned about the release.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }

    /// For a request that is not for an artifact.
    pub(crate) fn without_advice(self) -> String {
        match self {
            Self::Unreachable { place, cause } | Self::Download { place, cause, .. } => {
                format!("asking for {place}: {cause}")
            }
            other => other.to_string(),
        }
    }
}

/// For `map_err`.
pub(crate) fn doing(operation: &'static str, path: &Path) -> impl Fn(io::Error) -> FetchError {
    move |cause| FetchError::Io { operation, place: path.display().to_string(), cause }
}

fn offer(flavor: Flavor, available: &[Version]) -> String {
    if available.is_empty() {
        let layout = if flavor == Flavor::Kubernetes { "bin/linux/<arch>/<name>" } else { "<name of the asset>" };
        return format!("check the version, and that files lie there as <version>/{layout}");
    }
    let available: Vec<String> = available.iter().map(Version::to_string).collect();
    format!("it has {}: choose from those, or add the version", available.join(", "))
}
