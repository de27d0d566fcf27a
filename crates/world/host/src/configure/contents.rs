//! A folder of old contents, each named by its digest and open to root alone. None is ever written in place.

use std::path::{Path, PathBuf};

use refit_model::Digest;

use crate::{Disk, Error, Host, System, durable, error::During};

pub struct Contents<'a, D> {
    disk: &'a D,
    folder: PathBuf,
}

impl<D: Disk, S: System> Host<D, S> {
    pub(super) fn contents(&self, folder: PathBuf) -> Contents<'_, D> {
        Contents { disk: &self.disk, folder }
    }

    pub(super) fn blob_contents(&self) -> Contents<'_, D> {
        self.contents(self.blob_folder())
    }
}

impl<D: Disk> Contents<'_, D> {
    pub fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(digest.to_string())
    }

    pub fn read(&self, digest: Digest) -> Result<Vec<u8>, Error> {
        let path = self.path(digest);
        durable::verify(self.disk, &path, digest)?;
        self.disk.read(&path).during("read", &path)
    }

    pub fn add(&self, content: &[u8]) -> Result<Digest, Error> {
        let digest = Digest::of(content);
        durable::write(self.disk, &self.path(digest), content).map(|()| digest)
    }

    pub fn add_file(&self, file: &Path, digest: Digest) -> Result<(), Error> {
        let path = self.path(digest);
        let draft = durable::draft_of(&path);
        durable::publish(self.disk, &draft, &path, || {
            self.disk.copy(file, &draft).during("keep", file)?;
            let is_whole = self.disk.digest(&draft).during("read", &draft)? == digest;
            let changing = || Error::Unfit(format!("{} keeps changing; stop what writes it", file.display()));
            is_whole.then_some(()).ok_or_else(changing)
        })
    }

    /// Those that it lacks.
    pub fn take_from(&self, other: &Self, digests: &[Digest]) -> Result<(), Error> {
        for &digest in digests {
            if !durable::exists(self.disk, &self.path(digest))? {
                durable::share(self.disk, &other.path(digest), &self.path(digest))?;
            }
        }
        self.disk.sync(&self.folder).during("sync", &self.folder)
    }

    pub fn retain(&self, digests: &[Digest]) -> Result<(), Error> {
        let needed: Vec<_> = digests.iter().map(|&digest| self.path(digest)).collect();
        let found = self.disk.list(&self.folder).during("list", &self.folder)?;
        found.iter().filter(|path| !needed.contains(path)).try_for_each(|path| durable::remove(self.disk, path))
    }
}
