//! Where artifacts come from.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use refit_model::{Flavor, Version, node::Arch, version::VersionRequest};

use crate::{
    FetchError, Fetched,
    address::Address,
    assets::{self, Shelf},
    channel, etcd, folder,
    http::Http,
    server::Server,
};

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

/// What the hosts need of a release.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    pub programs: Vec<(String, Arch)>,
    /// For k3s and RKE2, the files in the hosts' folders of images. Those not named like upstream's are passed over.
    pub archives: Vec<String>,
    /// For k3s and RKE2, the hosts' architectures, each of which the release must have.
    pub archs: Vec<Arch>,
}

impl Source {
    /// The project's own releases.
    pub fn upstream(flavor: Flavor) -> Self {
        let root = match flavor {
            Flavor::Kubernetes => "https://dl.k8s.io/release",
            Flavor::K3s => "https://github.com/k3s-io/k3s/releases/download",
            Flavor::Rke2 => "https://github.com/rancher/rke2/releases/download",
        };
        root.parse().expect("a constant URL")
    }

    pub fn upstream_of_etcd() -> Self {
        "https://github.com/etcd-io/etcd/releases/download".parse().expect("a constant URL")
    }

    /// Only a folder can be listed.
    pub fn is_folder(&self) -> bool {
        matches!(self.0, Place::Folder(_))
    }

    pub fn is_mirror(&self) -> bool {
        !self.is_folder() && !self.is_upstream()
    }

    pub fn is_upstream(&self) -> bool {
        [Flavor::Kubernetes, Flavor::K3s, Flavor::Rke2].map(Self::upstream).contains(self)
    }

    /// A folder's newest patch is its highest version that is no pre-release. A server's is its `stable-1.34.txt`, or
    /// for k3s and RKE2 upstream's channel `v1.34`. Whether a server has a version is left to [`Source::fetch`].
    pub async fn resolve(&self, flavor: Flavor, request: &VersionRequest) -> Result<Version, FetchError> {
        use VersionRequest::{Channel, Exact, NewestPatch};
        match (&self.0, flavor, request) {
            (Place::Folder(root), _, Exact(_) | NewestPatch { .. }) => {
                Ok(folder::resolve(root, flavor, request.clone()).await?.0)
            }
            (Place::Server(_), _, Exact(version)) => Ok(version.clone()),
            (Place::Folder(_), Flavor::Kubernetes, Channel(_)) => Err(FetchError::NoKubernetesChannel),
            (Place::Server(root), Flavor::Kubernetes, Channel(name)) => Server::new(root)?.channel(name).await,
            (Place::Server(root), Flavor::Kubernetes, &NewestPatch { major, minor }) => {
                Server::new(root)?.newest_patch(major, minor).await
            }
            (Place::Folder(_), _, Channel(name)) if !name.contains("://") => Err(FetchError::NoChannelInFolder),
            (_, _, Channel(channel)) => channel::ask(flavor, channel).await,
            (_, _, NewestPatch { major, minor }) => channel::ask(flavor, &format!("v{major}.{minor}")).await,
        }
    }

    /// What is wanted, and the image archives that the source offers unasked, each hashed on this machine. Only what
    /// is downloaded or unpacked goes to `cache_dir`.
    pub async fn fetch(&self, version: &Version, wanted: &Wanted, cache_dir: &Path) -> Result<Fetched, FetchError> {
        let programs = wanted.programs.iter().cloned().collect();
        match (&self.0, version.flavor()) {
            (Place::Folder(root), Flavor::Kubernetes) => folder::fetch(root, version, programs).await,
            (Place::Server(root), Flavor::Kubernetes) => {
                // Upstream's images come from its registry.
                Server::new(root)?.fetch(version, &programs, !self.is_upstream(), cache_dir).await
            }
            (Place::Folder(root), flavor) => {
                let (_, path) = folder::resolve(root, flavor, VersionRequest::Exact(version.clone())).await?;
                assets::fetch(&Shelf::Folder(path), version, wanted, cache_dir).await
            }
            (Place::Server(root), _) => {
                let shelf = Shelf::Server(root.join([version.to_string().as_str()]), Http::new(root)?);
                assets::fetch(&shelf, version, wanted, cache_dir).await
            }
        }
    }

    pub async fn fetch_etcd(
        &self,
        version: &Version,
        programs: Vec<(String, Arch)>,
        cache_dir: &Path,
    ) -> Result<Fetched, FetchError> {
        let shelf = match &self.0 {
            Place::Folder(root) => Shelf::Folder(
                folder::resolve(root, Flavor::Kubernetes, VersionRequest::Exact(version.clone())).await?.1,
            ),
            Place::Server(root) => Shelf::Server(root.join([version.to_string().as_str()]), Http::new(root)?),
        };
        match etcd::fetch(&shelf, version, &programs, cache_dir).await? {
            Some(fetched) => Ok(fetched),
            None => self.fetch(version, &Wanted { programs, ..Wanted::default() }, cache_dir).await,
        }
    }
}

impl FromStr for Source {
    type Err = InvalidSource;

    fn from_str(text: &str) -> Result<Self, InvalidSource> {
        if text.is_empty() {
            return Err(InvalidSource("this is empty".to_owned()));
        }
        if !text.contains("://") {
            return Ok(Self(Place::Folder(text.into())));
        }
        Address::parse(text).map(Place::Server).map(Self).map_err(InvalidSource)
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
