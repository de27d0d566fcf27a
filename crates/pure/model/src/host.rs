//! What a host is asked about itself, and what it answers. Asking changes nothing on it.

use std::{collections::BTreeMap, fmt};

use crate::{Version, journal::Journal, node::Arch};

/// Holds the journal, staged artifacts, kept files and refit's own binary on every host.
pub const STATE_DIR: &str = "/var/lib/refit";
/// It runs the steps, so no config may touch it.
pub const OWN_SERVICE: &str = "refit-step.service";
pub const UNIT_FOLDER: &str = "/etc/systemd/system";

/// The questions, which come from the distribution.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Probe {
    /// Each is looked for as what the unit of the same name starts, and else on the path.
    pub programs: Vec<String>,
    /// Programs such as `k3s`, whose services are wanted, whatever those are called.
    pub services: Vec<String>,
    /// Static pod manifests, whose command-line flags are wanted.
    pub manifests: Vec<String>,
    /// Small text files, whose content is wanted. It may be secret.
    pub files: Vec<String>,
    /// Folders, whose entries' names are wanted.
    pub folders: Vec<String>,
    /// Units, whose command line and variables are wanted.
    pub units: Vec<String>,
    /// Programs, found as above, that are asked for their version.
    pub versions: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostFacts {
    pub arch: Arch,
    pub machine_id: String,
    pub boot_id: String,
    pub init: Init,
    /// Whether there is a dnf, a yum or a zypper, to find RPMs with.
    pub has_rpm_front_end: bool,
    /// Why a package cannot be installed in place, if it cannot.
    pub immutable: Option<Immutable>,
    /// A snapshot or a deployment, other than the running one, that the next boot would start.
    pub pending_snapshot: Option<String>,
    /// Active units that may update or reboot the host by themselves.
    pub rebooters: Vec<String>,
    /// Free space where [`STATE_DIR`] is or would be.
    pub free_bytes: u64,
    /// Those that were found, by name.
    pub programs: BTreeMap<String, Program>,
    pub services: Vec<Service>,
    /// Those that exist, by path.
    pub manifests: BTreeMap<String, StaticPod>,
    /// Those that exist, by path.
    pub files: BTreeMap<String, String>,
    /// The names in each folder that exists, by path.
    pub folders: BTreeMap<String, Vec<String>>,
    /// Those that exist, by name.
    pub units: BTreeMap<String, Unit>,
    /// Of those that were found and are no scripts, by name.
    pub versions: BTreeMap<String, Version>,
    pub journal: Journal,
    /// Whether the file `hold` exists in [`STATE_DIR`]: a restore has been here, or a pause without the API.
    pub held: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Init {
    #[default]
    Other,
    Systemd,
    OpenRc,
}

/// How a unit starts its program.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Unit {
    /// With variables put in, and split at spaces also within quotes.
    pub words: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub user: Option<String>,
    pub working_folder: Option<String>,
}

/// Both its words and its variables may be secret.
impl fmt::Debug for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unit").finish_non_exhaustive()
    }
}

impl HostFacts {
    /// Clones of one disk share the first id, and not the second.
    pub fn is_same_machine_as(&self, other: &Self) -> bool {
        !self.boot_id.is_empty() && (&self.machine_id, &self.boot_id) == (&other.machine_id, &other.boot_id)
    }
}

/// A unit that starts one of [`Probe::services`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Service {
    /// As the probe names it.
    pub name: String,
    /// As [`crate::step::Op::RestartUnit`] takes it.
    pub unit: String,
    pub program: Program,
    /// `server` or `agent`.
    pub role: String,
    /// Also while it is still starting.
    pub running: bool,
    /// Whether a boot starts it.
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// With symbolic links resolved.
    pub path: String,
    /// The package that owns the file.
    pub package: Option<Package>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub manager: PackageManager,
    pub name: String,
    pub version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackageManager {
    /// Alpine's. Its files are only recognized, so that none is copied over.
    Apk,
    Dpkg,
    Rpm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immutable {
    RpmOstree,
    TransactionalUpdate,
    /// `/usr` is mounted read-only, by neither of them.
    ReadOnlyUsr,
}

/// The first container of a static pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StaticPod {
    pub image: String,
    /// `--name=value` in `command` and `args`, without the dashes.
    pub flags: BTreeMap<String, String>,
    /// The host's paths, by where the container sees them.
    pub mounts: BTreeMap<String, String>,
}

impl StaticPod {
    /// Where a path of the container's is on the host. `None` if no mount leads there.
    pub fn on_host(&self, path: &str) -> Option<String> {
        // A mount sorts after those that it lies in.
        self.mounts.iter().rev().find_map(|(inside, outside)| {
            let rest = path.trim_end_matches('/').strip_prefix(inside.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/')).then(|| format!("{}{rest}", outside.trim_end_matches('/')))
        })
    }
}

/// Each carries the deepest error text there is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    /// Also a connection that broke, so a request may or may not have been carried out.
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("its host key is not trusted: {0}")]
    UntrustedKey(String),
    #[error("the login was refused: {0}")]
    LoginRefused(String),
    #[error("cannot become root: {0}")]
    NoRoot(String),
    /// A newer engine has given this host an order.
    #[error("another refit has taken over (epoch {0})")]
    Fenced(u64),
    /// It was reached, and the request failed there.
    #[error("{0}")]
    Failed(String),
}
