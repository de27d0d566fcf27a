//! The slow and harmless part of each operation, done before a node is taken out of service.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
};

use refit_model::step::{Images, Op, Step, Undo};

use crate::{Disk, Error, Host, System, durable, error::During};

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn stage(&self, steps: &[Step]) -> Result<(), Error> {
        let journal = self.journal()?;
        let steps: Vec<&Step> = steps.iter().filter(|step| !journal.is_committed(&step.id)).collect();
        let ops: Vec<&Op> = steps.iter().flat_map(|step| &step.ops).collect();
        for digest in steps.iter().flat_map(|step| step.blobs()).collect::<BTreeSet<_>>() {
            durable::verify(&self.disk, &self.blob(digest), digest)?;
        }
        self.check_files(&ops)?;
        self.stage_images(&ops)?;
        self.system.install_service()
    }

    fn check_files(&self, ops: &[&Op]) -> Result<(), Error> {
        // A later step finds at a path what an earlier one has put there.
        let mut sizes = BTreeMap::new();
        let mut kept_bytes = 0;
        for op in ops {
            match op {
                Op::ReplaceFile { path, content } => {
                    let (path, blob) = (Path::new(path), self.blob(*content));
                    let (old, new) = (self.size_of(path)?, self.size_of(&blob)?);
                    kept_bytes += sizes.insert(path, new).unwrap_or(old);
                    self.check_writable(durable::folder_of(path))?;
                    self.check_room(durable::folder_of(path), new)?;
                }
                Op::Run { argv, .. } if argv.is_empty() => return Err(Error::NoProgram),
                Op::Run { undo: Undo::RestoreFiles(paths), .. } => {
                    for path in paths {
                        kept_bytes += durable::file_size(&self.disk, Path::new(path))?.unwrap_or(0);
                    }
                }
                Op::Run { .. } | Op::ImportImage { .. } | Op::PullImages { .. } | Op::RestartUnit { .. } => {}
            }
        }
        self.check_room(&self.state_dir, kept_bytes)
    }

    pub(crate) fn size_of(&self, path: &Path) -> Result<u64, Error> {
        durable::file_size(&self.disk, path)?.ok_or_else(|| Error::Absent(path.to_owned()))
    }

    /// By writing, since permissions tell nothing of a read-only mount or an immutable folder.
    fn check_writable(&self, folder: &Path) -> Result<(), Error> {
        let trial = folder.join(".refit-trial");
        let created = self.disk.remove(&trial).and_then(|()| self.disk.create(&trial, &mut io::empty()));
        created.during("write in", folder)?;
        durable::remove(&self.disk, &trial)
    }

    fn check_room(&self, folder: &Path, needed: u64) -> Result<(), Error> {
        match self.disk.free_bytes(folder).during("inspect", folder)? {
            free if free < needed => Err(Error::NoRoom { folder: folder.to_owned(), free, needed }),
            _ => Ok(()),
        }
    }

    fn stage_images(&self, ops: &[&Op]) -> Result<(), Error> {
        let (mut imported, mut wanted) = (BTreeSet::new(), BTreeSet::new());
        for op in ops {
            match op {
                Op::ImportImage { archive, .. } if imported.insert(archive) => {
                    self.system.import_images(&self.blob(*archive))?;
                }
                Op::PullImages { images: Images::Named(names) } => wanted.extend(names.iter().cloned()),
                Op::PullImages { images: Images::ListedBy { program, args, input } } => {
                    let listed = self.system.ask(&self.blob(*program), args, input)?;
                    wanted.extend(listed.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned));
                }
                Op::ImportImage { .. } | Op::ReplaceFile { .. } | Op::Run { .. } | Op::RestartUnit { .. } => {}
            }
        }
        for image in wanted {
            if !self.system.has_image(&image)? {
                self.system.pull_image(&image)?;
            }
        }
        Ok(())
    }
}
