//! Why artifacts could not be had. Each message is whole, and shows URLs without their credentials.

use std::{io, path::Path};

use refit_model::{Digest, Version, node::Arch, version::VersionRequest};

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{place} has no {wanted}; {}", offer(available))]
    NoVersion { place: String, wanted: VersionRequest, available: Vec<Version> },
    #[error("{place} does not name the newest patch of {wanted}; ask for a full version, such as {wanted}.0")]
    NoNewestPatch { place: String, wanted: VersionRequest },
    #[error("{place} has no programs for {arch}, which a node needs; add them under bin/linux/{arch}")]
    NoArchitecture { place: String, arch: Arch },
    #[error("{place} is missing; add it, or take the artifacts from elsewhere with --artifacts")]
    NoFile { place: String },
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
    #[error("{operation} {place}: {cause}")]
    Io { operation: &'static str, place: String, cause: io::Error },
}

/// For `map_err`.
pub(crate) fn doing(operation: &'static str, path: &Path) -> impl Fn(io::Error) -> FetchError {
    move |cause| FetchError::Io { operation, place: path.display().to_string(), cause }
}

fn offer(available: &[Version]) -> String {
    if available.is_empty() {
        return "check the version, and that files lie there as <version>/bin/linux/<arch>/<name>".to_owned();
    }
    let available: Vec<String> = available.iter().map(Version::to_string).collect();
    format!("it has {}: choose from those, or add the version", available.join(", "))
}
