//! Proving that a backup or a plain snapshot is whole, wherever it lies. Everything here blocks.

use std::{
    fs::File,
    io::{self, BufReader, ErrorKind, Read},
    path::{Path, PathBuf},
};

use refit_model::{Digest, Format, backup::DatastoreKind, etcd::SnapshotSummary, holdings::Holdings, text::printable};
use serde::Serialize;

use crate::{
    Identities, Location, Manifest, StoreError, disk, encryption,
    error::doing,
    layout::{self, MANIFEST},
    partial::Partial,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    pub format: Format<1>,
    /// `None` for the backup of an external datastore.
    pub snapshot: Option<SnapshotSummary>,
    /// `None` for a plain snapshot file.
    pub manifest: Option<Manifest>,
    /// It is encrypted and no key was given, so its files were only seen to be unchanged.
    pub digests_only: bool,
}

/// A verified backup, with its snapshot in the clear on this machine for as long as this lives.
pub struct Opened {
    pub verified: Verified,
    pub datastore: DatastoreKind,
    /// `None` if there is none, or no key for it.
    pub snapshot: Option<(PathBuf, Digest)>,
    _scratch: Option<Partial>,
}

/// Takes a backup's folder or a snapshot file, and reads every byte.
pub fn open(place: &Location, identities: &Identities, state_dir: &Path) -> Result<Opened, StoreError> {
    let is_file = match place {
        Location::Disk(path) => !path.metadata().map_err(doing("reading", path))?.is_dir(),
        Location::Bucket(..) => place.join(MANIFEST).size()?.is_none() && place.size()?.is_some(),
    };
    if is_file {
        let is_encrypted = place.size()?.is_some() && encryption::is_encrypted(place.read()?);
        return open_snapshot(place, is_encrypted.then_some(identities), state_dir);
    }
    let manifest = Manifest::read(place)?;
    let keys = (!manifest.recipients.is_empty()).then_some(identities);
    let digests_only = keys.is_some_and(Identities::is_empty);
    let (summary, datastore) = (manifest.backup.snapshot.clone(), manifest.backup.info.datastore);
    let (mut snapshot, mut _scratch) = (None, None);
    for (name, listed) in &manifest.files {
        let (file, is_snapshot) = (place.join(name), Some(name) == manifest.snapshot_file().as_ref());
        // The snapshot in the clear is hashed while it is verified.
        if !is_snapshot || keys.is_some() {
            listed.check_content(&file)?;
        }
        if digests_only {
            continue;
        } else if !is_snapshot {
            check_archive(in_the_clear(&file, keys)?, &file.shown())?;
            continue;
        }
        let opened = open_snapshot(&file, keys, state_dir)?;
        let has_its_digest = keys.is_some() || opened.snapshot.as_ref().is_some_and(|(_, it)| *it == listed.sha256);
        if (&opened.verified.snapshot, opened.datastore, has_its_digest) != (&summary, datastore, true) {
            let problem = format!("is a sound snapshot, but not the one that {MANIFEST} describes");
            return Err(StoreError::Damaged { path: file.shown(), problem });
        }
        (snapshot, _scratch) = (opened.snapshot, opened._scratch);
    }
    let verified = Verified { format: Format, snapshot: summary, manifest: Some(manifest), digests_only };
    Ok(Opened { verified, datastore, snapshot, _scratch })
}

impl Opened {
    pub fn holdings(&self) -> Result<Holdings, StoreError> {
        self.snapshot.as_ref().map_or(Ok(Holdings::default()), |(path, _)| read_holdings(path, self.datastore))
    }
}

fn open_snapshot(file: &Location, keys: Option<&Identities>, state_dir: &Path) -> Result<Opened, StoreError> {
    let (path, _scratch) = match (file, keys) {
        (Location::Disk(path), None) => (path.clone(), None),
        _ => {
            let (mut content, scratch) = (in_the_clear(file, keys)?, Partial::create(layout::scratch(state_dir))?);
            let path = scratch.path().join(file.shown().file_name().unwrap_or("snapshot".as_ref()));
            io::copy(&mut content, &mut disk::create_file(&path)?).map_err(|error| match error.kind() {
                ErrorKind::InvalidData | ErrorKind::UnexpectedEof if keys.is_some() => {
                    StoreError::Damaged { path: file.shown(), problem: format!("is cut or corrupt: {error}") }
                }
                _ => doing("fetching the snapshot to", &path)(error),
            })?;
            (path, Some(scratch))
        }
    };
    let datastore =
        if path.is_file() && refit_sqlite::is_database(&path) { DatastoreKind::Sqlite } else { DatastoreKind::Etcd };
    let (summary, digest) = read_snapshot(&path, datastore).map_err(|error| match error {
        StoreError::Snapshot(error) => refit_etcd::SnapshotError { path: file.shown(), ..error }.into(),
        error => error,
    })?;
    let verified = Verified { format: Format, snapshot: Some(summary), manifest: None, digests_only: false };
    Ok(Opened { verified, datastore, snapshot: Some((path, digest)), _scratch })
}

fn in_the_clear(file: &Location, keys: Option<&Identities>) -> Result<Box<dyn Read>, StoreError> {
    let Some(keys) = keys else { return file.read() };
    Ok(Box::new(keys.decrypt(file.read()?, &file.shown())?))
}

pub(crate) fn read_snapshot(path: &Path, datastore: DatastoreKind) -> Result<(SnapshotSummary, Digest), StoreError> {
    if datastore != DatastoreKind::Sqlite {
        return Ok(refit_etcd::verify(path)?);
    }
    Ok((refit_sqlite::verify(path)?, File::open(path).and_then(Digest::of_reader).map_err(doing("reading", path))?))
}

pub(crate) fn read_holdings(path: &Path, datastore: DatastoreKind) -> Result<Holdings, StoreError> {
    Ok(if datastore == DatastoreKind::Sqlite { refit_sqlite::holdings(path)? } else { refit_etcd::holdings(path)? })
}

pub(crate) fn check_archive(archive: impl Read, shown: &Path) -> Result<(), StoreError> {
    let read = || {
        for entry in tar::Archive::new(BufReader::new(archive)).entries()? {
            let mut entry = entry?;
            if io::copy(&mut entry, &mut io::sink())? != entry.size() {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "it ends within a file"));
            }
        }
        Ok(())
    };
    let problem = |error: io::Error| format!("is not a readable tar archive: {}", printable(&error.to_string()));
    read().map_err(|error| StoreError::Damaged { path: shown.to_owned(), problem: problem(error) })
}
