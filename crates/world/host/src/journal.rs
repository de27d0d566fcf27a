//! Reading and changing the journal, which the runner and any number of requests share.

use std::{io, path::PathBuf};

use refit_model::journal::Journal;

use crate::{Disk, Error, Host, System, durable, error::During};

impl<D: Disk, S: System> Host<D, S> {
    /// The journal as it is now. A host that has had no order has an empty one.
    pub fn journal(&self) -> Result<Journal, Error> {
        let path = self.journal_path();
        match self.disk.read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Journal::default()),
            read => {
                serde_json::from_slice(&read.during("read", &path)?).map_err(|source| Error::Journal { path, source })
            }
        }
    }

    /// Reads, changes and writes under a lock. What `change` saw or made is durable when this returns, so it is safe
    /// to act on.
    pub(crate) fn with_journal<T>(&self, change: impl FnOnce(&mut Journal) -> Result<T, Error>) -> Result<T, Error> {
        let (path, lock) = (self.journal_path(), self.state_dir.join("journal.lock"));
        let _lock = self.disk.lock(&lock).during("lock", &lock)?;
        let before = self.journal()?;
        let mut journal = before.clone();
        let result = change(&mut journal)?;
        if journal == before {
            durable::sync_name(&self.disk, &path)?;
        } else {
            let text = serde_json::to_vec(&journal).map_err(|source| Error::Journal { path: path.clone(), source })?;
            durable::write(&self.disk, &path, &text)?;
        }
        Ok(result)
    }

    fn journal_path(&self) -> PathBuf {
        self.state_dir.join("journal.json")
    }
}
