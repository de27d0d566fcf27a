//! Hands each request to what manages this host's snapshots.

mod rpm_ostree;
mod transactional;

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{program::is_installed, rpm::Rpm};
use crate::{Boot, Error, Repository, Snapshots, Wanted, error::During};
use rpm_ostree::RpmOstree;
use transactional::Transactional;

/// For commands that write boot entries, or sync a whole file system.
const TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub struct NativeSnapshots {
    rpm_ostree: RpmOstree,
    transactional: Transactional,
}

impl NativeSnapshots {
    /// What the programs print is appended to `log`.
    pub fn new(log: PathBuf) -> Self {
        let rpm = || Rpm::new("/".into(), log.clone(), [].into());
        Self { rpm_ostree: RpmOstree { rpm: rpm() }, transactional: Transactional { rpm: rpm() } }
    }

    fn manager(&self) -> Result<&dyn Snapshots, Error> {
        if Path::new("/run/ostree-booted").exists() {
            Ok(&self.rpm_ostree)
        } else if is_installed("tukit") {
            Ok(&self.transactional)
        } else {
            Err(Error::Packages(
                "a snapshot needs rpm-ostree, or transactional-update 3 or later; upgrade this node by hand".to_owned(),
            ))
        }
    }
}

impl Snapshots for NativeSnapshots {
    fn boot(&self) -> Result<Boot, Error> {
        self.manager()?.boot()
    }

    fn runs(&self, wanted: Wanted) -> Result<bool, Error> {
        self.manager()?.runs(wanted)
    }

    fn download(&self, wanted: Wanted, cache: &Path) -> Result<(), Error> {
        self.manager()?.download(wanted, cache)
    }

    fn create(&self, wanted: Wanted, cache: &Path, kept: &Path, timeout: Duration) -> Result<String, Error> {
        self.manager()?.create(wanted, cache, kept, timeout)
    }

    fn discard(&self, wanted: Wanted) -> Result<(), Error> {
        self.manager()?.discard(wanted)
    }

    fn reboot_into(&self, snapshot: &str) -> Result<(), Error> {
        let asked = self.manager()?.reboot_into(snapshot);
        super::systemd::unless_shutting_down(asked)
    }

    fn settle(&self, wanted: Wanted, cache: &Path, kept: &Path) -> Result<Option<Repository>, Error> {
        self.manager()?.settle(wanted, cache, kept)
    }
}

pub fn boot_id() -> Result<String, Error> {
    let path = Path::new("/proc/sys/kernel/random/boot_id");
    Ok(fs::read_to_string(path).during("read", path)?.trim().to_owned())
}
