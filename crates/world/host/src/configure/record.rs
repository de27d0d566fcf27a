//! The host's own record of its configuration, and of what that has replaced. No tidying touches it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use refit_model::{Digest, Format, machine::Configuration};
use serde::{Deserialize, Serialize};

use super::{Contents, accounts::FoundKeys, files::Found, holds_any, units::UnitLinks};
use crate::{Disk, Error, Host, System, durable};

const FOLDER: &str = "machine";
const RECORD: &str = "record.json";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: Format<1>,
    pub configuration: Configuration,
    /// During an operation, also those of the configuration to come.
    pub originals: Originals,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Originals {
    pub paths: BTreeMap<String, Found>,
    /// Those that refit has made.
    pub folders: BTreeSet<PathBuf>,
    pub units: BTreeMap<String, UnitLinks>,
    pub ssh_keys: Option<FoundKeys>,
    pub password_hash: Option<Digest>,
    pub os_image: Option<String>,
}

impl Record {
    /// Forgets the originals that are back.
    pub fn arrived_at(self, to: &Configuration) -> Self {
        let mut originals = self.originals;
        originals.paths.retain(|path, _| to.paths.contains_key(path));
        originals.folders.retain(|folder| holds_any(folder, to));
        originals.units.retain(|unit, _| to.units.contains_key(unit));
        originals.ssh_keys.take_if(|_| to.ssh_keys.is_none());
        originals.password_hash.take_if(|_| to.password_hash.is_none());
        originals.os_image.take_if(|_| to.os_image.is_none());
        Self { format: Format, configuration: to.clone(), originals }
    }
}

impl Originals {
    pub fn contents(&self) -> Vec<Digest> {
        let files = self.paths.values().chain(self.ssh_keys.iter().map(|keys| &keys.file));
        files.filter_map(Found::content).chain(self.password_hash).collect()
    }
}

impl<D: Disk, S: System> Host<D, S> {
    /// A rehearsal reads that of another `state_dir` than its own.
    pub(super) fn record(&self, state_dir: &Path) -> Result<Option<Record>, Error> {
        durable::read_json(&self.disk, &state_dir.join(FOLDER).join(RECORD))
    }

    pub(super) fn original_contents(&self) -> Contents<'_, D> {
        self.contents(self.originals_folder())
    }

    /// `source` has the contents of any originals that are new to the record. `None` removes it.
    pub(super) fn save_record(&self, record: Option<&Record>, source: &Contents<D>) -> Result<(), Error> {
        let folder = self.state_dir.join(FOLDER);
        let Some(record) = record else {
            return durable::remove(&self.disk, &folder.join(RECORD))
                .and_then(|()| durable::remove(&self.disk, &folder));
        };
        durable::create_folder(&self.disk, &folder)?;
        durable::create_folder(&self.disk, &self.originals_folder())?;
        let (contents, needed) = (self.original_contents(), record.originals.contents());
        contents.take_from(source, &needed)?;
        durable::write_json(&self.disk, &folder.join(RECORD), record)?;
        contents.retain(&needed)
    }

    fn originals_folder(&self) -> PathBuf {
        self.state_dir.join(FOLDER).join("originals")
    }
}
