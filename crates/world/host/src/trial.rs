//! Running a program of the target release before it is installed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use refit_model::{
    request::{Trial, TrialOutput},
    step::NewProgram,
};

use crate::{Disk, Error, Host, Kind, Packages, System, error::During, scratch::Scratch};

const MAX_BYTES: u64 = 4 << 20;
const MAX_PATHS: usize = 1000;

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn try_out(&self, trial: &Trial) -> Result<TrialOutput, Error> {
        let lock = self.state_dir.join("trial.lock");
        let _lock = self.disk.lock(&lock).during("lock", &lock)?;
        let folder = Scratch::create(&self.disk, self.state_dir.join("trial"), &BTreeMap::new())?;
        let [cache, unpacked, scratch] = ["packages", "unpacked", "scratch"].map(|name| folder.path().join(name));
        let scratch = Scratch::create(&self.disk, scratch, &trial.files)?;
        let program = self.new_program(&trial.program, &cache, &unpacked)?;

        let stdout = self.system.ask(&program, &scratch.expand_all(&trial.args), &trial.hidden, "")?;
        Ok(TrialOutput { stdout, files: self.read_texts(&scratch, &trial.read)? })
    }

    /// Where it can be run from. A packaged one is put in the folder `unpacked`.
    pub(crate) fn new_program(&self, program: &NewProgram, cache: &Path, unpacked: &Path) -> Result<PathBuf, Error> {
        match program {
            NewProgram::Blob(digest) => Ok(self.blob(*digest)),
            NewProgram::Installed(path) => Ok(path.into()),
            NewProgram::Packaged { package, version, path } => {
                self.system.packages().unpack(package, version, cache, unpacked)?;
                Ok(unpacked.join(path.trim_start_matches('/')))
            }
        }
    }

    /// Passes over links, and files that are not text.
    fn read_texts(&self, scratch: &Scratch<D>, paths: &[String]) -> Result<BTreeMap<String, String>, Error> {
        let mut unread: Vec<PathBuf> = paths.iter().map(|path| scratch.expand(path).into()).collect();
        let (mut texts, mut paths_seen, mut bytes_seen) = (BTreeMap::new(), 0, 0_u64);
        while let Some(path) = unread.pop() {
            let kind = self.disk.kind(&path).during("inspect", &path)?;
            paths_seen += 1;
            if let Some(Kind::File { bytes }) = kind {
                bytes_seen = bytes_seen.saturating_add(bytes);
            }
            match kind {
                _ if paths_seen > MAX_PATHS || bytes_seen > MAX_BYTES => return Err(Error::TooMuchToRead(path)),
                Some(Kind::Folder) => unread.extend(self.disk.list(&path).during("list", &path)?),
                Some(Kind::File { .. }) => {
                    if let Ok(text) = String::from_utf8(self.disk.read(&path).during("read", &path)?) {
                        texts.insert(scratch.abbreviate(&path), text);
                    }
                }
                Some(Kind::Other) | None => {}
            }
        }
        Ok(texts)
    }
}
