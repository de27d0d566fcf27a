//! Moving packages and their repository together, there and back.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use refit_model::Format;
use serde::{Deserialize, Serialize};

use crate::{Disk, Error, Host, Packages, System, Wanted, durable, kept::Kept};

/// Among what is kept of packages: the path of the repository's file.
const REPOSITORY_NOTE: &str = "repository.json";

#[derive(Serialize, Deserialize)]
struct Note {
    format: Format<1>,
    file: String,
}

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn package_cache(&self) -> PathBuf {
        self.state_dir.join("packages")
    }

    pub(crate) fn install_packages(&self, wanted: Wanted, kept: &Kept<D>, timeout: Duration) -> Result<(), Error> {
        let (packages, cache, folder) = (self.system.packages(), self.package_cache(), kept.prepare_packages()?);
        packages.install(wanted, &cache, &folder, timeout)?;
        // Last, so that no unattended upgrade sees the new minor while the old one is installed.
        let Some(repository) = packages.repository(wanted, &cache)? else { return Ok(()) };
        let text = self.editable_text(Path::new(&repository.file))?;
        durable::write_json(
            &self.disk,
            &folder.join(REPOSITORY_NOTE),
            &Note { format: Format, file: repository.file.clone() },
        )?;
        self.change_text(kept, &repository.file, &text, &repository.moved_in(&text))
    }

    pub(crate) fn restore_packages(&self, kept: &Kept<D>) -> Result<(), Error> {
        if let Some(Note { file, .. }) = durable::read_json(&self.disk, &kept.packages().join(REPOSITORY_NOTE))? {
            kept.restore(&file)?;
        }
        self.system.packages().revert(&kept.packages())
    }
}
