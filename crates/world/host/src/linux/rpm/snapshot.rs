//! RPMs that go into a snapshot. The previous snapshot is their undo, so the old packages are not needed.

use std::path::Path;

use refit_model::Format;
use serde::{Deserialize, Serialize};

use super::{EXTENSION, Rpm, locks, transaction::REPLACE, version};
use crate::{
    Error, Repository, Wanted, durable,
    linux::{
        LinuxDisk,
        packaging::{Cache, Installed, NO_RESTARTS, Package},
        program::Program,
    },
};

const REPLACED: &str = "rpms-replaced.json";

/// The packages that were installed before, whose versions the locks name.
#[derive(Default, Serialize, Deserialize)]
struct Replaced {
    format: Format<1>,
    packages: Vec<Package>,
}

impl Rpm {
    /// Whether some of these are installed, and each of those at that version.
    pub fn has(&self, wanted: Wanted) -> Result<bool, Error> {
        let (database, version) = (self.database()?, version::spelled(wanted.version));
        let installed: Vec<Package> = wanted.names.iter().filter_map(|name| database.get(name)).collect();
        Ok(!installed.is_empty() && installed.iter().all(|package| package.upstream() == version))
    }

    pub fn fetch_for_snapshot(&self, wanted: Wanted, cache: &Path) -> Result<(), Error> {
        self.fetch_new(wanted, &Cache::create(cache, EXTENSION)?)
    }

    /// `rpm` is one that works on a copy of the running system.
    pub fn install_elsewhere(&self, rpm: Program, wanted: Wanted, cache: &Path, kept: &Path) -> Result<(), Error> {
        let (database, cache) = (self.database()?, Cache::create(cache, EXTENSION)?);
        let mut plan = cache.staged_plan(wanted)?;
        // Since staging, an update of the system may have taken a dependency further.
        plan.packages.retain(|new| {
            let is_overtaken = |old: Package| version::compare(&old.version, &new.version).is_ge();
            wanted.names.contains(&new.name) || !database.get(&new.name).is_some_and(is_overtaken)
        });
        durable::write_json(
            &LinuxDisk,
            &kept.join(REPLACED),
            &Replaced { format: Format, packages: plan.replaced(&database) },
        )?;
        let archives = plan.packages.iter().map(|package| cache.archive(package));
        rpm.envs([NO_RESTARTS]).args(REPLACE).args(["--"]).args(archives).log_to(&self.log)
    }

    /// Once that copy runs: moves its version locks, and says which repository must follow.
    pub fn follow_snapshot(&self, wanted: Wanted, cache: &Path, kept: &Path) -> Result<Option<Repository>, Error> {
        let plan = Cache::create(cache, EXTENSION)?.staged_plan(wanted)?;
        let replaced: Replaced = durable::read_json(&LinuxDisk, &kept.join(REPLACED))?.unwrap_or_default();
        for edit in locks::edits(&self.root, &replaced.packages, &plan.packages)? {
            durable::rewrite(&LinuxDisk, &edit.file, &edit.new)?;
        }
        Ok(plan.repository)
    }
}
