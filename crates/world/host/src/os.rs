//! What a configuration touches beside files: accounts, units, security labels, and what the next boot starts.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use refit_model::machine::Enablement;

use crate::{Attributes, Error, NextBoot};

/// Each call is safe to repeat after a crash at any point.
pub trait Os {
    /// Where a path that refit itself knows is, such as that of the unit folder.
    fn place(&self, path: &str) -> PathBuf {
        path.into()
    }

    fn has_systemd(&self) -> bool;

    fn user(&self, name: &str) -> Result<Option<Account>, Error>;

    fn group(&self, name: &str) -> Result<Option<u32>, Error>;

    /// Whether [`Os::label`] would work.
    fn try_labelling(&self) -> Result<(), Error>;

    /// Gives it the SELinux label of its place, on a host that has such labels.
    fn label(&self, path: &Path) -> Result<(), Error>;

    fn unit_file(&self, unit: &str) -> Result<UnitFile, Error>;

    /// The units that are enabled and disabled along with it.
    fn companions(&self, unit: &str) -> Vec<String>;

    /// Starts nothing, and syncs nothing.
    fn set_enablement(&self, unit: &str, enablement: Enablement) -> Result<(), Error>;

    /// `None` if systemd has no such unit, or it is masked.
    fn loaded_unit(&self, unit: &str) -> Result<Option<LoadedUnit>, Error>;

    fn reload_unit_files(&self) -> Result<(), Error>;

    fn password_hash(&self, user: &str) -> Result<String, Error>;

    /// The hash appears in no argument, log or error.
    fn set_password_hash(&self, user: &str, hash: &str) -> Result<(), Error>;

    /// Neither this nor [`Os::set_keys`] follows a link below the user's home.
    fn keys(&self, account: &Account) -> Result<Keys, Error>;

    /// Atomic and durable.
    fn set_keys(&self, account: &Account, keys: &Keys) -> Result<(), Error>;

    /// Whether [`Os::set_keys`] would work.
    fn try_keys(&self, account: &Account) -> Result<(), Error>;

    fn require_sshd_reads_keys(&self, account: &Account) -> Result<(), Error>;

    fn loader(&self) -> &impl Loader;
}

/// The boot loader, and on an image-based host its deployments. A host that lacks the tool for a call refuses by name.
pub trait Loader {
    fn booted_arguments(&self) -> Result<Vec<String>, Error>;

    fn next_arguments(&self) -> Result<Vec<String>, Error>;

    /// Refuses those that this host's tool cannot set.
    fn try_arguments(&self, arguments: &[String]) -> Result<(), Error>;

    /// In a form that leads back to it.
    fn booted_image(&self) -> Result<String, Error>;

    /// `None` on a host that has none.
    fn deployments(&self) -> Result<Option<Deployments>, Error>;

    /// Does not change what the next boot starts.
    fn download(&self, image: &str) -> Result<(), Error>;

    /// Returns whether there was anything to do. A deployment is lost if the power goes before a clean shutdown.
    fn prepare(&self, next: &NextBoot, timeout: Duration) -> Result<bool, Error>;

    /// Undoes [`Loader::prepare`] with no network. `before` and `deployment` are what the host had until then.
    fn take_back(&self, before: &NextBoot, deployment: Option<&str>) -> Result<(), Error>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployments {
    pub running: String,
    /// Another one that is set to run next.
    pub pending: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub name: String,
    pub id: u32,
    pub group: u32,
    pub home: PathBuf,
}

/// The file of SSH keys that a configuration owns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keys {
    pub file: Option<(Vec<u8>, Attributes)>,
    /// How many of [`Keys::FOLDERS`] exist. One that holds something else is never removed.
    pub folders: usize,
}

impl Keys {
    /// Below the home, one in the other.
    pub const FOLDERS: [&str; 2] = [".ssh", "authorized_keys.d"];
    pub const NAME: &str = "ignition";
    pub const MODE: u32 = 0o600;

    pub fn path(account: &Account) -> PathBuf {
        account.home.join(Self::FOLDERS.join("/")).join(Self::NAME)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitFile {
    Absent,
    Masked,
    Enabled,
    Disabled,
    /// It cannot be either, as when it has no `[Install]` section.
    Static,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoadedUnit {
    pub can_reload: bool,
    pub is_stopped: bool,
    /// It has a process that is meant to stay, unlike a oneshot, a timer or a mount.
    pub is_long_running: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitCommand {
    Reload,
    Restart,
    Stop,
}

pub(crate) fn full_unit_name(unit: &str) -> String {
    if unit.contains('.') { unit.to_owned() } else { format!("{unit}.service") }
}
