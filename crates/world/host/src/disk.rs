//! The file system, at the level of system calls.

use std::{
    io,
    path::{Path, PathBuf},
};

use refit_model::{Digest, rehearsal::Obstruction};
use serde::{Deserialize, Serialize};

/// Nothing outlasts a loss of power until it is synced: a file's content and attributes by syncing the file, and a
/// name that was added, changed or removed by syncing its folder.
pub trait Disk {
    /// Released when dropped, and when the process ends.
    type Lock;

    /// Waits for an exclusive lock on a file, which is created if need be.
    fn lock(&self, path: &Path) -> io::Result<Self::Lock>;

    /// `None` if the lock is held.
    fn try_lock(&self, path: &Path) -> io::Result<Option<Self::Lock>>;

    /// `None` if nothing is there. Does not follow a symbolic link.
    fn kind(&self, path: &Path) -> io::Result<Option<Kind>>;

    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// `None` for anything but a symbolic link.
    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>>;

    /// The paths of what is directly in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;

    fn digest(&self, path: &Path) -> io::Result<Digest>;

    fn attributes(&self, path: &Path) -> io::Result<Attributes>;

    fn free_bytes(&self, folder: &Path) -> io::Result<u64>;

    fn obstruction(&self, _: &Path) -> Option<Obstruction> {
        None
    }

    /// Creates one folder unless it exists, and leaves it open to its owner alone.
    fn create_folder(&self, path: &Path) -> io::Result<()>;

    /// The same, and open for all to read.
    fn create_open_folder(&self, path: &Path) -> io::Result<()>;

    /// Creates a file that does not exist yet, open to its owner alone.
    fn create(&self, path: &Path, content: &mut dyn io::Read) -> io::Result<()>;

    /// As [`Disk::create`], with another file's content.
    fn copy(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Gives a file a second name, which must not exist yet. Fails across file systems.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Creates a symbolic link, at a path that does not exist yet.
    fn symlink(&self, target: &Path, path: &Path) -> io::Result<()>;

    /// Of a file, and never through a symbolic link.
    fn set_attributes(&self, path: &Path, attributes: &Attributes) -> io::Result<()>;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file, or a folder with all in it. Succeeds if nothing is there.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Succeeds if the folder holds something, and leaves it.
    fn remove_if_empty(&self, folder: &Path) -> io::Result<()>;

    fn sync(&self, path: &Path) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File { bytes: u64 },
    Folder,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub owner: u32,
    pub group: u32,
    /// With the setuid, setgid and sticky bits.
    pub mode: u32,
    /// Names and values. They carry SELinux labels, capabilities and access lists.
    pub extended: Vec<(Vec<u8>, Vec<u8>)>,
}
