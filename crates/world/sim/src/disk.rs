//! A file system in memory that keeps only what POSIX promises when the power goes.

use std::{
    cell::{RefCell, RefMut},
    collections::{BTreeMap, BTreeSet},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    rc::Rc,
};

use refit_host::{Attributes, Disk, Kind};
use refit_model::Digest;

/// Starts the content of a file that stands for an artifact, of which only the digest is known.
const STAND_IN: &[u8] = b"stands in for ";

/// Its clones are the same disk.
#[derive(Clone, Default)]
pub struct MemoryDisk(Rc<RefCell<Volume>>);

#[derive(Default)]
struct Volume {
    names: Names,
    synced_names: Names,
    unsynced: Vec<Renaming>,
    locked: BTreeSet<String>,
    changes: usize,
    /// The number of the change at which the disk stops answering.
    fails_at: Option<usize>,
}

/// By absolute path, without the root.
type Names = BTreeMap<String, Inode>;

#[derive(Clone)]
enum Inode {
    Folder,
    /// Never followed.
    Link(PathBuf),
    File(Rc<RefCell<File>>),
}

#[derive(Default)]
struct File {
    current: Data,
    synced: Data,
}

#[derive(Clone, Default)]
struct Data {
    content: Rc<[u8]>,
    attributes: Attributes,
}

/// A change of names in one folder, which reaches the disk whole or not at all.
struct Renaming {
    folder: String,
    names: Vec<(String, Option<Inode>)>,
}

pub struct Lock(MemoryDisk, String);

impl MemoryDisk {
    /// Content that has this digest on such a disk.
    pub fn stand_in(digest: Digest) -> Vec<u8> {
        [STAND_IN, &digest.0].concat()
    }

    /// Adds a file and the folders above it, as if they had always been there.
    pub fn install(&self, path: &str, content: &[u8], attributes: Attributes) {
        let data = Data { content: content.into(), attributes };
        let file = Inode::File(Rc::new(RefCell::new(File { current: data.clone(), synced: data })));
        let folders = path.match_indices('/').skip(1).map(|(slash, _)| (path[..slash].to_owned(), Inode::Folder));
        let added: Vec<_> = folders.chain([(path.to_owned(), file)]).collect();
        let mut volume = self.0.borrow_mut();
        volume.names.extend(added.clone());
        volume.synced_names.extend(added);
    }

    /// The paths of all files and folders.
    pub fn paths(&self) -> Vec<String> {
        self.0.borrow().names.keys().cloned().collect()
    }

    /// How many changes and syncs have been asked for.
    pub fn changes(&self) -> usize {
        self.0.borrow().changes
    }

    /// Makes that change, counted from 1, and every call after it fail, as if the caller had died just before it.
    /// `None` makes the disk answer again.
    pub fn fail_at(&self, change: Option<usize>) {
        self.0.borrow_mut().fails_at = change;
    }

    /// Each unsynced change is kept or lost by chance, whatever their order was, and unsynced content may be torn.
    pub fn lose_power(&self, random: &mut fastrand::Rng) {
        let volume = &mut *self.0.borrow_mut();
        for renaming in volume.unsynced.drain(..).filter(|_| random.bool()) {
            renaming.apply_to(&mut volume.synced_names);
        }
        volume.names.clear();
        for (path, inode) in &volume.synced_names {
            if let Inode::File(file) = inode {
                file.borrow_mut().lose_power(random);
            }
            // A folder sorts before all that is in it.
            if is_folder(&volume.names, folder_of(path)) {
                volume.names.insert(path.clone(), inode.clone());
            }
        }
        volume.synced_names.clone_from(&volume.names);
    }

    fn for_reading(&self) -> io::Result<RefMut<'_, Volume>> {
        let volume = self.0.borrow_mut();
        match volume.fails_at {
            Some(change) if volume.changes >= change => Err(io::Error::other("the disk does not answer")),
            _ => Ok(volume),
        }
    }

    fn for_change(&self) -> io::Result<RefMut<'_, Volume>> {
        self.for_reading()?.changes += 1;
        self.for_reading()
    }

    fn data(&self, path: &Path) -> io::Result<Data> {
        Ok(self.for_reading()?.file(path)?.borrow().current.clone())
    }

    fn add_file(&self, path: &Path, content: Rc<[u8]>) -> io::Result<()> {
        let mut volume = self.for_change()?;
        if volume.names.contains_key(name(path)?) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let current = Data { content, attributes: Attributes { mode: 0o600, ..Attributes::default() } };
        let file = Inode::File(Rc::new(RefCell::new(File { current, synced: Data::default() })));
        volume.rename(path, vec![(name(path)?.to_owned(), Some(file))])
    }
}

impl Disk for MemoryDisk {
    type Lock = Lock;

    /// On one thread, waiting would be for ever.
    fn lock(&self, path: &Path) -> io::Result<Lock> {
        self.try_lock(path)?.ok_or_else(|| ErrorKind::Deadlock.into())
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        if self.kind(path)?.is_none() {
            self.add_file(path, Rc::default())?;
        }
        let path = name(path)?.to_owned();
        let is_free = self.for_reading()?.locked.insert(path.clone());
        Ok(is_free.then(|| Lock(self.clone(), path)))
    }

    fn kind(&self, path: &Path) -> io::Result<Option<Kind>> {
        let (volume, path) = (self.for_reading()?, name(path)?);
        Ok(volume.names.get(path).or(path.is_empty().then_some(&Inode::Folder)).map(|inode| match inode {
            Inode::Folder => Kind::Folder,
            Inode::Link(_) => Kind::Other,
            Inode::File(file) => Kind::File { bytes: file.borrow().current.content.len() as u64 },
        }))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.data(path)?.content.to_vec())
    }

    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        match self.for_reading()?.names.get(name(path)?) {
            Some(Inode::Link(target)) => Ok(Some(target.clone())),
            _ => Ok(None),
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let (volume, folder) = (self.for_reading()?, name(folder)?);
        Ok(volume.names.keys().filter(|path| folder_of(path) == folder).map(PathBuf::from).collect())
    }

    fn digest(&self, path: &Path) -> io::Result<Digest> {
        let content = self.data(path)?.content;
        let given = content.strip_prefix(STAND_IN).and_then(|digest| digest.try_into().ok());
        Ok(given.map_or_else(|| Digest::of(&content), Digest))
    }

    fn attributes(&self, path: &Path) -> io::Result<Attributes> {
        Ok(self.data(path)?.attributes)
    }

    fn free_bytes(&self, _: &Path) -> io::Result<u64> {
        self.for_reading().map(|_| u64::MAX)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        if self.kind(path)?.is_some() {
            return Ok(());
        }
        self.for_change()?.rename(path, vec![(name(path)?.to_owned(), Some(Inode::Folder))])
    }

    fn create_open_folder(&self, path: &Path) -> io::Result<()> {
        self.create_folder(path)
    }

    fn create(&self, path: &Path, content: &mut dyn io::Read) -> io::Result<()> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes)?;
        self.add_file(path, bytes.into())
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.add_file(to, self.data(from)?.content)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut volume = self.for_change()?;
        let file = Inode::File(volume.file(from)?.clone());
        volume.rename(to, vec![(name(to)?.to_owned(), Some(file))])
    }

    fn symlink(&self, target: &Path, path: &Path) -> io::Result<()> {
        self.for_change()?.rename(path, vec![(name(path)?.to_owned(), Some(Inode::Link(target.to_owned())))])
    }

    fn set_attributes(&self, path: &Path, attributes: &Attributes) -> io::Result<()> {
        self.for_change()?.file(path)?.borrow_mut().current.attributes.clone_from(attributes);
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut volume = self.for_change()?;
        let file = match volume.names.get(name(from)?) {
            Some(link @ Inode::Link(_)) => link.clone(),
            _ => Inode::File(volume.file(from)?.clone()),
        };
        volume.rename(to, vec![(name(from)?.to_owned(), None), (name(to)?.to_owned(), Some(file))])
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if self.kind(path)?.is_none() {
            return Ok(());
        }
        let mut volume = self.for_change()?;
        let inside = format!("{}/", name(path)?);
        let below = volume.names.range(inside.clone()..).map(|(path, _)| path).take_while(|it| it.starts_with(&inside));
        let removed = below.map(String::as_str).chain([name(path)?]).map(|path| (path.to_owned(), None)).collect();
        volume.rename(path, removed)
    }

    fn remove_if_empty(&self, folder: &Path) -> io::Result<()> {
        if self.list(folder)?.is_empty() { self.remove(folder) } else { Ok(()) }
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let (volume, folder) = (&mut *self.for_change()?, name(path)?);
        if is_folder(&volume.names, folder) {
            for renaming in volume.unsynced.extract_if(.., |renaming| renaming.folder == folder) {
                renaming.apply_to(&mut volume.synced_names);
            }
        } else {
            let file = &mut *volume.file(path)?.borrow_mut();
            file.synced = file.current.clone();
        }
        Ok(())
    }
}

impl Volume {
    fn file(&self, path: &Path) -> io::Result<&Rc<RefCell<File>>> {
        match self.names.get(name(path)?) {
            Some(Inode::File(file)) => Ok(file),
            Some(Inode::Folder) => Err(ErrorKind::IsADirectory.into()),
            Some(Inode::Link(_)) | None => Err(ErrorKind::NotFound.into()),
        }
    }

    /// Changes names in the folder that holds `path`.
    fn rename(&mut self, path: &Path, names: Vec<(String, Option<Inode>)>) -> io::Result<()> {
        let renaming = Renaming { folder: folder_of(name(path)?).to_owned(), names };
        if !is_folder(&self.names, &renaming.folder) {
            return Err(ErrorKind::NotFound.into());
        }
        renaming.apply_to(&mut self.names);
        self.unsynced.push(renaming);
        Ok(())
    }
}

impl Renaming {
    fn apply_to(&self, names: &mut Names) {
        for (path, inode) in &self.names {
            match inode {
                Some(inode) => names.insert(path.clone(), inode.clone()),
                None => names.remove(path),
            };
        }
    }
}

impl File {
    fn lose_power(&mut self, random: &mut fastrand::Rng) {
        let written = &self.current.content;
        if *written != self.synced.content {
            self.synced.content = if random.bool() { written.clone() } else { written[..written.len() / 2].into() };
        }
        if random.bool() {
            self.synced.attributes.clone_from(&self.current.attributes);
        }
        self.current = self.synced.clone();
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.0.borrow_mut().locked.remove(&self.1);
    }
}

fn name(path: &Path) -> io::Result<&str> {
    path.to_str().map(|path| path.trim_end_matches('/')).ok_or_else(|| ErrorKind::InvalidFilename.into())
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn is_folder(names: &Names, path: &str) -> bool {
    path.is_empty() || matches!(names.get(path), Some(Inode::Folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every content that `/file` is seen to have after a loss of power, when it was replaced with these syncs.
    fn fates(sync_file: bool, sync_folder: bool) -> Vec<String> {
        let (draft, file) = (Path::new("/draft"), Path::new("/file"));
        let fate = |seed| {
            let disk = MemoryDisk::default();
            disk.install("/file", b"old", Attributes::default());
            disk.create(draft, &mut &b"new"[..]).unwrap();
            sync_file.then(|| disk.sync(draft).unwrap());
            disk.rename(draft, file).unwrap();
            sync_folder.then(|| disk.sync(Path::new("/")).unwrap());
            disk.lose_power(&mut fastrand::Rng::with_seed(seed));
            String::from_utf8(disk.read(file).unwrap()).unwrap()
        };
        (0..32).map(fate).collect::<BTreeSet<_>>().into_iter().collect()
    }

    #[test]
    fn only_syncing_both_file_and_folder_makes_a_replacement_certain() {
        assert_eq!(fates(false, true), ["n", "new"]);
        assert_eq!(fates(true, false), ["new", "old"]);
        assert_eq!(fates(true, true), ["new"]);
    }
}
