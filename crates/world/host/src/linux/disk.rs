//! The real file system.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink},
    path::{Path, PathBuf},
};

use refit_model::{Digest, rehearsal::Obstruction};
use rustix::{
    fs::{Mode, OFlags, XattrFlags},
    io::Errno,
};

use crate::{Attributes, Disk, Kind};

/// The kernel's limit, for a list of names and for a value alike.
const XATTR_BYTES: usize = 64 << 10;

pub struct LinuxDisk;

impl Disk for LinuxDisk {
    type Lock = File;

    fn lock(&self, path: &Path) -> io::Result<File> {
        let file = open_lock(path)?;
        file.lock().map(|()| file)
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<File>> {
        let file = open_lock(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn kind(&self, path: &Path) -> io::Result<Option<Kind>> {
        match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_file() => Ok(Some(Kind::File { bytes: metadata.len() })),
            Ok(metadata) if metadata.is_dir() => Ok(Some(Kind::Folder)),
            Ok(_) => Ok(Some(Kind::Other)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        match fs::read_link(path) {
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound) => Ok(None),
            target => target.map(Some),
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
    }

    fn digest(&self, path: &Path) -> io::Result<Digest> {
        Digest::of_reader(File::open(path)?)
    }

    fn attributes(&self, path: &Path) -> io::Result<Attributes> {
        attributes_of(&open(path, OFlags::empty())?)
    }

    fn free_bytes(&self, folder: &Path) -> io::Result<u64> {
        let stats = rustix::fs::statvfs(folder)?;
        Ok(stats.f_bavail.saturating_mul(stats.f_frsize))
    }

    fn obstruction(&self, path: &Path) -> Option<Obstruction> {
        super::obstruction::of(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        match DirBuilder::new().mode(0o700).create(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                fs::set_permissions(path, Permissions::from_mode(0o700))
            }
            created => created,
        }
    }

    fn create_open_folder(&self, path: &Path) -> io::Result<()> {
        match fs::create_dir(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => created?,
        }
        open(path, OFlags::NOFOLLOW | OFlags::DIRECTORY)?.set_permissions(Permissions::from_mode(0o755))
    }

    fn create(&self, path: &Path, content: &mut dyn io::Read) -> io::Result<()> {
        io::copy(&mut io::BufReader::with_capacity(1 << 18, content), &mut create_private(path)?).map(drop)
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        io::copy(&mut File::open(from)?, &mut create_private(to)?).map(drop)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn symlink(&self, target: &Path, path: &Path) -> io::Result<()> {
        symlink(target, path)
    }

    fn set_attributes(&self, path: &Path, attributes: &Attributes) -> io::Result<()> {
        // Whoever may write in its folder could have put a link to any file in its place.
        set_attributes_of(&open(path, OFlags::NOFOLLOW)?, attributes)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn remove_if_empty(&self, folder: &Path) -> io::Result<()> {
        match fs::remove_dir(folder) {
            Err(error) if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::ResourceBusy) => Ok(()),
            removed => removed,
        }
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }
}

pub fn attributes_of(file: &File) -> io::Result<Attributes> {
    let metadata = file.metadata()?;
    let (owner, group, mode) = (metadata.uid(), metadata.gid(), metadata.mode() & 0o7777);
    Ok(Attributes { owner, group, mode, extended: extended_attributes(file)? })
}

pub fn set_attributes_of(file: &File, attributes: &Attributes) -> io::Result<()> {
    // A change of owner clears capabilities and the setuid bit, so it comes first.
    fchown(file, Some(attributes.owner), Some(attributes.group))?;
    for (name, value) in &attributes.extended {
        rustix::fs::fsetxattr(file, name.as_slice(), value, XattrFlags::empty())?;
    }
    file.set_permissions(Permissions::from_mode(attributes.mode))
}

fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    Ok(rustix::fs::open(path, flags | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

fn open_lock(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

fn extended_attributes(file: &File) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let (mut names, mut value) = (vec![0; XATTR_BYTES], vec![0; XATTR_BYTES]);
    let length = match rustix::fs::flistxattr(file, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        listed => listed?,
    };
    let mut attributes = Vec::new();
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let length = rustix::fs::fgetxattr(file, name, &mut value[..])?;
        attributes.push((name.to_vec(), value[..length].to_vec()));
    }
    attributes.sort();
    Ok(attributes)
}
