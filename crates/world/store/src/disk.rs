//! Files and folders that are private from creation, and that survive a crash once written.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, BufReader, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

use crate::{StoreError, error::doing, layout::PARTIAL};

pub const FOLDER_MODE: u32 = 0o700;
const FILE_MODE: u32 = 0o600;

/// With its parents. Those that exist are left as they are.
pub fn create_folder(path: &Path) -> Result<(), StoreError> {
    let missing = path.ancestors().take_while(|folder| !folder.exists());
    let parents: Vec<&Path> = missing.filter_map(Path::parent).filter(|parent| *parent != Path::new("")).collect();
    DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(path).map_err(doing("creating the folder", path))?;
    parents.into_iter().try_for_each(sync)
}

/// A new file, proven private before anything is written to it.
pub fn create_file(path: &Path) -> Result<File, StoreError> {
    let file = OpenOptions::new().write(true).create_new(true).mode(FILE_MODE).open(path);
    let file = file.map_err(doing("creating", path))?;
    require_private(&file, path)?;
    Ok(file)
}

fn require_private(file: &File, path: &Path) -> Result<(), StoreError> {
    match file.metadata().map_err(doing("reading the mode of", path))?.mode() & 0o777 {
        mode if mode & 0o077 == 0 => Ok(()),
        mode => Err(StoreError::NotPrivate { path: path.parent().unwrap_or(path).to_owned(), mode }),
    }
}

/// Takes a file or a folder.
pub fn sync(path: &Path) -> Result<(), StoreError> {
    match File::open(path).and_then(|file| file.sync_all()) {
        // Some network file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) && path.is_dir() => {
            Ok(())
        }
        result => result.map_err(doing("syncing", path)),
    }
}

/// Readers see the old content or the new, also after a crash.
pub fn replace_json(folder: &Path, name: &str, value: &impl Serialize) -> Result<(), StoreError> {
    let path = folder.join(name);
    let file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(folder);
    file.and_then(|file| persist_json(file, &path, value)).map_err(doing("writing", &path))?;
    sync(folder)
}

/// As [`replace_json`], if `is_unchanged` holds and no other swap comes between that and the write. Returns whether
/// it was done.
///
/// A lock would let a frozen process hold up all others. Instead each writer creates its draft, removes the drafts of
/// the others, and only then looks. Of two that overlap, at least one has lost its draft and cannot rename it.
pub fn swap_json(
    folder: &Path,
    name: &str,
    value: &impl Serialize,
    is_unchanged: impl FnOnce() -> Result<bool, StoreError>,
) -> Result<bool, StoreError> {
    let (path, prefix) = (folder.join(name), format!("{PARTIAL}{name}-"));
    let draft = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder).map_err(doing("writing", &path))?;
    for other in names_in(folder)?.iter().filter(|other| other.starts_with(&prefix) && !draft.path().ends_with(other)) {
        let other = folder.join(other);
        unless_missing(fs::remove_file(&other)).map_err(doing("removing", &other))?;
    }
    if !is_unchanged()? {
        return Ok(false);
    }
    let written = unless_missing(persist_json(draft, &path, value)).map_err(doing("writing", &path))?;
    sync(folder).map(|()| written.is_some())
}

pub fn json_text(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec_pretty(value)?, b"\n".to_vec()].concat())
}

fn persist_json(mut file: NamedTempFile, path: &Path, value: &impl Serialize) -> io::Result<()> {
    file.write_all(&json_text(value)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, StoreError> {
    let Some(file) = unless_missing(File::open(path)).map_err(doing("reading", path))? else { return Ok(None) };
    serde_json::from_reader(BufReader::new(file))
        .map(Some)
        .map_err(|cause| StoreError::Malformed { path: path.to_owned(), cause })
}

/// Sorted, and empty if there is no such folder. Names that are not UTF-8 are not refit's, and are left out.
pub fn names_in(folder: &Path) -> Result<Vec<String>, StoreError> {
    let list = || {
        let mut names = Vec::new();
        for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
            names.extend(entry?.file_name().into_string());
        }
        names.sort();
        Ok(names)
    };
    list().map_err(doing("listing", folder))
}

/// Removes a folder, renaming it first so that nothing half removed is ever seen under its name.
pub fn discard(parent: &Path, name: &str) -> Result<(), StoreError> {
    let path = parent.join(name);
    let doomed = parent.join(format!("{PARTIAL}removed-{}", name.trim_start_matches(PARTIAL)));
    let removed = fs::rename(&path, &doomed).and_then(|()| fs::remove_dir_all(&doomed));
    unless_missing(removed).map(drop).map_err(doing("removing", &path))
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// A file to take `flock` on. The lock ends with this value, or with the process.
#[derive(Debug)]
pub struct LockFile(pub File);

impl LockFile {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(FILE_MODE).open(path);
        file.map(Self).map_err(doing("opening", path))
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Closing alone would leave it locked while a child that is between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// As [`replace_json`], in a folder that need not exist yet.
pub fn keep_json(folder: &Path, name: &str, value: &impl Serialize) -> Result<(), StoreError> {
    create_folder(folder)?;
    replace_json(folder, name, value)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_file_that_others_can_read_is_refused_with_its_mode() {
        let file = NamedTempFile::new().unwrap();
        require_private(file.as_file(), file.path()).unwrap();
        fs::set_permissions(file.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let error = require_private(file.as_file(), file.path()).unwrap_err().to_string();
        assert!(error.contains("ignores file modes (asked for 600, got 755)"), "{error}");
    }

    #[test]
    fn a_swap_that_is_overtaken_after_its_look_writes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let overtake = || swap_json(folder.path(), "value", &"second", || Ok(true));
        assert!(!swap_json(folder.path(), "value", &"first", overtake).unwrap());
        assert_eq!(read_json(&folder.path().join("value")).unwrap(), Some("second".to_owned()));
        assert_eq!(names_in(folder.path()).unwrap(), ["value"]);
    }
}
