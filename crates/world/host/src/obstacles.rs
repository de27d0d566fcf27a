//! What would make operations on files fail, found by trying. Staging and a rehearsal both ask here.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
};

use refit_model::{
    Digest,
    etcd::ETCD_LOG_BYTES,
    step::{Op, Undo},
};

use crate::{
    Disk, Error, Host, Kind, Packages, System,
    configure::{Configure, Write},
    durable, edit,
    error::During,
    scratch,
};

/// Hidden, so that the kubelet does not take it for a manifest.
const TRIAL: &str = ".refit-trial";
const LINKED: &str = ".refit-trial-link";

/// Follows operations in their order, since each finds what the earlier ones have left.
struct Walk<'a, D, S> {
    host: &'a Host<D, S>,
    state_dir: &'a Path,
    /// That, or the nearest folder above it that exists.
    home: &'a Path,
    blob_bytes: &'a BTreeMap<Digest, u64>,
    sizes: BTreeMap<&'a Path, u64>,
    texts: BTreeMap<&'a Path, String>,
    placed_bytes: BTreeMap<&'a Path, u64>,
    kept_bytes: u64,
    tried_folders: BTreeSet<PathBuf>,
    /// The programs that an undo has brought back so far.
    put_back: BTreeSet<String>,
    found: Vec<Error>,
}

impl<D: Disk, S: System> Host<D, S> {
    /// `state_dir` is for the blobs and the kept files, where `unsent_bytes` are yet to arrive.
    pub(crate) fn obstacles(
        &self,
        ops: &[&Op],
        state_dir: &Path,
        blob_bytes: &BTreeMap<Digest, u64>,
        unsent_bytes: u64,
    ) -> Vec<Error> {
        let home = state_dir.ancestors().find(|it| matches!(durable::exists(&self.disk, it), Ok(true)));
        let home = home.unwrap_or(state_dir);
        let mut walk = Walk {
            host: self,
            state_dir,
            home,
            blob_bytes,
            sizes: BTreeMap::new(),
            texts: BTreeMap::new(),
            placed_bytes: BTreeMap::new(),
            kept_bytes: unsent_bytes,
            tried_folders: BTreeSet::new(),
            put_back: BTreeSet::new(),
            found: Vec::new(),
        };
        walk.attempt(|walk| walk.writable(home));
        for (index, op) in ops.iter().enumerate() {
            walk.attempt(|walk| walk.follow(op, &ops[..index]));
        }
        walk.attempt(|walk| walk.room(home, walk.kept_bytes));
        walk.found
    }

    pub(crate) fn size_of(&self, path: &Path) -> Result<u64, Error> {
        durable::file_size(&self.disk, path)?.ok_or_else(|| Error::Absent(path.to_owned()))
    }
}

impl<'a, D: Disk, S: System> Walk<'a, D, S> {
    fn attempt(&mut self, check: impl FnOnce(&mut Self) -> Result<(), Error>) {
        let outcome = check(self);
        self.found.extend(outcome.err());
    }

    fn follow(&mut self, op: &'a Op, earlier: &[&Op]) -> Result<(), Error> {
        let (host, disk) = (self.host, &self.host.disk);
        let bytes_of = |blob| self.blob_bytes.get(blob).copied().unwrap_or_default();
        match op {
            Op::ReplaceFile { path, content } => {
                let (path, new) = (Path::new(path), bytes_of(content));
                let old = host.size_of(path)?;
                if let Some(package) = host.system.packages().owner(path)? {
                    return Err(Error::Owned { path: path.to_owned(), package });
                }
                self.kept_bytes += self.sizes.insert(path, new).unwrap_or(old);
                self.swappable(path)?;
                self.room(durable::folder_of(path), new)
            }
            Op::EditFile { path, from, to } => {
                let path = Path::new(path);
                let text = self.texts.remove(path).map_or_else(|| host.editable_text(path), Ok)?;
                self.texts.insert(path, edit::replace_once(path, &text, from, to)?);
                self.swappable(path)
            }
            Op::PlaceFile { path, content } => {
                let (path, new) = (Path::new(path), bytes_of(content));
                let mut folder = durable::folder_of(path);
                if !durable::exists(disk, folder)? {
                    folder = durable::folder_of(folder);
                }
                self.writable(folder)?;
                self.set_aside(path)?;
                let copied = if self.can_link(self.home, folder)? { 0 } else { new };
                let placed = self.placed_bytes.entry(folder).and_modify(|sum| *sum += copied).or_insert(copied);
                let needed = *placed;
                self.room(folder, needed)
            }
            Op::Configure { to, from, repairs } => {
                let mut written = BTreeMap::new();
                for write in host.vet_configuration(Configure { to, from: *from, repairs: *repairs }, self.state_dir)? {
                    self.attempt(|walk| walk.configured(write?, &mut written));
                }
                Ok(())
            }
            Op::Refresh { what } => host.vet_refresh(what, earlier),
            Op::RemoveFile { path } => self.set_aside(Path::new(path)),
            Op::InstallPackages { names, .. } => {
                for file in host.system.packages().files(names)? {
                    self.attempt(|walk| walk.packaged(&file));
                }
                Ok(())
            }
            Op::Run { argv, .. } if argv.is_empty() => Err(Error::NoProgram),
            Op::Run { files, undo, writes, .. } => {
                files.keys().try_for_each(|name| scratch::check_name(name))?;
                let restored = if let Undo::RestoreFiles(paths) = undo { paths.as_slice() } else { &[] };
                for path in restored {
                    self.kept_bytes += durable::file_size(disk, Path::new(path))?.unwrap_or(0);
                }
                writes.iter().chain(restored).for_each(|path| self.attempt(|walk| walk.written(Path::new(path))));
                Ok(())
            }
            Op::Undo { step, .. } => {
                let Some(entry) = host.to_undo(step)? else { return Ok(()) };
                host.require_unchanged(&entry, &mut self.put_back)?;
                for op in &entry.step.ops {
                    match op {
                        Op::ReplaceFile { path, .. } | Op::EditFile { path, .. } => self.written(Path::new(path))?,
                        Op::Run { undo: Undo::RestoreFiles(paths), .. } => {
                            paths.iter().try_for_each(|path| self.written(Path::new(path)))?
                        }
                        _ => {}
                    }
                }
                Ok(())
            }
            Op::Move { from, .. } => self.written(durable::folder_of(Path::new(from))),
            Op::RestoreEtcd { snapshot, folder, .. } => {
                let existing = Path::new(folder).ancestors().find(|it| matches!(durable::exists(disk, it), Ok(true)));
                self.room(existing.unwrap_or(self.home), bytes_of(snapshot).saturating_add(ETCD_LOG_BYTES))
            }
            Op::StopUnit { .. }
            | Op::ReleaseUnit { .. }
            | Op::EndProgram { .. }
            | Op::RunUnitOnce { .. }
            | Op::InstallInSnapshot { .. }
            | Op::RebootIfRequired { .. }
            | Op::Reboot { .. }
            | Op::PointOfNoReturn
            | Op::Linger { .. }
            | Op::ImportImage { .. }
            | Op::PullImages { .. }
            | Op::RestartUnit { .. }
            | Op::Expect { .. } => Ok(()),
        }
    }

    /// Errors name the configuration's own path. Which folders above it exist differs from host to host.
    fn configured(&mut self, write: Write, written: &mut BTreeMap<PathBuf, u64>) -> Result<(), Error> {
        let (disk, Write { path, folder, is_file_now, new }) = (&self.host.disk, write);
        let in_its_name = |error| match error {
            Error::Obstructed { obstruction, .. } => Error::Obstructed { path: path.clone(), obstruction },
            Error::Unwritable { source, .. } => Error::Unwritable { folder: durable::folder_of(&path).into(), source },
            other => other,
        };
        if is_file_now {
            self.unobstructed(&path)?;
            self.kept_bytes += self.host.size_of(&path)?;
        }
        self.unobstructed(&folder).map_err(in_its_name)?;
        let label =
            |trial: &Path| new.as_ref().map_or(Ok(()), |(_, attributes)| disk.set_attributes(trial, attributes));
        let labelled = self.with_trial_file(&folder, label).map_err(in_its_name)?;
        labelled.map_err(|source| Error::Unlabelled { path: path.clone(), source })?;
        let needed = written.entry(folder.clone()).or_default();
        *needed += new.and_then(|(content, _)| self.blob_bytes.get(&content).copied()).unwrap_or_default();
        self.room(&folder, *needed)
    }

    /// A file or a folder that another program will write.
    fn written(&mut self, path: &Path) -> Result<(), Error> {
        let (disk, folder) = (&self.host.disk, durable::folder_of(path));
        match disk.kind(path).during("inspect", path)? {
            Some(Kind::Folder) => self.writable(path),
            Some(Kind::File { .. }) => self.unobstructed(path).and_then(|()| self.writable(folder)),
            None if durable::exists(disk, folder)? => self.writable(folder),
            Some(Kind::Other) | None => Ok(()),
        }
    }

    /// Only a package's programs are sure to be replaced. Its settings may well have been locked on purpose.
    fn packaged(&mut self, file: &Path) -> Result<(), Error> {
        let disk = &self.host.disk;
        let is_program = matches!(disk.kind(file), Ok(Some(Kind::File { .. })))
            && disk.attributes(file).during("inspect", file)?.mode & 0o111 != 0;
        if is_program { self.written(file) } else { Ok(()) }
    }

    /// Whether a new file can take its place, with its owner, mode and SELinux label.
    fn swappable(&mut self, path: &Path) -> Result<(), Error> {
        let disk = &self.host.disk;
        self.unobstructed(path)?;
        self.unobstructed(durable::folder_of(path))?;
        let attributes = disk.attributes(path).during("inspect", path)?;
        let labelled = self.with_trial_file(durable::folder_of(path), |trial| disk.set_attributes(trial, &attributes));
        labelled?.map_err(|source| Error::Unlabelled { path: path.to_owned(), source })
    }

    fn set_aside(&mut self, path: &Path) -> Result<(), Error> {
        let Some(bytes) = durable::file_size(&self.host.disk, path)? else { return Ok(()) };
        self.unobstructed(path)?;
        self.writable(durable::folder_of(path))?;
        self.kept_bytes += if self.can_link(durable::folder_of(path), self.home)? { 0 } else { bytes };
        Ok(())
    }

    /// By writing, since permissions tell nothing of a security module or a quota. Each folder fails only once.
    fn writable(&mut self, folder: &Path) -> Result<(), Error> {
        if !self.tried_folders.insert(folder.to_owned()) {
            return Ok(());
        }
        self.unobstructed(folder)?;
        self.with_trial_file(folder, |_| ())
    }

    /// Comes before any trial file, which an append-only folder would take and not give up again.
    fn unobstructed(&self, path: &Path) -> Result<(), Error> {
        let found = self.host.disk.obstruction(path);
        found.map_or(Ok(()), |obstruction| Err(Error::Obstructed { path: path.to_owned(), obstruction }))
    }

    fn can_link(&self, from: &Path, to: &Path) -> Result<bool, Error> {
        let (disk, link) = (&self.host.disk, to.join(LINKED));
        self.unobstructed(from).and_then(|()| self.unobstructed(to))?;
        let linked = self.with_trial_file(from, |trial| disk.remove(&link).and_then(|()| disk.link(trial, &link)))?;
        durable::remove(disk, &link).map(|()| linked.is_ok())
    }

    fn with_trial_file<T>(&self, folder: &Path, work: impl FnOnce(&Path) -> T) -> Result<T, Error> {
        let (disk, trial) = (&self.host.disk, folder.join(TRIAL));
        let created = disk.remove(&trial).and_then(|()| disk.create(&trial, &mut io::empty()));
        created.map_err(|source| Error::Unwritable { folder: folder.to_owned(), source })?;
        let outcome = work(&trial);
        durable::remove(disk, &trial).map(|()| outcome)
    }

    fn room(&self, folder: &Path, needed: u64) -> Result<(), Error> {
        match self.host.disk.free_bytes(folder).during("inspect", folder)? {
            free if free < needed => Err(Error::NoRoom { folder: folder.to_owned(), free, needed }),
            _ => Ok(()),
        }
    }
}
