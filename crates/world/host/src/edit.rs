//! Changing the text of a file in place.

use std::path::Path;

use crate::{Disk, Error, Host, System, durable, kept::Kept};

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn editable_text(&self, path: &Path) -> Result<String, Error> {
        self.size_of(path)?;
        durable::read_text(&self.disk, path)
    }

    pub(crate) fn change_text(&self, kept: &Kept<D>, path: &str, old: &str, new: &str) -> Result<(), Error> {
        if old == new {
            // A process that was killed may have made the change, and not synced it.
            return durable::sync_file(&self.disk, Path::new(path));
        }
        kept.keep(path)?;
        durable::rewrite(&self.disk, Path::new(path), new)
    }
}

/// The text of `path` after the edit. Text that has had the edit comes back as it is.
pub fn replace_once(path: &Path, text: &str, from: &str, to: &str) -> Result<String, Error> {
    match text.matches(from).count() {
        // `3.5.2` is still found once it has become `3.5.26`.
        times if text.contains(to) && (times == 0 || to.contains(from)) => Ok(text.to_owned()),
        1 => Ok(text.replacen(from, to, 1)),
        times => Err(Error::NotOnce { path: path.to_owned(), from: from.to_owned(), times }),
    }
}
