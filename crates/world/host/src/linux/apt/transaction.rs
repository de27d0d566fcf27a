//! Installing a staged plan, and taking it back.

use std::{path::Path, time::Duration};

use refit_model::Format;
use serde::{Deserialize, Serialize};

use super::{
    Apt,
    cache::{Cache, Deb},
    dpkg::Dpkg,
};
use crate::{Error, Wanted, durable, linux::LinuxDisk};

const BEFORE: &str = "before.json";

/// How the packages that an install touches stood. Durable before the first change, beside the old archives.
#[derive(Default, Serialize, Deserialize)]
struct Before {
    format: Format<1>,
    installed: Vec<Deb>,
    absent: Vec<String>,
    /// dpkg takes the hold off a package that it installs.
    held: Vec<String>,
}

pub fn install(apt: &Apt, wanted: Wanted, cache: &Cache, kept: &Path, timeout: Duration) -> Result<(), Error> {
    let plan = cache.staged_plan(wanted)?;
    let dpkg = Dpkg::open(apt, timeout)?;
    let database = apt.database()?;
    let mut before: Before = durable::read_json(&LinuxDisk, &kept.join(BEFORE))?.unwrap_or_default();
    let mut due = Vec::new();
    for deb in plan.debs {
        let installed = database.deb(&deb.name);
        // Since staging, an earlier step or the administrator may have taken a dependency further.
        let is_overtaken = match &installed {
            Some(installed) if !wanted.names.contains(&deb.name) => apt.is_newer(installed, &deb)?,
            _ => false,
        };
        if is_overtaken || database.is_complete(&deb) {
            continue;
        }
        if !before.knows(&deb.name) {
            before.held.extend(database.is_held(&deb.name).then(|| deb.name.clone()));
            match installed {
                Some(old) => before.installed.push(keep(old, cache, kept)?),
                None => before.absent.push(deb.name.clone()),
            }
        }
        due.push(deb);
    }
    durable::write_json(&LinuxDisk, &kept.join(BEFORE), &before)?;
    let installed = dpkg.install(&due, cache.folder());
    installed.and(dpkg.hold(&before.held))?;
    mark_as_dependencies(apt, &before.absent)
}

pub fn revert(apt: &Apt, kept: &Path, timeout: Duration) -> Result<(), Error> {
    let Some(before) = durable::read_json::<Before>(&LinuxDisk, &kept.join(BEFORE))? else { return Ok(()) };
    let dpkg = Dpkg::open(apt, timeout)?;
    // Added packages go first, since they may break the old ones or have taken over their files.
    let removed = dpkg.remove(&before.absent);
    let installed = dpkg.install(&before.installed, kept);
    installed.and(removed).and(dpkg.hold(&before.held))
}

impl Before {
    /// After a crash, a package may no longer be as it was.
    fn knows(&self, name: &str) -> bool {
        self.installed.iter().map(|deb| &deb.name).chain(&self.absent).any(|known| known == name)
    }
}

fn keep(old: Deb, cache: &Cache, kept: &Path) -> Result<Deb, Error> {
    if !cache.has(&old) {
        let Deb { name, version } = old;
        return Err(Error::Packages(format!("{name} has become {version} since it was staged; run refit again")));
    }
    durable::duplicate(&LinuxDisk, &old.archive_in(cache.folder()), &old.archive_in(kept)).map(|()| old)
}

/// As apt would have, so that `apt autoremove` takes them once nothing needs them.
fn mark_as_dependencies(apt: &Apt, names: &[String]) -> Result<(), Error> {
    if names.is_empty() {
        return Ok(());
    }
    let without_sources = ["-o", "Dir::Etc::sourcelist=/dev/null", "-o", "Dir::Etc::sourceparts=/dev/null"];
    let without_caches = ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="];
    apt.program("apt-mark").args(without_sources).args(without_caches).args(["auto"]).args(names).output().map(drop)
}
