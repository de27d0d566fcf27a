//! A user's file of SSH keys. That user can swap any name below the home at any time, so each is opened once, without
//! following a link, and all else is done through what is open.

use std::{
    fs::{File, Permissions},
    io::{Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, Mode, OFlags, mkdirat, openat, renameat, unlinkat},
    io::Errno,
};

use super::NativeOs;
use crate::{
    Account, Attributes, Error, Keys, Os,
    error::During,
    linux::{disk, obstruction},
};

const DRAFT: &str = ".ignition.refit-new";
const FOLDER_MODE: u32 = 0o700;
const MAX_BYTES: u64 = 4 << 20;

struct Folder {
    handle: File,
    path: PathBuf,
}

pub fn read(account: &Account) -> Result<Keys, Error> {
    let folders = open_folders(account)?;
    let file = folders.get(Keys::FOLDERS.len()).map(Folder::keys).transpose()?.flatten();
    Ok(Keys { file, folders: folders.len() - 1 })
}

pub fn write(os: &NativeOs, account: &Account, keys: &Keys) -> Result<(), Error> {
    let mut folders = open_folders(account)?;
    let wanted = if keys.file.is_some() { Keys::FOLDERS.len() } else { keys.folders };
    for (depth, name) in Keys::FOLDERS.iter().enumerate().take(wanted) {
        if folders.len() == depth + 1 {
            let made = folders[depth].make(name)?;
            folders.push(made);
        }
        folders[depth + 1].hand_over(os, account)?;
    }
    if let Some(folder) = folders.get(Keys::FOLDERS.len()) {
        folder.remove(DRAFT)?;
        match &keys.file {
            file if *file == folder.keys()? => {}
            Some((content, attributes)) => folder.put_keys(os, content, attributes)?,
            None => folder.remove(Keys::NAME)?,
        }
    }
    for (name, above) in Keys::FOLDERS.iter().zip(&folders).skip(wanted).rev() {
        match unlinkat(&above.handle, *name, AtFlags::REMOVEDIR) {
            Err(Errno::NOENT | Errno::NOTEMPTY | Errno::EXIST) => {}
            removed => removed.during("remove", &above.path.join(name))?,
        }
    }
    folders.iter().rev().try_for_each(|folder| folder.handle.sync_all().during("sync", &folder.path))
}

pub fn try_writing(account: &Account) -> Result<(), Error> {
    let (folders, path) = (open_folders(account)?, Keys::path(account));
    for (depth, folder) in folders.iter().enumerate() {
        let metadata = folder.handle.metadata().during("inspect", &folder.path)?;
        // Some systems let a user's own group write the home.
        let forbidden = if depth == 0 { 0o002 } else { 0o022 };
        if metadata.mode() & forbidden != 0 || ![0, account.id].contains(&metadata.uid()) {
            let (folder, user) = (folder.path.display(), &account.name);
            return Err(Error::Unfit(format!("sshd would ignore keys below {folder}; let only {user} write there")));
        }
    }
    let Some(nearest) = folders.last() else { return Ok(()) };
    let file = read(account)?.file.map(|_| &path);
    if let Some(obstruction) = file.and_then(|it| obstruction::of(it)).or_else(|| obstruction::of(&nearest.path)) {
        return Err(Error::Obstructed { path, obstruction });
    }
    nearest.create_draft().and_then(|_| nearest.remove(DRAFT))
}

/// The home, and those below it that exist.
fn open_folders(account: &Account) -> Result<Vec<Folder>, Error> {
    let handle = File::open(account.home.join(".")).during("open the home", &account.home)?;
    let mut folders = vec![Folder { handle, path: account.home.clone() }];
    for (depth, name) in Keys::FOLDERS.iter().enumerate() {
        let Some(folder) = folders[depth].folder(name)? else { break };
        folders.push(folder);
    }
    Ok(folders)
}

impl Folder {
    fn open(&self, name: &str, flags: OFlags) -> Result<Option<File>, Error> {
        let (path, flags) = (self.path.join(name), flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC);
        match openat(&self.handle, name, flags, Mode::RUSR | Mode::WUSR) {
            Err(Errno::NOENT) => Ok(None),
            Err(Errno::LOOP | Errno::NOTDIR) => Err(not_followed(&path)),
            opened => opened.map(|it| Some(it.into())).during("open", &path),
        }
    }

    fn folder(&self, name: &str) -> Result<Option<Self>, Error> {
        Ok(self.open(name, OFlags::DIRECTORY)?.map(|handle| Self { handle, path: self.path.join(name) }))
    }

    fn make(&self, name: &str) -> Result<Self, Error> {
        let path = self.path.join(name);
        mkdirat(&self.handle, name, Mode::RWXU).during("create", &path)?;
        self.folder(name)?.ok_or_else(|| not_followed(&path))
    }

    /// sshd reads keys as their user, who cannot enter a folder that root has only just made.
    fn hand_over(&self, os: &NativeOs, account: &Account) -> Result<(), Error> {
        let metadata = self.handle.metadata().during("inspect", &self.path)?;
        if metadata.uid() == account.id || metadata.mode() & 0o011 != 0 {
            return Ok(());
        }
        os.label(&self.path)?;
        self.handle.set_permissions(Permissions::from_mode(FOLDER_MODE)).during("set the mode of", &self.path)?;
        fchown(&self.handle, Some(account.id), Some(account.group)).during("set the owner of", &self.path)
    }

    fn keys(&self) -> Result<Option<(Vec<u8>, Attributes)>, Error> {
        let (path, Some(file)) = (self.path.join(Keys::NAME), self.open(Keys::NAME, OFlags::RDONLY)?) else {
            return Ok(None);
        };
        let metadata = file.metadata().during("inspect", &path)?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(Error::Occupied { path, by: "something that is no file of keys".to_owned() });
        }
        let mut content = Vec::new();
        (&file).take(MAX_BYTES).read_to_end(&mut content).during("read", &path)?;
        Ok(Some((content, disk::attributes_of(&file).during("inspect", &path)?)))
    }

    fn put_keys(&self, os: &NativeOs, content: &[u8], attributes: &Attributes) -> Result<(), Error> {
        let (path, mut draft) = (self.path.join(Keys::NAME), self.create_draft()?);
        draft.write_all(content).during("write", &path)?;
        // An original's own label comes afterwards, and so stays.
        os.label(&self.path.join(DRAFT))?;
        disk::set_attributes_of(&draft, attributes).and_then(|()| draft.sync_all()).during("write", &path)?;
        renameat(&self.handle, DRAFT, &self.handle, Keys::NAME).during("replace", &path)
    }

    fn create_draft(&self) -> Result<File, Error> {
        self.remove(DRAFT)?;
        let draft = self.open(DRAFT, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        draft.ok_or(Errno::NOENT).during("write in", &self.path)
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        // A read-only disk refuses to remove even what is not there.
        match rustix::fs::statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(()),
            _ => unlinkat(&self.handle, name, AtFlags::empty()).during("remove", &self.path.join(name)),
        }
    }
}

fn not_followed(path: &Path) -> Error {
    let path = path.display();
    Error::Unfit(format!("cannot write SSH keys: {path} is a link or of the wrong kind; move it out of the way"))
}
