//! All that an operation will change, as it was. Noted once, since after a crash the host is half way.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use refit_model::{Digest, Format, machine::Configuration};
use serde::{Deserialize, Serialize};

use super::{BootChange, Configure, Record, accounts::FoundKeys, files::Found, units::Links};
use crate::{Disk, Error, Host, Os, System, durable, kept::Kept};

const NOTE: &str = "before.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Before {
    format: Format<1>,
    /// The fingerprint that the operation leads to.
    to: Digest,
    pub record: Option<Record>,
    pub paths: BTreeMap<String, Found>,
    pub missing_folders: BTreeSet<PathBuf>,
    pub units: BTreeSet<String>,
    /// Of all units, since only the new files tell which go with those.
    pub links: Links,
    pub keys: Option<FoundKeys>,
    pub password: Option<Digest>,
    pub boot: Option<BootChange>,
}

impl Before {
    /// Whether no other operation has come since.
    pub fn leads_to(&self, now: &Record) -> bool {
        [self.to, self.configuration().fingerprint()].contains(&now.configuration.fingerprint())
    }

    pub fn configuration(&self) -> Configuration {
        self.record.as_ref().map(|record| record.configuration.clone()).unwrap_or_default()
    }

    /// What is found where refit has not written yet is the original.
    pub fn record_with_originals(&self, to: &Configuration) -> Record {
        let mut record = self.record.clone().unwrap_or_default();
        let originals = &mut record.originals;
        for (path, found) in self.paths.iter().filter(|(path, _)| to.paths.contains_key(*path)) {
            originals.paths.entry(path.clone()).or_insert_with(|| found.clone());
        }
        originals.folders.extend(self.missing_folders.iter().filter(|it| super::holds_any(it, to)).cloned());
        originals.ssh_keys = originals.ssh_keys.take().or_else(|| self.keys.clone());
        originals.password_hash = originals.password_hash.or(self.password);
        originals.os_image = originals.os_image.take().or_else(|| self.boot.as_ref()?.before.image.clone());
        record
    }
}

impl<D: Disk, S: System> Host<D, S> {
    pub(super) fn read_before(&self, kept: &Kept<D>) -> Result<Option<Before>, Error> {
        durable::read_json(&self.disk, &kept.notes().join(NOTE))
    }

    pub(super) fn note_before(&self, kept: &Kept<D>, op: Configure) -> Result<Before, Error> {
        let (stored, to) = (self.record(&self.state_dir)?, op.to.fingerprint());
        let record = stored.clone().unwrap_or_default();
        match self.read_before(kept)? {
            Some(before) if before.to == to && before.leads_to(&record) => return Ok(before),
            // Of an attempt that stalled, before other work was done.
            Some(_) => durable::remove(&self.disk, &kept.notes().join(NOTE))?,
            None => {}
        }
        let changes = self.changes(&record, op, &self.state_dir)?;
        let contents = self.contents(kept.prepare_notes()?);
        contents.take_from(&self.original_contents(), &record.originals.contents())?;

        let (mut paths, mut missing_folders) = (BTreeMap::new(), BTreeSet::new());
        for path in &changes.paths {
            missing_folders.extend(self.missing_folders(Path::new(path))?);
            let found = self.find(Path::new(path))?;
            found.content().map_or(Ok(()), |content| contents.add_file(Path::new(path), content))?;
            paths.insert(path.clone(), found);
        }
        let (mut keys, mut password) = (None, None);
        if let Some(core) = self.core_for(&changes, op.to)? {
            keys = changes.ssh_keys.then(|| self.keep_keys(&core, &contents)).transpose()?;
            let keep_password = || contents.add(self.system.os().password_hash(&core.name)?.as_bytes());
            password = changes.password_hash.then(keep_password).transpose()?;
        }
        let boot = self.plan_boot(&record, op.to, &changes)?;
        let (units, links) = (changes.units, self.links()?);
        let before =
            Before { format: Format, to, record: stored, paths, missing_folders, units, links, keys, password, boot };
        durable::write_json(&self.disk, &kept.notes().join(NOTE), &before).map(|()| before)
    }
}
