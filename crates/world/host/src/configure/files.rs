//! What is at a path, and putting something else there.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use refit_model::{
    Digest,
    machine::{Managed, Owner},
};
use serde::{Deserialize, Serialize};

use super::Contents;
use crate::{Attributes, Disk, Error, Host, Kind, Os, System, durable, error::During};

pub const MASK: &str = "/dev/null";
const LABEL: &[u8] = b"security.selinux";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Found {
    Absent,
    File { content: Digest, attributes: Attributes },
    Link(PathBuf),
}

impl Found {
    pub fn content(&self) -> Option<Digest> {
        if let Self::File { content, .. } = self { Some(*content) } else { None }
    }

    /// A file system may add attributes of its own to any new file.
    fn satisfies(&self, wanted: &Self) -> bool {
        let (Self::File { attributes: has, .. }, Self::File { attributes: wants, .. }) = (self, wanted) else {
            return self == wanted;
        };
        (self.content(), has.owner, has.group, has.mode) == (wanted.content(), wants.owner, wants.group, wants.mode)
            && wants.extended.iter().all(|attribute| has.extended.contains(attribute))
    }
}

impl<D: Disk, S: System> Host<D, S> {
    /// Does not follow a link.
    pub(super) fn find(&self, path: &Path) -> Result<Found, Error> {
        let disk = &self.disk;
        match disk.kind(path).during("inspect", path)? {
            None => Ok(Found::Absent),
            Some(Kind::File { .. }) => Ok(Found::File {
                content: disk.digest(path).during("read", path)?,
                attributes: disk.attributes(path).during("inspect", path)?,
            }),
            Some(Kind::Folder) => Err(Error::Occupied { path: path.to_owned(), by: "a folder".to_owned() }),
            Some(Kind::Other) => match disk.link_target(path).during("inspect", path)? {
                Some(target) => Ok(Found::Link(target)),
                None => Err(Error::Occupied { path: path.to_owned(), by: "a device, a pipe or a socket".to_owned() }),
            },
        }
    }

    /// Those above the path, from the top.
    pub(super) fn missing_folders(&self, path: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut folders: Vec<_> = path.ancestors().skip(1).filter(|folder| folder.parent().is_some()).collect();
        while let Some(&folder) = folders.last() {
            match self.disk.kind(folder).during("inspect", folder)? {
                None => break,
                Some(Kind::Folder) => {}
                // Such as /opt, on a host that keeps it in /var.
                Some(Kind::Other) if matches!(self.disk.kind(&folder.join(".")), Ok(Some(Kind::Folder))) => {}
                Some(_) => {
                    let by = format!("{}, which is no folder,", folder.display());
                    return Err(Error::Occupied { path: path.to_owned(), by });
                }
            }
            folders.pop();
        }
        Ok(folders.into_iter().rev().map(Path::to_owned).collect())
    }

    /// With no extended ones.
    pub(super) fn attributes_for(
        &self,
        path: &Path,
        mode: u32,
        user: &Owner,
        group: &Owner,
    ) -> Result<Attributes, Error> {
        let os = self.system.os();
        let unknown = |what, name: &str| Error::UnknownOwner { path: path.to_owned(), what, name: name.to_owned() };
        let owner = match user {
            Owner::Id(id) => *id,
            Owner::Name(name) => os.user(name)?.ok_or_else(|| unknown("user", name))?.id,
        };
        let group = match group {
            Owner::Id(id) => *id,
            Owner::Name(name) => os.group(name)?.ok_or_else(|| unknown("group", name))?,
        };
        Ok(Attributes { owner, group, mode, extended: Vec::new() })
    }

    /// `new_folders` were missing at first. A crash may have left one half made.
    pub(super) fn write_managed(
        &self,
        path: &Path,
        managed: &Managed,
        new_folders: &BTreeSet<PathBuf>,
    ) -> Result<(), Error> {
        new_folders.iter().filter(|folder| path.starts_with(folder)).try_for_each(|it| self.make_folder(it))?;
        let wanted = match managed {
            Managed::Masked => Found::Link(MASK.into()),
            Managed::File { content, mode, user, group } => {
                let mut attributes = self.attributes_for(path, *mode, user, group)?;
                // Its readers must not be locked out until it has been labelled.
                if let Found::File { attributes: old, .. } = self.find(path)? {
                    attributes.extended.extend(old.extended.into_iter().filter(|(name, _)| name == LABEL));
                }
                Found::File { content: *content, attributes }
            }
        };
        self.put_back(path, &wanted, &self.blob_contents())?;
        self.system.os().label(path)?;
        wanted.content().map_or(Ok(()), |_| self.disk.sync(path).during("sync", path))
    }

    /// Writes nothing if it is so already: a disk that has failed an operation must not fail its undo too.
    pub(super) fn put_back(&self, path: &Path, wanted: &Found, contents: &Contents<D>) -> Result<(), Error> {
        let (disk, draft) = (&self.disk, durable::draft_of(path));
        disk.remove(&draft).during("remove", &draft)?;
        if self.find(path)?.satisfies(wanted) {
            return self.sync_folders_above(path);
        }
        match wanted {
            Found::Absent => durable::remove(disk, path),
            Found::Link(target) => self.put_link(path, target),
            Found::File { content, attributes } => {
                self.make_folders_above(path)?;
                durable::copy(disk, &contents.path(*content), path, *content, attributes)
            }
        }
    }

    pub(super) fn put_link(&self, path: &Path, target: &Path) -> Result<(), Error> {
        self.make_folders_above(path)?;
        durable::symlink(&self.disk, target, path)?;
        self.system.os().label(path)
    }

    /// One that holds something is no longer refit's alone, and stays.
    pub(super) fn remove_empty_folders<'a>(
        &self,
        sorted: impl DoubleEndedIterator<Item = &'a PathBuf>,
    ) -> Result<(), Error> {
        for folder in sorted.rev() {
            if self.disk.kind(folder).during("inspect", folder)? == Some(Kind::Folder) {
                self.disk.remove_if_empty(folder).during("remove", folder)?;
            }
            self.sync_folders_above(folder)?;
        }
        Ok(())
    }

    fn make_folders_above(&self, path: &Path) -> Result<(), Error> {
        self.missing_folders(path)?.iter().try_for_each(|folder| self.make_folder(folder))?;
        self.sync_folders_above(path)
    }

    fn make_folder(&self, folder: &Path) -> Result<(), Error> {
        self.disk.create_open_folder(folder).during("create", folder)?;
        self.system.os().label(folder)?;
        durable::sync_file(&self.disk, folder)
    }

    /// A process that was killed may have changed any of them. Some file systems, all read-only, cannot be synced.
    fn sync_folders_above(&self, path: &Path) -> Result<(), Error> {
        for folder in path.ancestors().skip(1) {
            if durable::exists(&self.disk, folder)? && self.disk.obstruction(folder).is_none() {
                self.disk.sync(folder).during("sync", folder)?;
            }
        }
        Ok(())
    }
}
