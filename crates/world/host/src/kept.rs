//! Files as they were before an operation, under `kept/<step>/<operation>-<file>`.

use std::path::{Path, PathBuf};

use refit_model::Digest;

use crate::{Disk, Error, Host, System, durable};

/// What one operation of one step keeps.
pub struct Kept<'a, D> {
    disk: &'a D,
    folder: PathBuf,
    operation: usize,
}

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn kept(&self, step: &str, operation: usize) -> Kept<'_, D> {
        Kept { disk: &self.disk, folder: self.kept_folder(step), operation }
    }

    pub(crate) fn discard_kept(&self, step: &str) -> Result<(), Error> {
        durable::remove(&self.disk, &self.kept_folder(step))
    }

    fn kept_folder(&self, step: &str) -> PathBuf {
        self.state_dir.join("kept").join(file_name_for(step))
    }
}

impl<D: Disk> Kept<'_, D> {
    /// Only the first call counts: after a crash, `path` may already hold the new content.
    pub fn keep(&self, path: &str) -> Result<(), Error> {
        self.keep_by(durable::duplicate, path)
    }

    /// As [`Kept::keep`], for a file that is about to lose its name, and so needs no copy.
    pub fn set_aside(&self, path: &str) -> Result<(), Error> {
        self.keep_by(durable::share, path)
    }

    fn keep_by(&self, save: fn(&D, &Path, &Path) -> Result<(), Error>, path: &str) -> Result<(), Error> {
        self.prepare()?;
        let (copy, absent) = self.places(path);
        if durable::exists(self.disk, &copy)? || durable::exists(self.disk, &absent)? {
            return durable::sync_name(self.disk, &copy);
        }
        match durable::file_size(self.disk, Path::new(path))? {
            Some(_) => save(self.disk, Path::new(path), &copy),
            None => durable::write(self.disk, &absent, b""),
        }
    }

    /// Does nothing for a file that was never kept, since then it was never changed. One that was absent stays.
    pub fn restore(&self, path: &str) -> Result<(), Error> {
        let ((copy, absent), path) = (self.places(path), Path::new(path));
        if durable::exists(self.disk, &absent)? {
            durable::sync_file(self.disk, path)
        } else if !durable::exists(self.disk, &copy)? {
            Ok(())
        } else if self.is_back(&copy, path)? {
            durable::sync_file(self.disk, path)
        } else {
            durable::duplicate(self.disk, &copy, path)
        }
    }

    /// Undoes all since [`Kept::set_aside`], so a file that was absent goes.
    pub fn put_back(&self, path: &str) -> Result<(), Error> {
        let ((copy, absent), path) = (self.places(path), Path::new(path));
        if durable::exists(self.disk, &absent)? {
            durable::remove(self.disk, &durable::draft_of(path))?;
            durable::remove(self.disk, path)
        } else if !durable::exists(self.disk, &copy)? {
            Ok(())
        } else if self.is_back(&copy, path)? {
            durable::sync_file(self.disk, path)
        } else {
            durable::share(self.disk, &copy, path)
        }
    }

    pub fn has(&self, path: &str) -> Result<bool, Error> {
        durable::exists(self.disk, &self.places(path).0)
    }

    pub fn digest_of(&self, path: &str) -> Option<Digest> {
        self.disk.digest(&self.places(path).0).ok()
    }

    /// A folder for what the operation keeps of packages. It need not exist.
    pub fn packages(&self) -> PathBuf {
        self.folder.join(format!("{}-packages", self.operation))
    }

    /// The same, created.
    pub fn prepare_packages(&self) -> Result<PathBuf, Error> {
        self.prepare()?;
        durable::create_folder(self.disk, &self.packages()).map(|()| self.packages())
    }

    /// A folder for whatever else it has to remember. It need not exist.
    pub fn notes(&self) -> PathBuf {
        self.folder.join(format!("{}-notes", self.operation))
    }

    /// The same, created.
    pub fn prepare_notes(&self) -> Result<PathBuf, Error> {
        self.prepare()?;
        durable::create_folder(self.disk, &self.notes()).map(|()| self.notes())
    }

    fn prepare(&self) -> Result<(), Error> {
        durable::create_folder(self.disk, durable::folder_of(&self.folder))?;
        durable::create_folder(self.disk, &self.folder)
    }

    /// A full or read-only disk that failed the operation must not fail its undo too.
    fn is_back(&self, copy: &Path, path: &Path) -> Result<bool, Error> {
        let describe = |path| Some((self.disk.digest(path).ok()?, self.disk.attributes(path).ok()?));
        let is_same = describe(path).is_some_and(|found| Some(found) == describe(copy));
        Ok(is_same && !durable::exists(self.disk, &durable::draft_of(path))?)
    }

    /// The copy, and the mark which says that there was nothing to copy.
    fn places(&self, path: &str) -> (PathBuf, PathBuf) {
        let name = format!("{}-{}", self.operation, file_name_for(path.trim_start_matches('/')));
        (self.folder.join(&name), self.folder.join(name + ".absent"))
    }
}

/// Readable for someone who restores by hand, and made unique by a digest.
pub fn file_name_for(text: &str) -> String {
    let readable = text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' }).take(120);
    format!("{}-{}", readable.collect::<String>(), Digest::of(text.as_bytes()).short())
}
