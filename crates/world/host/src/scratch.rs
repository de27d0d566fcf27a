//! A private folder that lasts as long as one program needs it.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use refit_model::step::SCRATCH;

use crate::{Disk, Error, error::During};

/// Removed when dropped. What a crash leaves is removed by the next use of the same path.
pub struct Scratch<'a, D: Disk> {
    disk: &'a D,
    path: PathBuf,
}

/// Refuses a name that would lead out of the folder.
pub fn check_name(name: &str) -> Result<(), Error> {
    let stays_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    if stays_inside && !name.is_empty() { Ok(()) } else { Err(Error::FileName(name.to_owned())) }
}

impl<'a, D: Disk> Scratch<'a, D> {
    pub fn create(disk: &'a D, path: PathBuf, files: &BTreeMap<String, String>) -> Result<Self, Error> {
        disk.remove(&path).and_then(|()| disk.create_folder(&path)).during("create", &path)?;
        let scratch = Self { disk, path };
        for (name, content) in files {
            check_name(name)?;
            for (slash, _) in name.match_indices('/') {
                let folder = scratch.path.join(&name[..slash]);
                disk.create_folder(&folder).during("create", &folder)?;
            }
            let file = scratch.path.join(name);
            disk.create(&file, &mut content.as_bytes()).during("write", &file)?;
        }
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the folder's path in place of [`SCRATCH`].
    pub fn expand(&self, text: &str) -> String {
        text.replace(SCRATCH, &self.path.to_string_lossy())
    }

    pub fn expand_all(&self, texts: &[String]) -> Vec<String> {
        texts.iter().map(|text| self.expand(text)).collect()
    }

    /// The reverse of [`Scratch::expand`].
    pub fn abbreviate(&self, path: &Path) -> String {
        path.strip_prefix(&self.path).map_or(path.into(), |rest| Path::new(SCRATCH).join(rest)).display().to_string()
    }
}

impl<D: Disk> Drop for Scratch<'_, D> {
    fn drop(&mut self) {
        // The program's outcome matters more than a folder that is left over.
        self.disk.remove(&self.path).ok();
    }
}
