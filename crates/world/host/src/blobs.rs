//! Staged artifacts, each named by its digest.

use std::{io, path::PathBuf};

use refit_model::Digest;

use crate::{Attributes, Disk, Error, Host, System, durable, error::During};

impl<D: Disk, S: System> Host<D, S> {
    /// Stores all that `content` yields, provided that it has this digest.
    pub fn receive(&self, digest: Digest, mut content: impl io::Read) -> Result<(), Error> {
        self.prepare_state_dir()?;
        let (disk, path) = (&self.disk, self.blob(digest));
        durable::create_folder(disk, durable::folder_of(&path))?;
        let (draft, _lock) = self.free_inbox()?;
        durable::publish(disk, &draft, &path, || {
            disk.create(&draft, &mut content).during("receive", &path)?;
            durable::verify(disk, &draft, digest)?;
            // Staging may ask a program that is not installed yet which images it needs.
            let runnable = Attributes { mode: 0o700, ..disk.attributes(&draft).during("inspect", &draft)? };
            disk.set_attributes(&draft, &runnable).during("set the mode of", &draft)
        })
    }

    pub(crate) fn blob(&self, digest: Digest) -> PathBuf {
        self.blob_folder().join(digest.to_string())
    }

    pub(crate) fn blob_folder(&self) -> PathBuf {
        self.state_dir.join("blobs")
    }

    pub(crate) fn missing_blobs(&self, mut blobs: Vec<Digest>) -> Vec<Digest> {
        blobs.retain(|&digest| durable::verify(&self.disk, &self.blob(digest), digest).is_err());
        blobs
    }

    /// Removes what transfers that were cut off have left.
    pub(crate) fn empty_inboxes(&self) -> Result<(), Error> {
        for (draft, lock) in (0..).map(|number| self.inbox(number)) {
            if !durable::exists(&self.disk, &lock)? {
                break;
            }
            if let Some(_unused) = self.disk.try_lock(&lock).during("lock", &lock)? {
                self.disk.remove(&draft).during("remove", &draft)?;
            }
        }
        Ok(())
    }

    /// A transfer whose sender has vanished can hang for hours, so the next one must neither share its file nor wait.
    fn free_inbox(&self) -> Result<(PathBuf, D::Lock), Error> {
        let mut number = 0;
        loop {
            let (draft, lock) = self.inbox(number);
            match self.disk.try_lock(&lock).during("lock", &lock)? {
                Some(held) => return Ok((draft, held)),
                None => number += 1,
            }
        }
    }

    fn inbox(&self, number: u32) -> (PathBuf, PathBuf) {
        (self.state_dir.join(format!("blobs/.inbox-{number}")), self.state_dir.join(format!("inbox-{number}.lock")))
    }
}
