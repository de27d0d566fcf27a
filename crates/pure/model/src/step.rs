//! Work on one host: a closed list of operations.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    Digest, Version,
    machine::{Configuration, Refresh},
};

/// In a program's arguments, and in a trial's paths, this stands for a private folder that holds
/// its `files`, and is removed afterwards.
pub const SCRATCH: &str = "{scratch}";
/// In the text of an [`Op::Expect`], this stands for the id of the boot that the host is in.
pub const BOOT_ID: &str = "{boot-id}";
/// A package that needs a reboot creates this file.
pub const REBOOT_REQUIRED: &str = "/run/reboot-required";

/// Runs on its host as a whole, under the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// The same work always has the same id, and a committed id never runs again.
    pub id: String,
    pub ops: Vec<Op>,
}

/// Each has an apply that is safe to repeat, and an undo or a point of no return. What is slow and harmless is done
/// beforehand, in its stage, and a rehearsal tries that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Op {
    /// Swaps an existing file atomically, keeping its owner, mode and xattrs, and the old file for undo.
    ReplaceFile { path: String, content: Digest },
    /// Puts a file, which may be large, where there need be none yet. Its folder is created if that alone is missing.
    /// Undo brings back what was there, or removes the file.
    PlaceFile { path: String, content: Digest },
    /// Removes a file unless it is absent. Undo brings it back.
    RemoveFile { path: String },
    /// Replaces text that an existing file holds exactly once, as atomically. Done already if it holds `to` instead.
    EditFile { path: String, from: String, to: String },
    /// Moves installed packages to the newest revision of `version`, and their repository to its minor. Staging
    /// caches the new packages and the old, so neither apply nor undo needs the network. Holds stay as they were.
    InstallPackages { names: Vec<String>, version: Version },
    /// As [`Op::InstallPackages`], on an immutable host: into a new snapshot, which the next boot starts. Staging
    /// downloads and makes no snapshot. Undo discards it, or boots the previous one if it has been started.
    InstallInSnapshot { names: Vec<String>, version: Version },
    /// Takes the host from the configuration in its own record to `to`. What leaves the configuration is put back as
    /// it was before refit first wrote it. Nothing is started. Undo returns the host and its record to how they were.
    Configure {
        to: Configuration,
        /// The fingerprint that the plan assumes. A host that has neither this one nor that of `to` is refused.
        from: Option<Digest>,
        /// Rewrites what has drifted, and removes the force file. Without it, staging refuses drift.
        repairs: bool,
    },
    /// Waits for its outcome. Undo does it again, once the files are back.
    Refresh { what: Refresh },
    /// Reboots, proves that the host runs the snapshot, kernel arguments or image that the step has given it, and sees
    /// `unit` come up and stay up. If the host has rebooted, undo reboots it again once all else is back.
    Reboot { unit: String, within_seconds: u64 },
    /// Reboots if [`REBOOT_REQUIRED`] exists by then. The host has asked for that itself, so it has no undo.
    RebootIfRequired { unit: String, within_seconds: u64 },
    /// Nothing in the step is reverted once this is reached.
    PointOfNoReturn,
    /// Loads an image archive into the container runtime. Staging does all of it.
    ImportImage { name: String, archive: Digest },
    /// Pulls those images that the runtime lacks. Staging does all of it, after every import.
    PullImages {
        images: Images,
        /// For a runtime that the host's own settings do not lead to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        through: Option<Crictl>,
    },
    /// Runs a program that is safe to run again. No shell is involved.
    Run {
        argv: Vec<String>,
        /// Content by file name, put in [`SCRATCH`].
        files: BTreeMap<String, String>,
        undo: Undo,
        /// The files and folders that it writes, beside those that its undo restores.
        #[serde(default)]
        writes: Vec<String>,
        /// A failure this soon after the first try is taken for a passing one, and the program runs again.
        retry_within_seconds: u64,
    },
    /// Restarts a unit, and sees it come up and stay up. Undo restarts it again, once all else is back.
    RestartUnit { unit: String, within_seconds: u64 },
    /// Lets time pass, so that the proofs after it are not answered by what ran before the change.
    Linger { seconds: u64 },
    /// The step's own proof: the witness must come to give an answer with `text` in it.
    Expect { what: String, witness: Witness, text: String, within_seconds: u64 },

    // The rest are the way back. Each but `RestoreEtcd` is a point of no return.
    /// Reverts an earlier step from what it has kept, also past its point of no return.
    Undo {
        step: String,
        /// Off while its units are stopped for good.
        restarts: bool,
    },
    /// Stops a unit for good: nothing starts it again, not even a boot, until it is released.
    StopUnit { unit: String },
    /// Lets it be started again.
    ReleaseUnit { unit: String },
    /// Ends the program of that name which listens on this port, such as a static pod's once the kubelet has stopped.
    EndProgram { name: String, port: u16 },
    /// Renames a file or a folder, and never over another.
    Move { from: String, to: String, may_be_absent: bool },
    /// Has etcd's own tool make a `member` folder at `folder`, for the owner of the folder above. If that is missing it is
    /// created, for `user` or for root. Undo removes `folder`.
    RestoreEtcd { snapshot: Digest, tool: Tool, flags: Vec<String>, folder: String, user: Option<String> },
    /// Runs a unit's own command line to its end, with `args` added. That line holds tokens, so it stays on the host.
    RunUnitOnce { unit: String, program: String, args: Vec<String> },
}

/// Where etcdctl or etcdutl is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    Installed(String),
    Blob(Digest),
    InImage { image: String, name: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crictl {
    pub path: String,
    pub socket: String,
}

/// Whom a step asks for its proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Witness {
    /// `GET path` on a loopback port. Only 200 is an answer, and silence counts against the step.
    Loopback { port: u16, path: String },
    /// A program whose failure counts against the step: it answers for this host, or for its way to another.
    Local { argv: Vec<String> },
    /// A program that asks another machine, and prints the answer. Its failure says nothing about this host, so the
    /// step then goes on without this proof. Only an unbroken run of wrong answers counts against it.
    Remote { argv: Vec<String> },
}

/// A program that is asked before the upgrade: the target release's, unless it is `Installed`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NewProgram {
    Blob(Digest),
    Installed(String),
    /// The file at `path` in the newest revision of that package's `version`.
    Packaged {
        package: String,
        version: Version,
        path: String,
    },
}

impl NewProgram {
    pub fn blob(&self) -> Option<Digest> {
        match self {
            Self::Blob(digest) => Some(*digest),
            Self::Installed(_) | Self::Packaged { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Images {
    Named(Vec<String>),
    /// Those that a staged program prints, one to a line, when it is given `input`.
    ListedBy {
        program: NewProgram,
        args: Vec<String>,
        input: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Undo {
    /// These files are kept first, and put back. One that the program has added stays, since it may now be the only
    /// home of something that came from beyond the host.
    RestoreFiles(Vec<String>),
    /// The point of no return: nothing in the step is reverted once this has started.
    Impossible,
}

impl Step {
    /// The artifacts that must be on the host.
    pub fn blobs(&self) -> impl Iterator<Item = Digest> {
        let tools = self.ops.iter().filter_map(|op| match op {
            Op::RestoreEtcd { tool: Tool::Blob(blob), .. } => Some(*blob),
            _ => None,
        });
        let configured = self.ops.iter().filter_map(|op| match op {
            Op::Configure { to, .. } => Some(to.blobs()),
            _ => None,
        });
        tools.chain(configured.flatten()).chain(self.ops.iter().filter_map(|op| match op {
            Op::ReplaceFile { content: blob, .. }
            | Op::PlaceFile { content: blob, .. }
            | Op::RestoreEtcd { snapshot: blob, .. }
            | Op::ImportImage { archive: blob, .. } => Some(*blob),
            Op::PullImages { images: Images::ListedBy { program, .. }, .. } => program.blob(),
            _ => None,
        }))
    }

    pub fn reboots(&self) -> bool {
        self.ops.iter().any(|op| matches!(op, Op::Reboot { .. }))
    }

    pub fn reboots_if_required(&self) -> bool {
        self.ops.iter().any(|op| matches!(op, Op::RebootIfRequired { .. }))
    }

    pub fn restarts_a_unit(&self) -> bool {
        self.reboots() || self.ops.iter().any(|op| matches!(op, Op::RestartUnit { .. }))
    }
}

impl Op {
    /// Whether staging does all of it, and leaves nothing to apply.
    pub fn is_staged_only(&self) -> bool {
        matches!(self, Self::ImportImage { .. } | Self::PullImages { .. })
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReplaceFile { path, .. } => write!(f, "replace {path}"),
            Self::PlaceFile { path, .. } => write!(f, "place {path}"),
            Self::RemoveFile { path } => write!(f, "remove {path}"),
            Self::EditFile { path, to, .. } => write!(f, "put {to} in {path}"),
            Self::InstallPackages { names, version } => write!(f, "install {} {version}", names.join(" and ")),
            Self::InstallInSnapshot { names, version } => {
                write!(f, "install {} {version} in a new snapshot", names.join(" and "))
            }
            Self::Configure { to, .. } if to.name.is_empty() => write!(f, "apply the configuration"),
            Self::Configure { to, .. } => write!(f, "apply {}", to.name),
            Self::Refresh { what } => write!(f, "{what}"),
            Self::Reboot { .. } => write!(f, "reboot"),
            Self::RebootIfRequired { .. } => write!(f, "reboot if required"),
            Self::PointOfNoReturn => write!(f, "pass the point of no return"),
            Self::Linger { seconds } => write!(f, "give the change {seconds} s to show"),
            Self::Expect { what, .. } => write!(f, "await {what}"),
            Self::ImportImage { name, .. } => write!(f, "import {name}"),
            Self::PullImages { .. } => write!(f, "pull missing images"),
            Self::Run { argv, .. } => {
                let command = argv.join(" ");
                let folder = argv.first().and_then(|program| program.rfind('/')).map_or(0, |slash| slash + 1);
                write!(f, "run {}", command[folder..].replace(&format!("{SCRATCH}/"), ""))
            }
            Self::RestartUnit { unit, .. } => write!(f, "restart {unit}"),
            Self::Undo { step, .. } => write!(f, "undo {}", step.split_once('/').map_or(&**step, |(_, name)| name)),
            Self::StopUnit { unit } => write!(f, "stop {unit} for good"),
            Self::ReleaseUnit { unit } => write!(f, "let {unit} start"),
            Self::EndProgram { name, .. } => write!(f, "end {name}"),
            Self::Move { from, to, .. } => write!(f, "move {from} to {to}"),
            Self::RestoreEtcd { folder, .. } => write!(f, "restore the snapshot to {folder}"),
            Self::RunUnitOnce { unit, args, .. } => write!(f, "run {unit} with {}", args.join(" ")),
        }
    }
}
