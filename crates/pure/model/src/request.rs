//! What is asked of refit on a host, and what it answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Digest,
    journal::Journal,
    machine::Audit,
    rehearsal::{Rehearsal, Rehearsed},
    step::{NewProgram, Step},
};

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
    /// Does every operation's staging. `Missing` and `receive` have verified the blobs.
    Stage {
        steps: Vec<Step>,
    },
    Start(Order),
    Try(Trial),
    Rehearse(Rehearsal),
    /// Changes nothing. While a step configures the host, the answer is the configuration before it, and no drift.
    Audit,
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
    Tried(TrialOutput),
    Rehearsed(Rehearsed),
    Audited(Audit),
    Fenced { epoch: u64 },
    Failed { error: String },
}

/// Asks a new program what it would do. It runs from a temporary folder, and nothing of it stays on the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub program: NewProgram,
    pub args: Vec<String>,
    /// Folders that it would litter. It sees empty ones of its own in their place.
    pub hidden: Vec<String>,
    /// Content by file name, put in [`SCRATCH`](crate::step::SCRATCH).
    pub files: BTreeMap<String, String>,
    /// Text files to read once it has ended. A folder stands for every file below it.
    pub read: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrialOutput {
    pub stdout: String,
    /// Those that exist, by path, with [`SCRATCH`](crate::step::SCRATCH) left in it.
    pub files: BTreeMap<String, String>,
}
