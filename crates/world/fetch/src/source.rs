//! Where artifacts come from.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use refit_model::{Version, node::Arch, version::VersionRequest};
use reqwest::Url;

use crate::{FetchError, Fetched, folder, http::Address, server::Server};

const UPSTREAM: &str = "https://dl.k8s.io/release";

/// A folder, or an http or https URL. Neither `Display` nor `Debug` shows a URL's credentials or query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source(Place);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Folder(PathBuf),
    Server(Address),
}

/// Never quotes the text, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("artifacts come from a folder or an http(s) URL, and {0}")]
pub struct InvalidSource(String);

impl Source {
    /// Kubernetes' own releases.
    pub fn upstream() -> Self {
        UPSTREAM.parse().expect("a constant URL")
    }

    /// The newest patch is a server's `stable-1.34.txt`, or a folder's highest version that is no pre-release.
    /// Whether a server has an exact version is left to [`Source::fetch`].
    pub async fn resolve(&self, request: &VersionRequest) -> Result<Version, FetchError> {
        match (&self.0, request) {
            (Place::Folder(root), _) => folder::resolve(root, request).await,
            (Place::Server(_), VersionRequest::Exact(version)) => Ok(version.clone()),
            (Place::Server(root), &VersionRequest::NewestPatch { major, minor }) => {
                Server::new(root)?.newest_patch(major, minor).await
            }
        }
    }

    /// The named programs and all of the version's image archives, each hashed on this machine. Only downloads use
    /// `cache_dir`.
    pub async fn fetch(
        &self,
        version: &Version,
        programs: &[(String, Arch)],
        cache_dir: &Path,
    ) -> Result<Fetched, FetchError> {
        let programs = programs.iter().cloned().collect();
        match &self.0 {
            Place::Folder(root) => folder::fetch(root, version, programs).await,
            Place::Server(root) => {
                // Upstream's images come from its registry.
                let with_images = *self != Self::upstream();
                Server::new(root)?.fetch(version, &programs, with_images, cache_dir).await
            }
        }
    }
}

impl FromStr for Source {
    type Err = InvalidSource;

    fn from_str(text: &str) -> Result<Self, InvalidSource> {
        let invalid = |reason: &str| InvalidSource(reason.to_owned());
        if text.is_empty() {
            return Err(invalid("this is empty"));
        }
        if !text.contains("://") {
            return Ok(Self(Place::Folder(text.into())));
        }
        let url = Url::parse(text).map_err(|error| invalid(&format!("this URL is malformed: {error}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid("this is another kind of URL"));
        }
        // A password with a bare `/`, `?` or `#` ends the host early, and would be printed as host and path.
        if [Some(url.path()), url.query(), url.fragment()].into_iter().flatten().any(|part| part.contains('@')) {
            return Err(invalid("this URL has an @ after its host; percent-encode it, or the password before it"));
        }
        Ok(Self(Place::Server(Address(url))))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Folder(root) => root.display().fmt(f),
            Place::Server(root) => root.fmt(f),
        }
    }
}
