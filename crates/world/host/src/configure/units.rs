//! Whether units are enabled. systemctl sets that, and the links that it changes are what is kept and put back: that
//! needs no unit file, and also brings back links that someone has made by hand.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use refit_model::{
    host::UNIT_FOLDER,
    machine::{Configuration, Enablement},
};
use serde::{Deserialize, Serialize};

use super::{Before, Contents, Record, files::MASK};
use crate::{Disk, Error, Host, Kind, Os, System, UnitFile, durable, error::During, os::full_unit_name};

const DEPENDENCY_FOLDERS: [&str; 3] = ["wants", "requires", "upholds"];

/// Targets by path.
pub type Links = BTreeMap<PathBuf, PathBuf>;

#[derive(Clone, Serialize, Deserialize)]
pub struct UnitLinks {
    /// The unit, and those that are enabled along with it.
    family: BTreeSet<String>,
    links: Links,
}

/// Whether the path is that unit's file, or its template's.
pub fn defines(path: &str, unit: &str) -> bool {
    is_named_for(Path::new(path), unit, "")
}

/// The same, or a drop-in of either.
pub fn shapes(path: &str, unit: &str) -> bool {
    defines(path, unit) || is_named_for(durable::folder_of(Path::new(path)), unit, ".d")
}

fn is_named_for(path: &Path, unit: &str, ending: &str) -> bool {
    let unit = full_unit_name(unit);
    let template =
        unit.split_once('@').zip(unit.rsplit_once('.')).map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
    template.into_iter().chain([unit]).any(|name| path.ends_with(format!("systemd/system/{name}{ending}")))
}

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn require_systemd(&self) -> Result<(), Error> {
        self.system.os().has_systemd().then_some(()).ok_or(Error::NoSystemd)
    }

    /// For when the files are written.
    pub(super) fn configure_units(
        &self,
        before: &Before,
        to: &Configuration,
        record: &mut Record,
        contents: &Contents<D>,
    ) -> Result<(), Error> {
        if before.units.is_empty() {
            return Ok(());
        }
        let wanted = || before.units.iter().filter_map(|unit| to.units.get_key_value(unit));
        for (unit, _) in wanted() {
            record.originals.units.entry(unit.clone()).or_insert_with(|| among(&before.links, self.family_of(unit)));
        }
        self.save_record(Some(record), contents)?;

        let is_managed = |path: &Path| {
            let name = path.file_name().and_then(|name| name.to_str());
            name.is_some_and(|name| to.units.contains_key(name)) || to.paths.keys().any(|it| Path::new(it) == path)
        };
        let mut leaving = record.originals.units.iter().filter(|(unit, _)| !to.units.contains_key(*unit));
        leaving.try_for_each(|(_, original)| self.restore_links(original, is_managed))?;
        let os = self.system.os();
        for (unit, &enablement) in wanted() {
            // Such a unit starts at no boot, and systemctl would refuse to say so once more.
            let is_out = matches!(os.unit_file(unit)?, UnitFile::Absent | UnitFile::Masked);
            if enablement == Enablement::Enabled || !is_out {
                os.set_enablement(unit, enablement)?;
            }
        }
        self.sync_links()
    }

    /// For while the new files are still there to tell each unit's family.
    pub(super) fn unconfigure_units(&self, before: &Before) -> Result<(), Error> {
        if before.units.is_empty() {
            return Ok(());
        }
        let originals = before.record.iter().flat_map(|record| &record.originals.units);
        let known = originals.filter(|(unit, _)| before.units.contains(*unit)).flat_map(|(_, it)| it.family.clone());
        let family = before.units.iter().flat_map(|unit| self.family_of(unit)).chain(known).collect();
        self.restore_links(&among(&before.links, family), |path| before.paths.keys().any(|it| Path::new(it) == path))?;
        self.sync_links()
    }

    /// All but masks.
    pub(super) fn links(&self) -> Result<Links, Error> {
        let mut links = Links::new();
        for folder in self.link_folders()? {
            for path in self.disk.list(&folder).during("list", &folder)? {
                let target = self.disk.link_target(&path).during("inspect", &path)?;
                links.extend(target.filter(|target| target != Path::new(MASK)).map(|target| (path, target)));
            }
        }
        Ok(links)
    }

    fn link_folders(&self) -> Result<Vec<PathBuf>, Error> {
        let top = self.system.os().place(UNIT_FOLDER);
        if !durable::exists(&self.disk, &top)? {
            return Ok(Vec::new());
        }
        let mut folders = self.disk.list(&top).during("list", &top)?;
        folders.retain(|it| is_dependency_folder(it) && matches!(self.disk.kind(it), Ok(Some(Kind::Folder))));
        folders.push(top);
        Ok(folders)
    }

    fn sync_links(&self) -> Result<(), Error> {
        self.link_folders()?.iter().try_for_each(|folder| self.disk.sync(folder).during("sync", folder))
    }

    fn family_of(&self, unit: &str) -> BTreeSet<String> {
        let (mut family, mut unseen) = (BTreeSet::new(), vec![unit.to_owned()]);
        while let Some(unit) = unseen.pop() {
            if family.insert(unit.clone()) {
                unseen.extend(self.system.os().companions(&unit));
            }
        }
        family
    }

    fn restore_links(&self, wanted: &UnitLinks, is_spared: impl Fn(&Path) -> bool) -> Result<(), Error> {
        let found = among(&self.links()?, wanted.family.clone()).links;
        for (path, target) in wanted.links.iter().filter(|(path, to)| !is_spared(path) && found.get(*path) != Some(to))
        {
            // A file or a mask that has taken its place since is someone else's.
            let is_taken = durable::exists(&self.disk, path)? && !self.links()?.contains_key(path);
            if !is_taken {
                self.put_link(path, target)?;
            }
        }
        for path in found.keys().filter(|path| !is_spared(path) && !wanted.links.contains_key(*path)) {
            self.disk.remove(path).during("remove", path)?;
            let folder = durable::folder_of(path);
            if is_dependency_folder(folder) {
                self.disk.remove_if_empty(folder).during("remove", folder)?;
            }
        }
        Ok(())
    }
}

fn is_dependency_folder(path: &Path) -> bool {
    path.extension().is_some_and(|ending| DEPENDENCY_FOLDERS.iter().any(|it| ending == *it))
}

/// An alias has only its target to tell whose it is.
fn among(links: &Links, family: BTreeSet<String>) -> UnitLinks {
    let is_member = |path: &Path| path.file_name().and_then(|name| name.to_str()).is_some_and(|it| family.contains(it));
    let mut links = links.clone();
    links.retain(|path, target| is_member(path) || is_member(target));
    UnitLinks { family, links }
}
