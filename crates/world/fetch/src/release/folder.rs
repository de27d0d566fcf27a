//! Releases on a disk.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use refit_model::text::size;
use refit_release::{FOLDER, Files};

use super::{Error, MAX_BYTES, MAX_FILES};

/// Blocks. Those directly in `folder`, but for the hidden ones that editors and file managers leave.
pub fn read_files(folder: &Path) -> Result<Files, Error> {
    let (mut files, mut room) = (Files::new(), MAX_BYTES);
    for path in visible(folder)?.into_iter().filter(|path| !path.is_dir()) {
        let (name, mut bytes) = (path.file_name().and_then(|name| name.to_str()), Vec::new());
        let name = name
            .filter(|_| path.is_file())
            .ok_or_else(|| format!("{} is no plain file with a UTF-8 name", path.display()))?;
        File::open(&path)
            .and_then(|file| file.take(room + 1).read_to_end(&mut bytes))
            .map_err(cannot("read", &path))?;
        room = room
            .checked_sub(bytes.len() as u64)
            .filter(|_| files.len() < MAX_FILES)
            .ok_or_else(|| format!("{} has more than {} or {MAX_FILES} files", folder.display(), size(MAX_BYTES)))?;
        files.insert(name.to_owned(), bytes);
    }
    Ok(files)
}

pub(super) fn releases_in(shelf: &Path) -> Result<Vec<PathBuf>, Error> {
    Ok(visible(shelf)?.into_iter().filter(|path| path.is_dir() && !path.ends_with("lost+found")).collect())
}

/// It appears whole, since a graph's server may be watching, and never replaces a release.
pub(super) fn write(root: &Path, files: &Files) -> Result<(), Error> {
    let write = || {
        let root = std::path::absolute(root)?;
        let parent = root.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(parent)?;
        let scratch = tempfile::tempdir_in(parent)?;
        let draft = scratch.path().join("release");
        fs::create_dir_all(draft.join(FOLDER))?;
        files.iter().try_for_each(|(name, bytes)| fs::write(draft.join(FOLDER).join(name), bytes))?;
        fs::rename(draft, root)
    };
    write().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::DirectoryNotEmpty => Error(format!("{} is not empty; give a new folder", root.display())),
        _ => cannot("write", root)(error),
    })
}

fn visible(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries =
        fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(cannot("read", folder))?;
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths = Vec::from_iter(visible.map(fs::DirEntry::path));
    paths.sort();
    Ok(paths)
}

pub(super) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    let doing = format!("cannot {verb} {}", path.display());
    move |error| Error(format!("{doing}: {error}"))
}
