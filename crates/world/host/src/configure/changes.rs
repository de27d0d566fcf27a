//! Which items an operation touches. All others stay as they are.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    path::{Component, Path, PathBuf},
};

use refit_model::{
    host::OWN_SERVICE,
    machine::{Configuration, Item},
};

use super::{Configure, Record, units};
use crate::{Disk, Error, Host, System};

/// As Linux has it.
const MAX_LINKS: usize = 40;

pub struct Changes {
    pub paths: BTreeSet<String>,
    pub units: BTreeSet<String>,
    pub ssh_keys: bool,
    pub password_hash: bool,
    pub kernel_arguments: bool,
    pub os_image: bool,
}

impl<D: Disk, S: System> Host<D, S> {
    /// Refuses an operation that is not meant for this host as it stands.
    pub(super) fn changes(&self, record: &Record, op: Configure, state_dir: &Path) -> Result<Changes, Error> {
        self.require_systemd()?;
        let (has, to) = (&record.configuration, op.to);
        if op.from.is_some_and(|from| ![from, to.fingerprint()].contains(&has.fingerprint())) {
            let name = if has.name.is_empty() { "no configuration" } else { &has.name };
            return Err(Error::OtherConfiguration(name.to_owned()));
        }
        to.paths.keys().try_for_each(|path| check_path(path, state_dir))?;
        self.require_one_name_each(has.paths.keys().chain(to.paths.keys()).collect())?;
        if to.units.contains_key(OWN_SERVICE) {
            return Err(Error::RefitsOwn(OWN_SERVICE.to_owned()));
        }
        let drift = if op.repairs { self.drift(has)? } else { Vec::new() };
        Ok(Changes::between(record, to, &drift.into_iter().map(|drift| drift.item).collect()))
    }

    /// Under a second name, as `/lib/x` is for `/usr/lib/x`, refit's own content would pass for the original.
    fn require_one_name_each(&self, names: BTreeSet<&String>) -> Result<(), Error> {
        let mut seen = BTreeMap::new();
        for name in names {
            if let Some(other) = seen.insert(self.through_linked_folders(Path::new(name)), name) {
                return Err(Error::Unfit(format!("{other} and {name} are one file here; keep to one of the names")));
            }
        }
        Ok(())
    }

    fn through_linked_folders(&self, path: &Path) -> PathBuf {
        let (mut found, mut links) = (PathBuf::new(), 0..MAX_LINKS);
        let mut parts = Vec::from_iter(path.iter().rev().map(OsStr::to_owned));
        while let Some(part) = parts.pop() {
            let next = found.join(&part);
            match self.disk.link_target(&next).ok().flatten() {
                _ if part == ".." => drop(found.pop()),
                Some(target) if !parts.is_empty() && links.next().is_some() => {
                    parts.extend(target.iter().rev().map(OsStr::to_owned))
                }
                _ => found = next,
            }
        }
        found
    }
}

impl Changes {
    /// An original without its item is left by an operation that stalled, and goes back too.
    fn between(record: &Record, to: &Configuration, drifted: &BTreeSet<Item>) -> Self {
        let (has, originals) = (&record.configuration, &record.originals);
        let paths = has.paths.keys().chain(to.paths.keys()).chain(originals.paths.keys()).filter(|path| {
            let wanted = to.paths.get(*path);
            wanted.is_none() || wanted != has.paths.get(*path) || drifted.contains(&Item::Path(path.to_string()))
        });
        let paths: BTreeSet<String> = paths.cloned().collect();
        let units = has.units.keys().chain(to.units.keys()).chain(originals.units.keys()).filter(|unit| {
            let wanted = to.units.get(*unit);
            wanted.is_none()
                || wanted != has.units.get(*unit)
                || drifted.contains(&Item::Unit(unit.to_string()))
                // Its `[Install]` section may be new.
                || paths.iter().any(|path| units::shapes(path, unit))
        });
        Self {
            units: units.cloned().collect(),
            ssh_keys: has.ssh_keys != to.ssh_keys
                || originals.ssh_keys.is_some() && to.ssh_keys.is_none()
                || drifted.contains(&Item::SshKeys),
            password_hash: has.password_hash != to.password_hash
                || originals.password_hash.is_some() && to.password_hash.is_none(),
            kernel_arguments: has.kernel_arguments != to.kernel_arguments || drifted.contains(&Item::KernelArguments),
            os_image: has.os_image != to.os_image
                || originals.os_image.is_some() && to.os_image.is_none()
                || drifted.contains(&Item::OsImage),
            paths,
        }
    }
}

fn check_path(path: &str, state_dir: &Path) -> Result<(), Error> {
    let is_name = |part: &str| matches!(Path::new(part).components().next(), Some(Component::Normal(_)));
    if !path.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_name)) {
        return Err(Error::Unfit(format!("cannot write {path:?}; give an absolute path with no `.`, `..` or `//`")));
    }
    let is_own = Path::new(path).starts_with(state_dir) || units::shapes(path, OWN_SERVICE);
    if is_own { Err(Error::RefitsOwn(path.to_owned())) } else { Ok(()) }
}
