//! A real host's accounts, units, labels and boot loader, through its own tools.

mod accounts;
mod bootc;
mod grubby;
mod keys;
mod loader;
mod rpm_ostree;
mod sshd;
mod units;

use std::path::{Path, PathBuf};

use refit_model::machine::Enablement;

use super::program::{PATH, Program};
use crate::{Account, Error, Keys, LoadedUnit, Loader, Os, UnitFile};

pub struct NativeOs {
    root: PathBuf,
    /// Where its programs are looked for.
    path: String,
}

impl Default for NativeOs {
    fn default() -> Self {
        Self::under("/".into(), PATH.to_owned())
    }
}

impl NativeOs {
    /// For a system in a folder. `path` must have tools that work on that folder.
    pub fn under(root: PathBuf, path: String) -> Self {
        Self { root, path }
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        std::env::split_paths(&self.path).map(|folder| folder.join(name)).find(|program| program.is_file())
    }

    /// Its words are read, so they must not be translated.
    fn tool(&self, name: &'static str) -> Result<Program, Error> {
        Ok(Program::new(self.find(name).ok_or(Error::NoTool(name))?).envs([("LC_ALL", "C")]))
    }

    fn has_selinux(&self) -> bool {
        self.place("/sys/fs/selinux/enforce").exists()
    }
}

impl Os for NativeOs {
    fn place(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    fn has_systemd(&self) -> bool {
        self.place("/run/systemd/system").is_dir()
    }

    fn user(&self, name: &str) -> Result<Option<Account>, Error> {
        accounts::user(self, name)
    }

    fn group(&self, name: &str) -> Result<Option<u32>, Error> {
        accounts::group(self, name)
    }

    fn try_labelling(&self) -> Result<(), Error> {
        if self.has_selinux() { self.tool("restorecon").map(drop) } else { Ok(()) }
    }

    fn label(&self, path: &Path) -> Result<(), Error> {
        if self.has_selinux() { self.tool("restorecon")?.args(["-F"]).args([path]).output().map(drop) } else { Ok(()) }
    }

    fn unit_file(&self, unit: &str) -> Result<UnitFile, Error> {
        units::file(self, unit)
    }

    fn companions(&self, unit: &str) -> Vec<String> {
        units::companions(self, unit)
    }

    fn set_enablement(&self, unit: &str, enablement: Enablement) -> Result<(), Error> {
        units::set_enablement(self, unit, enablement)
    }

    fn loaded_unit(&self, unit: &str) -> Result<Option<LoadedUnit>, Error> {
        units::loaded(self, unit)
    }

    fn reload_unit_files(&self) -> Result<(), Error> {
        units::reload_files(self)
    }

    fn password_hash(&self, user: &str) -> Result<String, Error> {
        accounts::password_hash(self, user)
    }

    fn set_password_hash(&self, user: &str, hash: &str) -> Result<(), Error> {
        accounts::set_password_hash(self, user, hash)
    }

    fn keys(&self, account: &Account) -> Result<Keys, Error> {
        keys::read(account)
    }

    fn set_keys(&self, account: &Account, keys: &Keys) -> Result<(), Error> {
        keys::write(self, account, keys)
    }

    fn try_keys(&self, account: &Account) -> Result<(), Error> {
        keys::try_writing(account)
    }

    fn require_sshd_reads_keys(&self, account: &Account) -> Result<(), Error> {
        sshd::require_reads_keys(self, account)
    }

    fn loader(&self) -> &impl Loader {
        self
    }
}
