//! Work on one host: a closed list of operations, and the requests that carry them there.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Digest, journal::Journal};

/// Runs on its host as a whole, under the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// The same work always has the same id, and a committed id never runs again.
    pub id: String,
    pub ops: Vec<Op>,
}

/// Each has a stage (slow, and harmless), an apply (safe to repeat), and an undo or a point of no return.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Op {
    /// Swaps an existing file atomically, keeping its owner, mode and xattrs, and the old file for undo.
    ReplaceFile { path: String, content: Digest },
    /// Loads an image archive into the container runtime. Staging does all of it.
    ImportImage { name: String, archive: Digest },
    /// Pulls those images that the runtime lacks. Staging does all of it, after every import.
    PullImages { images: Images },
    /// Runs a program that is safe to run again. No shell is involved.
    Run {
        argv: Vec<String>,
        undo: Undo,
        /// A failure this soon after the first try is taken for a passing one, and the program runs again.
        retry_within_seconds: u64,
    },
    /// Restarts a unit and sees it stay up. Undo restarts it again, once all else is back.
    RestartUnit { unit: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Images {
    Named(Vec<String>),
    /// Those that a staged program prints, one to a line, when it is given `input`.
    ListedBy {
        program: Digest,
        args: Vec<String>,
        input: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Undo {
    /// These files are kept first, and put back; those that did not exist are removed.
    RestoreFiles(Vec<String>),
    /// The point of no return: nothing in the step is reverted once this has started.
    Impossible,
}

impl Step {
    /// The artifacts that must be on the host.
    pub fn blobs(&self) -> impl Iterator<Item = Digest> {
        self.ops.iter().filter_map(|op| match op {
            Op::ReplaceFile { content: blob, .. }
            | Op::ImportImage { archive: blob, .. }
            | Op::PullImages { images: Images::ListedBy { program: blob, .. } } => Some(*blob),
            Op::PullImages { .. } | Op::Run { .. } | Op::RestartUnit { .. } => None,
        })
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReplaceFile { path, .. } => write!(f, "replace {path}"),
            Self::ImportImage { name, .. } => write!(f, "import {name}"),
            Self::PullImages { .. } => write!(f, "pull missing images"),
            Self::Run { argv, .. } => {
                let command = argv.join(" ");
                let folder = argv.first().and_then(|program| program.rfind('/')).map_or(0, |slash| slash + 1);
                write!(f, "run {}", &command[folder..])
            }
            Self::RestartUnit { unit } => write!(f, "restart {unit}"),
        }
    }
}

/// Tells a host to run a step. Repeating it is harmless, and is how the engine learns the outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub step: Step,
    /// The sender's. A host refuses an epoch below the highest that it has seen.
    pub epoch: u64,
    /// A step that was reverted or has stalled runs again only for a higher attempt.
    pub attempt: u32,
    /// How long the step may take on the host, in one run, before it counts as failed.
    pub timeout_seconds: u64,
}

/// What `refit host serve` reads, as one JSON document on standard input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "kebab-case")]
pub enum Request {
    /// Which of these are absent, or damaged? Send each to `refit host receive DIGEST`.
    Missing {
        blobs: Vec<Digest>,
    },
    /// Verifies the blobs, and does every operation's staging.
    Stage {
        steps: Vec<Step>,
    },
    Start(Order),
    /// Removes staged blobs, and the journal entries and kept files of finished steps.
    Tidy {
        blobs: Vec<Digest>,
        steps: Vec<String>,
    },
}

/// What `refit host serve` prints, as one line of JSON. It exits 0 whenever it could print one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "kebab-case")]
pub enum Reply {
    Done,
    Missing { blobs: Vec<Digest> },
    Started { journal: Journal },
    Fenced { epoch: u64 },
    Failed { error: String },
}
