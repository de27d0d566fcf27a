//! A backup on its way to disk. Everything here blocks.
//!
//! ```text
//! Partial::create ─► write_snapshot ─► seal ─► [encrypt] ─► publish      dropped before the end, it removes itself
//! ```

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use refit_model::{
    Digest, Format,
    backup::{Backup, BackupInfo, ClusterIdentity, DatastoreKind},
    digest::Hasher,
};
use tempfile::TempDir;

use crate::{
    Location, Manifest, Recipients, StoreError, StoredFile,
    disk::{self, LockFile},
    error::doing,
    layout::{self, ENCRYPTED, HOSTS, MANIFEST, PARTIAL},
    verify::{check_archive, read_snapshot},
};

const WRITERS_LOCK: &str = ".writers.lock";
pub const MAX_BACKUPS_A_SECOND: u32 = 1000;

pub struct Partial {
    cluster_folder: PathBuf,
    folder: TempDir,
    /// After `folder`, so that it is released only once that is gone.
    _writing: LockFile,
}

/// Verified and synced, and not yet visible.
pub struct Sealed {
    pub partial: Partial,
    pub manifest: Manifest,
}

impl Partial {
    pub fn create(cluster_folder: PathBuf) -> Result<Self, StoreError> {
        disk::create_folder(&cluster_folder)?;
        let writing = join_writers(&cluster_folder)?;
        let folder = tempfile::Builder::new()
            .prefix(&own_prefix())
            .permissions(Permissions::from_mode(disk::FOLDER_MODE))
            .tempdir_in(&cluster_folder)
            .map_err(doing("creating a backup in", &cluster_folder))?;
        Ok(Self { cluster_folder, folder, _writing: writing })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn rename_to(mut self, name: &str) -> Result<(), StoreError> {
        let target = self.cluster_folder.join(name);
        fs::rename(self.folder.path(), &target).map_err(doing("renaming the new backup to", &target))?;
        self.folder.disable_cleanup(true);
        disk::sync(&self.cluster_folder)
    }

    pub fn write_snapshot(
        &self,
        datastore: DatastoreKind,
        chunks: impl Iterator<Item = Result<Bytes, String>>,
    ) -> Result<(), StoreError> {
        let Some(name) = layout::snapshot_file(datastore) else { return Ok(()) };
        let path = self.folder.path().join(name);
        let mut file = disk::create_file(&path)?;
        for chunk in chunks {
            file.write_all(&chunk.map_err(StoreError::BrokenStream)?).map_err(doing("writing", &path))?;
        }
        // On the descriptor that wrote, which is where a network file system reports a late failure.
        file.sync_all().map_err(doing("writing", &path))
    }

    /// Adds the hosts' archives, and reads everything back.
    pub fn seal(
        self,
        cluster: ClusterIdentity,
        info: BackupInfo,
        archives: &[(String, Vec<u8>)],
    ) -> Result<Sealed, StoreError> {
        let root = self.folder.path();
        let (mut snapshot, mut files) = (None, BTreeMap::new());
        if let Some(name) = layout::snapshot_file(info.datastore) {
            let path = root.join(name);
            let (summary, sha256) = read_snapshot(&path, info.datastore)?;
            let bytes = fs::metadata(&path).map_err(doing("reading", &path))?.len();
            files.insert(name.to_owned(), StoredFile { bytes, sha256 });
            snapshot = Some(summary);
        }

        disk::create_folder(&root.join(HOSTS))?;
        for (host, archive) in archives {
            let name = layout::host_archive(host);
            let stored = write_archive(&root.join(&name), archive)?;
            files.insert(name, stored);
        }
        disk::sync(&root.join(HOSTS))?;

        let backup = Backup { name: layout::backup_name(&info, 1), info, snapshot };
        Ok(Sealed {
            partial: self,
            manifest: Manifest { format: Format, cluster, backup, recipients: Vec::new(), files },
        })
    }
}

impl Sealed {
    /// Its encrypted twin, in another folder.
    pub fn encrypt(self, recipients: &Recipients, folder: PathBuf) -> Result<Self, StoreError> {
        let (partial, mut files) = (Partial::create(folder)?, BTreeMap::new());
        disk::create_folder(&partial.path().join(HOSTS))?;
        for name in self.manifest.files.keys() {
            let path = partial.path().join(format!("{name}{ENCRYPTED}"));
            let mut written = Measuring { file: disk::create_file(&path)?, hasher: Hasher::default(), bytes: 0 };
            recipients.encrypt(&self.partial.path().join(name), &mut written, &path)?;
            written.file.sync_all().map_err(doing("writing", &path))?;
            let stored = StoredFile { bytes: written.bytes, sha256: written.hasher.finish() };
            stored.check_content(&Location::Disk(path))?;
            files.insert(format!("{name}{ENCRYPTED}"), stored);
        }
        disk::sync(&partial.path().join(HOSTS))?;
        Ok(Self { partial, manifest: Manifest { recipients: recipients.keys().to_vec(), files, ..self.manifest } })
    }

    /// Gives it the first name that is free. A rename never replaces a folder with content, so it settles a race.
    pub fn publish(self) -> Result<Backup, StoreError> {
        let Self { mut partial, mut manifest } = self;
        for number in 1..=MAX_BACKUPS_A_SECOND {
            manifest.backup.name = layout::backup_name(&manifest.backup.info, number);
            let target = partial.cluster_folder.join(&manifest.backup.name);
            if target.symlink_metadata().is_ok() {
                continue;
            }
            disk::replace_json(partial.folder.path(), MANIFEST, &manifest)?;
            match fs::rename(partial.folder.path(), &target) {
                Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty) => {}
                renamed => {
                    renamed.map_err(doing("renaming the new backup to", &target))?;
                    partial.folder.disable_cleanup(true);
                    disk::sync(&partial.cluster_folder)?;
                    return Ok(manifest.backup);
                }
            }
        }
        Err(doing("finding a free name in", &partial.cluster_folder)(ErrorKind::AlreadyExists.into()))
    }
}

/// For when refit exits. Work that it has given up on may still hold a backup in the clear there.
pub fn clear_own_scratch(state_dir: &Path) {
    let scratch = layout::scratch(state_dir);
    for name in disk::names_in(&scratch).unwrap_or_default().iter().filter(|name| name.starts_with(&own_prefix())) {
        let _ = disk::discard(&scratch, name);
    }
}

fn own_prefix() -> String {
    format!("{PARTIAL}{}-", std::process::id())
}

struct Measuring {
    file: File,
    hasher: Hasher,
    bytes: u64,
}

impl Write for Measuring {
    fn write(&mut self, content: &[u8]) -> io::Result<usize> {
        self.file.write_all(content)?;
        self.hasher.update(content);
        self.bytes += content.len() as u64;
        Ok(content.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Takes a cluster's folder and then its parents. One that has got other content meanwhile stays.
pub fn remove_unused(folders: &[PathBuf]) {
    let holds_only_the_lock =
        |folder: &&PathBuf| disk::names_in(folder).is_ok_and(|names| names.iter().eq([WRITERS_LOCK]));
    if let Some(folder) = folders.first().filter(holds_only_the_lock) {
        let _ = fs::remove_file(folder.join(WRITERS_LOCK));
    }
    let _ = folders.iter().try_for_each(fs::remove_dir);
}

fn write_archive(path: &Path, archive: &[u8]) -> Result<StoredFile, StoreError> {
    let mut file = disk::create_file(path)?;
    file.write_all(archive).and_then(|()| file.sync_all()).map_err(doing("writing", path))?;
    let stored = StoredFile { bytes: archive.len() as u64, sha256: Digest::of(archive) };
    stored.check_content(&Location::Disk(path.to_owned()))?;
    check_archive(archive, path)?;
    Ok(stored)
}

/// Writers share one lock. Whoever can have it alone knows that every partial backup is a killed run's leftover.
///
/// Neither a file system without locks nor a leftover that will not go is a reason to go without a backup.
fn join_writers(cluster_folder: &Path) -> Result<LockFile, StoreError> {
    let lock = LockFile::open(&cluster_folder.join(WRITERS_LOCK))?;
    if lock.0.try_lock().is_ok() {
        for name in disk::names_in(cluster_folder)? {
            if name.starts_with(PARTIAL) && cluster_folder.join(&name).is_dir() {
                let _ = disk::discard(cluster_folder, &name);
            }
        }
        let _ = lock.0.unlock();
    }
    let _ = lock.0.lock_shared();
    Ok(lock)
}
