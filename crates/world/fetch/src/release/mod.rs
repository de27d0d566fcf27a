//! Releases, as folders and as images, and their signatures.
//!
//! ```text
//! <folder>/release-manifests/    the files, as in the image
//! <folder>/signatures.json       a line for each signature
//! <repository>:sha256-<hex>.sig  an image's signatures, where cosign has them
//! ```
//!
//! A folder's digest is that of the image which [`Bundle::push`] makes of it, so one signature serves both.

mod folder;
mod keys;
mod layers;
mod signatures;

use std::path::{Path, PathBuf};

pub use folder::read_files;
pub use keys::{PublicKey, SigningKey};
use refit_model::node::Arch;
use refit_release::{FOLDER, Files, Payload};
use serde_json::json;
use signatures::Signature;

use crate::{
    Access, Image,
    oci::{Repository, checked_digest},
};

/// The name of releases that are in no registry. `.invalid` never resolves.
pub const LOCAL_REPOSITORY: &str = "folder.invalid/release";
const MAX_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 10_000;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}

/// A release's files, known to be those of its digest.
pub struct Bundle {
    pub files: Files,
    pub digest: String,
    place: Place,
}

enum Place {
    Folder(PathBuf),
    Registry(Box<Repository>),
}

impl Bundle {
    /// Blocks.
    pub fn of_folder(root: &Path) -> Result<Self, Error> {
        let files = read_files(&root.join(FOLDER))?;
        Ok(Self { digest: image_of(&files)?.digest(), files, place: Place::Folder(root.to_owned()) })
    }

    /// Blocks. `root` must be empty or absent.
    pub fn create(root: &Path, files: &Files) -> Result<Self, Error> {
        folder::write(root, files)?;
        Self::of_folder(root)
    }

    /// Blocks. The one in a folder of releases that `image` names by its digest.
    pub fn on_shelf(shelf: &Path, image: &str) -> Result<Option<Self>, Error> {
        let digest = image.split_once('@').map(|(_, digest)| digest);
        let mut bundles = folder::releases_in(shelf)?.into_iter().filter_map(|root| Self::of_folder(&root).ok());
        Ok(bundles.find(|bundle| Some(&*bundle.digest) == digest))
    }

    pub async fn pull(image: &str, access: &Access) -> Result<Self, Error> {
        let repository = Repository::of(image, access)?;
        if repository.path() == LOCAL_REPOSITORY {
            return Err(Error("no folder in the operator's --releases has that digest".to_owned()));
        }
        let absent = || "the registry has no such image".to_owned();
        let (mut manifest, digest) = repository.manifest(&repository.name).await?.ok_or_else(absent)?;
        // The manifests are the same for every architecture.
        if let Some(first) = manifest["manifests"].get(0) {
            let name = repository.name.clone_with_digest(checked_digest(first)?.to_owned());
            manifest = repository.manifest(&name).await?.ok_or_else(absent)?.0;
        }
        let files = layers::unpack(&repository, &manifest).await?;
        Ok(Self { files, digest, place: Place::Registry(Box::new(repository)) })
    }

    /// Returns the name by digest.
    pub async fn push(files: &Files, image: &str, access: &Access) -> Result<String, Error> {
        let built = image_of(files)?;
        let pinned = pinned(image, &built.digest());
        Ok(built.push(image, access).await.map(|()| pinned)?)
    }

    /// Adds to the signatures that it has.
    pub async fn sign(&self, key: &SigningKey) -> Result<(), Error> {
        if self.is_signed_by(&[key.public()]).await? {
            return Ok(());
        }
        match &self.place {
            Place::Folder(root) => Signature::make(key, LOCAL_REPOSITORY, &self.digest)?.add_to_folder(root),
            Place::Registry(repository) => {
                Signature::make(key, &repository.path(), &self.digest)?.add_to_registry(repository, &self.digest).await
            }
        }
    }

    /// By any one of them, so that a key can be replaced.
    pub async fn is_signed_by(&self, keys: &[PublicKey]) -> Result<bool, Error> {
        let signatures = match &self.place {
            Place::Folder(root) => Signature::all_in_folder(root)?,
            Place::Registry(repository) => Signature::all_in_registry(repository, &self.digest).await?,
        };
        Ok(signatures.iter().any(|signature| keys.iter().any(|key| signature.proves(&self.digest, key))))
    }
}

/// `image` with that digest in the place of its tag.
pub fn pinned(image: &str, digest: &str) -> String {
    let name = image.split('@').next().unwrap_or(image);
    let untagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name);
    format!("{untagged}@{digest}")
}

/// Blocks. Each folder in `dir` must be a release.
pub fn shelf(dir: &Path, repository: &str) -> Result<Vec<refit_graph::Source>, Error> {
    let source = |root: PathBuf| {
        let bundle = Bundle::of_folder(&root)?;
        let read = Payload::read(&bundle.files).map_err(|error| format!("{}: {error}", root.display()))?.metadata;
        Ok(refit_graph::Source {
            version: read.version,
            payload: format!("{repository}@{}", bundle.digest),
            architecture: None,
            previous: read.previous,
            next: read.next,
            metadata: read.metadata,
        })
    };
    folder::releases_in(dir)?.into_iter().map(source).collect()
}

/// Not compressed, since a compressor's output may change with its version, and the digest must never.
fn image_of(files: &Files) -> Result<Image, Error> {
    let placed = files.iter().map(|(name, bytes)| (Path::new("/").join(FOLDER).join(name), 0o644, bytes.clone()));
    Image::uncompressed(&Arch::new("unknown"), &Vec::from_iter(placed), json!({}))
        .map_err(|error| Error(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_digest_is_the_same_in_every_release_of_refit() {
        let files = Files::from([("release-metadata".to_owned(), b"{}".to_vec()), ("long-".repeat(30), Vec::new())]);
        assert_eq!(
            image_of(&files).unwrap().digest(),
            "sha256:cebd368ab09a0978d99eb481a049fe0c6c9d4d122e085325155e8d1bdb99c2f5"
        );
    }
}
