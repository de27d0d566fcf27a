//! Proof that no other refit with this state folder works on this cluster.

use std::{
    fs::TryLockError,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use refit_model::backup::ClusterIdentity;

use crate::{
    StoreError,
    disk::{self, LockFile},
    error::doing,
    layout,
};

const ID_DIGITS: usize = 16;

/// Held until it is dropped or the process ends, however it ends.
#[derive(Debug)]
pub struct RunLock {
    id: String,
    _held: LockFile,
}

impl RunLock {
    /// `None` if another refit holds it.
    pub fn acquire(state_dir: &Path, cluster: &ClusterIdentity) -> Result<Option<Self>, StoreError> {
        let folder = layout::state_folder(state_dir, cluster);
        disk::create_folder(&folder)?;
        let path = folder.join("run.lock");
        let lock = LockFile::open(&path)?;
        match lock.0.try_lock() {
            Ok(()) => Ok(Some(Self { id: state_id(state_dir)?, _held: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(doing("locking", &path)(error)),
        }
    }

    /// Sixteen random hex digits, the same for every run with this state folder. So a Lease held under this id is held
    /// by a run that has ended, unless the folder has been copied to another machine.
    pub fn id(&self) -> &str {
        &self.id
    }
}

fn state_id(state_dir: &Path) -> Result<String, StoreError> {
    let path = state_dir.join("id");
    let lock = LockFile::open(&path)?;
    let read_or_create = || {
        let mut file = &lock.0;
        // A run on another cluster may be here too.
        file.lock()?;
        let mut stored = Vec::new();
        file.read_to_end(&mut stored)?;
        let stored = stored.trim_ascii();
        if stored.len() == ID_DIGITS && stored.iter().all(u8::is_ascii_hexdigit) {
            return Ok(String::from_utf8_lossy(stored).into_owned());
        }
        let id = format!("{:0ID_DIGITS$x}", getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?);
        file.set_len(0)?;
        file.write_all_at(format!("{id}\n").as_bytes(), 0)?;
        file.sync_all()?;
        Ok(id)
    };
    read_or_create().map_err(doing("keeping the state folder's id in", &path))
}
