//! `backup.json`, which says whose backup this is and what belongs to it.

use std::{collections::BTreeMap, io::Read};

use refit_model::{
    Digest, Format,
    backup::{Backup, ClusterIdentity},
};
use serde::{Deserialize, Serialize};

use crate::{
    Location, StoreError,
    error::doing,
    layout::{self, ENCRYPTED, MANIFEST},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: Format<1>,
    pub cluster: ClusterIdentity,
    pub backup: Backup,
    /// With any, each file is encrypted to them, and its name ends in `.age`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    /// As they are stored, by path within the backup's folder.
    pub files: BTreeMap<String, StoredFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredFile {
    pub bytes: u64,
    pub sha256: Digest,
}

impl Manifest {
    /// Also checks that each file is there at its size, which is quick.
    pub(crate) fn read(folder: &Location) -> Result<Self, StoreError> {
        let file = folder.join(MANIFEST);
        let manifest: Self = file.read_json()?.ok_or_else(|| StoreError::NotABackup(folder.shown()))?;
        let damaged = |problem| Err(StoreError::Damaged { path: file.shown(), problem });
        if let Some(name) = manifest.snapshot_file().filter(|name| !manifest.files.contains_key(name)) {
            return damaged(format!("does not list {name}"));
        }
        for (name, listed) in &manifest.files {
            if !name.split('/').all(layout::is_plain) {
                return damaged(format!("lists {name:?}, which no backup holds"));
            }
            listed.check_size(&folder.join(name))?;
        }
        Ok(manifest)
    }

    /// The backup `name`, if it is complete, is this cluster's, and is neither a link nor a renamed copy.
    pub(crate) fn find(cluster_folder: &Location, cluster: &ClusterIdentity, name: &str) -> Option<Self> {
        let folder = cluster_folder.join(name);
        if !layout::is_plain(name) || matches!(&folder, Location::Disk(path) if path.is_symlink()) {
            return None;
        }
        let manifest = Self::read(&folder).ok()?;
        (manifest.cluster.fingerprint == cluster.fingerprint && manifest.backup.name == name).then_some(manifest)
    }

    pub(crate) fn snapshot_file(&self) -> Option<String> {
        let ending = if self.recipients.is_empty() { "" } else { ENCRYPTED };
        layout::snapshot_file(self.backup.info.datastore).map(|name| format!("{name}{ending}"))
    }
}

impl StoredFile {
    fn check_size(&self, file: &Location) -> Result<(), StoreError> {
        let problem = match file.size()? {
            None => "is missing, or is not a regular file".to_owned(),
            Some(found) if found == self.bytes => return Ok(()),
            Some(found) => {
                let change = if found < self.bytes { "is truncated" } else { "has grown" };
                format!("{change}: it has {found} bytes where {MANIFEST} lists {}", self.bytes)
            }
        };
        Err(StoreError::Damaged { path: file.shown(), problem })
    }

    /// Reads all of it.
    pub(crate) fn check_content(&self, file: &Location) -> Result<(), StoreError> {
        let found = Digest::of_reader(file.read()?.take(self.bytes.saturating_add(1)));
        if found.map_err(doing("reading", &file.shown()))? != self.sha256 {
            let problem = "is corrupt: it does not match the SHA-256 digest that it was written with".to_owned();
            return Err(StoreError::Damaged { path: file.shown(), problem });
        }
        Ok(())
    }
}
