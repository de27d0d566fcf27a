//! A finished backup on its way between this store and another place. Everything here blocks.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use refit_model::{Digest, backup::ClusterIdentity};

use crate::{
    Location, Manifest, StoreError, disk,
    error::doing,
    layout::{self, HOSTS, MANIFEST},
    partial::Partial,
};

/// A backup's files on this machine.
pub struct Export {
    pub folder: PathBuf,
    /// Each with its digest and size. The manifest is the last.
    pub files: Vec<(String, Digest, u64)>,
    _download: Option<Partial>,
}

/// A hidden folder that becomes a backup. Dropped before that, it removes itself.
pub struct Import {
    pub(crate) partial: Partial,
    pub(crate) cluster: ClusterIdentity,
}

pub(crate) fn export(backup: &Location, manifest: &Manifest, scratch: PathBuf) -> Result<Export, StoreError> {
    let (folder, _download) = match backup {
        Location::Disk(folder) => (folder.clone(), None),
        Location::Bucket(..) => {
            let partial = Partial::create(scratch)?;
            for name in manifest.files.keys().map(String::as_str).chain([MANIFEST]) {
                let mut file = create_in(partial.path(), name)?;
                io::copy(&mut backup.join(name).read()?, &mut file).map_err(doing("copying", &backup.shown()))?;
            }
            (partial.path().to_owned(), Some(partial))
        }
    };
    let text = fs::read(folder.join(MANIFEST)).map_err(doing("reading", &folder))?;
    let files = manifest.files.iter().map(|(name, file)| (name.clone(), file.sha256, file.bytes));
    let files = files.chain([(MANIFEST.to_owned(), Digest::of(&text), text.len() as u64)]).collect();
    Ok(Export { folder, files, _download })
}

impl Import {
    pub const MANIFEST: &str = MANIFEST;

    pub fn create(&self, name: &str) -> Result<File, StoreError> {
        create_in(self.partial.path(), name)
    }

    /// Those that the manifest names, once that is here.
    pub fn other_files(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.manifest()?.files.into_keys().collect())
    }

    /// A restore verifies it, as it does any other.
    pub fn finish(self) -> Result<(), StoreError> {
        let manifest = self.manifest()?;
        let is_own =
            manifest.cluster.fingerprint == self.cluster.fingerprint && layout::is_plain(&manifest.backup.name);
        is_own.then_some(()).ok_or_else(|| damaged(self.partial.path(), "is not this cluster's"))?;
        self.partial.rename_to(&manifest.backup.name)
    }

    fn manifest(&self) -> Result<Manifest, StoreError> {
        disk::read_json(&self.partial.path().join(MANIFEST))?
            .ok_or_else(|| damaged(self.partial.path(), "has no manifest"))
    }
}

fn create_in(folder: &Path, name: &str) -> Result<File, StoreError> {
    if !layout::is_plain(name.strip_prefix(HOSTS).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name)) {
        return Err(damaged(folder, "names a file outside itself"));
    }
    disk::create_folder(&folder.join(HOSTS))?;
    disk::create_file(&folder.join(name))
}

fn damaged(path: &Path, problem: &str) -> StoreError {
    StoreError::Damaged { path: path.to_owned(), problem: problem.to_owned() }
}
