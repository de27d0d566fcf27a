//! Trying a host's steps out before any of them is staged. Nothing of it stays on the host.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    Digest,
    request::{Trial, TrialOutput},
    step::{Images, Op, Step},
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rehearsal {
    pub steps: Vec<Step>,
    /// Where they would be staged.
    pub state_dir: String,
    /// These stand in for the steps' artifacts, of which only the programs that have to run are sent.
    pub blobs: BTreeMap<Digest, Blob>,
    /// The upgrade is to follow, so images and a snapshot's packages stay, and are not downloaded twice.
    pub keeps_downloads: bool,
    /// Made along the way, since it too needs refit on the host.
    pub trial: Option<Trial>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub bytes: u64,
    /// Of an image archive, if it lists them.
    pub images: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rehearsed {
    pub obstacles: Vec<Obstacle>,
    /// Why some downloads were not tried.
    pub untried: Option<String>,
    pub trial: Option<Result<TrialOutput, String>>,
}

/// Why an operation would fail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    pub error: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ObstacleKind {
    Obstructed(Obstruction),
    /// For another reason, such as a security module.
    Unwritable,
    NoRoom {
        folder: String,
    },
    Image,
    Packages,
    Other,
}

/// What keeps even root from changing a path. Each names the place where it can be lifted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstruction {
    ReadOnlyMount(String),
    Immutable(String),
    AppendOnly(String),
    /// A file that is one cannot be swapped.
    MountPoint(String),
}

impl Rehearsal {
    /// The artifacts that must be sent.
    pub fn programs(&self) -> impl Iterator<Item = Digest> {
        let listers = self.steps.iter().flat_map(|step| &step.ops).filter_map(|op| match op {
            Op::PullImages { images: Images::ListedBy { program, .. }, .. } => program.blob(),
            _ => None,
        });
        listers.chain(self.trial.iter().filter_map(|trial| trial.program.blob()))
    }
}

impl fmt::Display for Obstruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReadOnlyMount(mount) => write!(f, "{mount} is mounted read-only"),
            Self::Immutable(path) => write!(f, "{path} has the immutable flag"),
            Self::AppendOnly(path) => write!(f, "{path} has the append-only flag"),
            Self::MountPoint(path) => write!(f, "{path} is a mount point"),
        }
    }
}
