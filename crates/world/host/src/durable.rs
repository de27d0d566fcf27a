//! Changes to files that are atomic, and outlast a loss of power once they have returned.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use refit_model::Digest;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Attributes, Disk, Error, Kind, error::During};

/// Has `fill` create a file at `draft`, and then gives that the name `path`.
pub fn publish(
    disk: &impl Disk,
    draft: &Path,
    path: &Path,
    fill: impl FnOnce() -> Result<(), Error>,
) -> Result<(), Error> {
    disk.remove(draft).during("remove", draft)?;
    let renamed = fill()
        .and_then(|()| disk.sync(draft).during("sync", draft))
        .and_then(|()| disk.rename(draft, path).during("replace", path));
    if renamed.is_err() {
        // The first error is the one to tell, and the next try removes the draft in any case.
        disk.remove(draft).ok();
    }
    renamed.and_then(|()| sync_name(disk, path))
}

pub fn write(disk: &impl Disk, path: &Path, mut content: &[u8]) -> Result<(), Error> {
    let draft = draft_of(path);
    publish(disk, &draft, path, || disk.create(&draft, &mut content).during("write", &draft))
}

/// Gives an existing file new content, and keeps its attributes.
pub fn rewrite(disk: &impl Disk, path: &Path, text: &str) -> Result<(), Error> {
    let (draft, attributes) = (draft_of(path), disk.attributes(path).during("inspect", path)?);
    publish(disk, &draft, path, || {
        disk.create(&draft, &mut text.as_bytes()).during("write", &draft)?;
        disk.set_attributes(&draft, &attributes).during("set the owner, mode and attributes of", &draft)
    })
}

pub fn read_text(disk: &impl Disk, path: &Path) -> Result<String, Error> {
    String::from_utf8(disk.read(path).during("read", path)?).map_err(io::Error::other).during("read", path)
}

pub fn write_json(disk: &impl Disk, path: &Path, value: &impl Serialize) -> Result<(), Error> {
    write(disk, path, &serde_json::to_vec(value).during("write", path)?)
}

/// `None` if nothing is there. What this returns is durable, so it is safe to act on.
pub fn read_json<T: DeserializeOwned>(disk: &impl Disk, path: &Path) -> Result<Option<T>, Error> {
    if !exists(disk, path)? {
        return Ok(None);
    }
    sync_name(disk, path)?;
    serde_json::from_slice(&disk.read(path).during("read", path)?).map(Some).during("read", path)
}

/// Makes `to` a copy of `from`, provided that the copy has this digest.
pub fn copy(disk: &impl Disk, from: &Path, to: &Path, digest: Digest, attributes: &Attributes) -> Result<(), Error> {
    let draft = draft_of(to);
    publish(disk, &draft, to, || {
        disk.copy(from, &draft).during("write", &draft)?;
        verify(disk, &draft, digest)?;
        disk.set_attributes(&draft, attributes).during("set the owner, mode and attributes of", &draft)
    })
}

/// Makes `to` the same as `from`, in content and attributes.
pub fn duplicate(disk: &impl Disk, from: &Path, to: &Path) -> Result<(), Error> {
    let attributes = disk.attributes(from).during("inspect", from)?;
    copy(disk, from, to, disk.digest(from).during("read", from)?, &attributes)
}

/// As [`duplicate`], by a link if it can. So neither file may be written in place afterwards.
pub fn share(disk: &impl Disk, from: &Path, to: &Path) -> Result<(), Error> {
    let draft = draft_of(to);
    disk.remove(&draft).during("remove", &draft)?;
    if disk.link(from, &draft).is_err() {
        return duplicate(disk, from, to);
    }
    disk.rename(&draft, to).during("replace", to)?;
    // To rename one name of a file to another does nothing.
    remove(disk, &draft)
}

pub fn symlink(disk: &impl Disk, target: &Path, path: &Path) -> Result<(), Error> {
    let draft = draft_of(path);
    disk.remove(&draft).and_then(|()| disk.symlink(target, &draft)).during("write", &draft)?;
    disk.rename(&draft, path).during("replace", path)?;
    sync_name(disk, path)
}

/// Done already if only `to` exists.
pub fn rename_once(disk: &impl Disk, from: &Path, to: &Path, may_be_absent: bool) -> Result<(), Error> {
    match (exists(disk, from)?, exists(disk, to)?) {
        (true, true) => return Err(Error::InTheWay { from: from.to_owned(), to: to.to_owned() }),
        (true, false) => disk.rename(from, to).during("move", from)?,
        (false, true) => {}
        (false, false) if may_be_absent => return Ok(()),
        (false, false) => return Err(io::Error::from(io::ErrorKind::NotFound)).during("move", from),
    }
    sync_name(disk, to).and_then(|()| sync_name(disk, from))
}

pub fn remove(disk: &impl Disk, path: &Path) -> Result<(), Error> {
    disk.remove(path).during("remove", path)?;
    sync_file(disk, path)
}

pub fn create_folder(disk: &impl Disk, path: &Path) -> Result<(), Error> {
    disk.create_folder(path).during("create", path)?;
    sync_name(disk, path)
}

/// For a file that another program wrote, or removed.
pub fn sync_file(disk: &impl Disk, path: &Path) -> Result<(), Error> {
    if exists(disk, path)? {
        disk.sync(path).during("sync", path)?;
    }
    if exists(disk, folder_of(path))? { sync_name(disk, path) } else { Ok(()) }
}

/// Also for a name that was only found: a process that was killed may have made it, and not synced it.
pub fn sync_name(disk: &impl Disk, path: &Path) -> Result<(), Error> {
    disk.sync(folder_of(path)).during("sync", folder_of(path))
}

pub fn verify(disk: &impl Disk, path: &Path, expected: Digest) -> Result<(), Error> {
    match disk.digest(path).during("read", path)? {
        found if found == expected => Ok(()),
        found => Err(Error::WrongDigest { path: path.to_owned(), expected, found }),
    }
}

pub fn exists(disk: &impl Disk, path: &Path) -> Result<bool, Error> {
    Ok(disk.kind(path).during("inspect", path)?.is_some())
}

/// `None` if nothing is there, and an error if it is no regular file.
pub fn file_size(disk: &impl Disk, path: &Path) -> Result<Option<u64>, Error> {
    match disk.kind(path).during("inspect", path)? {
        None => Ok(None),
        Some(Kind::File { bytes }) => Ok(Some(bytes)),
        Some(Kind::Folder | Kind::Other) => Err(Error::NotAFile(path.to_owned())),
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Always the same name, so that a second try clears what the first left. Hidden, so that the kubelet does not take
/// the draft of a manifest for another pod.
pub fn draft_of(path: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".refit-new");
    path.with_file_name(name)
}
