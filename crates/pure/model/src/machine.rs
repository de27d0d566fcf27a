//! What a rendered MachineConfig asks of a host, and how a host has strayed from that.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::Digest;

/// While this file exists on a host, the whole config is written anew, with a reboot.
pub const FORCE_FILE: &str = "/run/machine-config-daemon-force";
/// The only user that a config may speak of.
pub const CORE_USER: &str = "core";

/// Contents may be secret, and this is kept in the journal. So they travel as blobs, and only their digests are here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    /// Of the rendered MachineConfig. Empty on a host that has had none.
    pub name: String,
    /// Files, units and drop-ins, by absolute path.
    pub paths: BTreeMap<String, Managed>,
    pub units: BTreeMap<String, Enablement>,
    /// Of [`CORE_USER`], one to a line.
    pub ssh_keys: Option<Digest>,
    pub password_hash: Option<Digest>,
    /// One to an entry. Duplicates count.
    pub kernel_arguments: Vec<String>,
    pub os_image: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Managed {
    File {
        content: Digest,
        mode: u32,
        user: Owner,
        group: Owner,
    },
    /// A unit that is linked to `/dev/null`.
    Masked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Owner {
    Id(u32),
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Enablement {
    Enabled,
    Disabled,
    /// As the host's presets say.
    Preset,
}

/// Has running services take up a change, short of a reboot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refresh {
    UnitFiles,
    Reload(String),
    Restart(String),
}

/// How a host stands to the last configuration that it was given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    pub configuration: Configuration,
    pub drift: Vec<Drift>,
    /// [`FORCE_FILE`] exists.
    pub forced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drift {
    pub item: Item,
    /// In the machine-config operator's words where it has any, such as `content mismatch for file "/etc/x"`.
    pub message: String,
    /// What a file holds instead, if that is a small text which everyone on the host may read.
    pub found: Option<String>,
}

/// A part of a configuration that can change by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Item {
    Path(String),
    /// Whether it is enabled.
    Unit(String),
    SshKeys,
    PasswordHash,
    KernelArguments,
    OsImage,
}

impl Configuration {
    pub fn blobs(&self) -> impl Iterator<Item = Digest> {
        let files = self.paths.values().filter_map(|managed| match managed {
            Managed::File { content, .. } => Some(*content),
            Managed::Masked => None,
        });
        files.chain(self.ssh_keys).chain(self.password_hash)
    }

    /// The same for two that ask the same, whatever their names.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&serde_json::to_vec(&Self { name: String::new(), ..self.clone() }).unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        *self == Self { name: self.name.clone(), ..Self::default() }
    }
}

impl fmt::Display for Refresh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnitFiles => write!(f, "reload the unit files"),
            Self::Reload(unit) => write!(f, "reload {unit}"),
            Self::Restart(unit) => write!(f, "restart {unit}"),
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Path(name) | Self::Unit(name) => name,
            Self::SshKeys => "the SSH keys",
            Self::PasswordHash => "the password",
            Self::KernelArguments => "the kernel arguments",
            Self::OsImage => "the OS image",
        })
    }
}
