//! What staging leaves for a step: a plan for each operation, and the archives of all of them.

use std::path::{Path, PathBuf};

use refit_model::{Format, Version};
use serde::{Deserialize, Serialize};

use crate::{Error, Repository, Wanted, durable, kept::file_name_for, linux::LinuxDisk};

/// One version of one package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deb {
    /// With its architecture only if that is a foreign one.
    pub name: String,
    pub version: String,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub format: Format<1>,
    /// The wanted packages and the dependencies that must change with them, in apt's order.
    pub debs: Vec<Deb>,
    pub repository: Option<Repository>,
}

/// Operations share its archives, since one's new package may be the next one's old.
pub struct Cache<'a>(&'a Path);

impl Deb {
    pub fn archive_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}_{}.deb", self.name, self.version))
    }

    /// `1.35.0-rc.1` for `2:1.35.0~rc.1-1.1`.
    pub fn release(&self) -> Option<Version> {
        let version = self.version.split_once(':').map_or(self.version.as_str(), |(_epoch, rest)| rest);
        version.rsplit_once('-').map_or(version, |(upstream, _revision)| upstream).replace('~', "-").parse().ok()
    }

    /// As apt takes it on its command line.
    pub fn selector(&self) -> String {
        format!("{}={}", self.name, self.version)
    }
}

impl<'a> Cache<'a> {
    pub fn create(folder: &'a Path) -> Result<Self, Error> {
        durable::create_folder(&LinuxDisk, folder).map(|()| Self(folder))
    }

    pub fn folder(&self) -> &'a Path {
        self.0
    }

    pub fn has(&self, deb: &Deb) -> bool {
        deb.archive_in(self.0).is_file()
    }

    pub fn add(&self, deb: &Deb, archive: &Path) -> Result<(), Error> {
        durable::duplicate(&LinuxDisk, archive, &deb.archive_in(self.0))
    }

    pub fn plan(&self, wanted: Wanted) -> Result<Option<Plan>, Error> {
        durable::read_json(&LinuxDisk, &self.plan_path(wanted))
    }

    pub fn staged_plan(&self, wanted: Wanted) -> Result<Plan, Error> {
        self.plan(wanted)?.ok_or_else(|| Error::Packages(format!("{wanted} is not staged; run refit again")))
    }

    pub fn save_plan(&self, wanted: Wanted, plan: &Plan) -> Result<(), Error> {
        durable::write_json(&LinuxDisk, &self.plan_path(wanted), plan)
    }

    fn plan_path(&self, wanted: Wanted) -> PathBuf {
        self.0.join(file_name_for(&wanted.to_string()) + ".json")
    }
}
