//! A backup on its way to a bucket, which cannot rename. Its manifest comes last, and makes it one. All of it blocks.

use std::fs::File;

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use refit_model::{backup::Backup, text::stamped};

use crate::{
    Location, StoreError,
    bucket::Bucket,
    disk,
    error::doing,
    layout::{self, MANIFEST, PARTIAL},
    partial::{MAX_BACKUPS_A_SECOND, Sealed},
};

/// Far beyond any deadline for a backup.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(48);

impl Sealed {
    /// Reads each file back before the manifest is written.
    pub fn upload(mut self, bucket: &Bucket, folder: &Location, key: &str) -> Result<Backup, StoreError> {
        remove_abandoned(bucket, folder, key, self.manifest.backup.info.taken_at)?;
        self.manifest.backup.name = self.claim_name(bucket, folder, key)?;
        let name = &self.manifest.backup.name;
        let send = || {
            for (file, stored) in &self.manifest.files {
                let path = self.partial.path().join(file);
                bucket.upload(&format!("{key}/{name}/{file}"), File::open(&path).map_err(doing("reading", &path))?)?;
                stored.check_content(&folder.join(name).join(file))?;
            }
            let manifest = disk::json_text(&self.manifest).map_err(doing("writing", &folder.shown()))?;
            bucket.put(&format!("{key}/{name}/{MANIFEST}"), manifest.into(), None)
        };
        // The first error is the one to tell, and what stays is removed as abandoned.
        send().inspect_err(|_| drop(folder.discard(name)))?;
        // Where nothing may be deleted, the backup is good all the same.
        let _ = bucket.delete(&claim(key, name));
        Ok(self.manifest.backup)
    }

    fn claim_name(&self, bucket: &Bucket, folder: &Location, key: &str) -> Result<String, StoreError> {
        let taken = folder.names()?;
        for name in (1..=MAX_BACKUPS_A_SECOND).map(|number| layout::backup_name(&self.manifest.backup.info, number)) {
            if !taken.contains(&name) && bucket.put(&claim(key, &name), Bytes::new(), Some(Bucket::absent()))? {
                return Ok(name);
            }
        }
        Err(doing("finding a free name in", &folder.shown())(std::io::ErrorKind::AlreadyExists.into()))
    }
}

/// An empty object that says that the backup of this name is being written, or removed.
pub fn claim(key: &str, name: &str) -> String {
    format!("{key}/{PARTIAL}{name}")
}

/// A leftover that will not go is no reason to go without a backup.
fn remove_abandoned(bucket: &Bucket, folder: &Location, key: &str, now: Timestamp) -> Result<(), StoreError> {
    let old = stamped("", now.saturating_sub(ABANDONED_AFTER).unwrap_or(Timestamp::MIN));
    let names = folder.names()?;
    for name in names.iter().filter_map(|name| name.strip_prefix(PARTIAL)).filter(|name| **name < *old) {
        let is_whole = || folder.join(name).join(MANIFEST).size().map(|size| size.is_some());
        if layout::is_plain(name) {
            let _ = if is_whole()? { bucket.delete(&claim(key, name)) } else { folder.discard(name) };
        }
    }
    Ok(())
}
