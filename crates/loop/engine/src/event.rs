//! What an engine tells whoever runs it.

use refit_model::{backup::Backup, goal::ClusterVersion, ledger::Failure, progress::Progress};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Another engine holds the Lease. Its progress is passed on until it lets go.
    Following {
        holder: String,
    },
    /// Sent whenever it changes.
    Progress(Progress),
    Staged {
        host: String,
    },
    BackedUp(Backup),
    NodeDone {
        host: String,
        rollout: String,
    },
    Failed(Failure),
    /// The engine cannot see or write, and keeps trying. An API server's restart is the usual cause.
    Hindered {
        reason: String,
    },
    /// The hindrance is over.
    Recovered,
    /// What a host's journal says while the API is away.
    HostActivity {
        host: String,
        activity: String,
    },
    /// Something that went wrong and does not stop the upgrade.
    Warning(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Completed,
    /// Nothing more can be done until these are mended and tried again.
    Halted(Vec<Failure>),
    /// On request, with no node left in progress.
    Aborted,
    /// Another engine has taken over.
    Displaced,
    /// The engine gave up on a hindrance. Steps that hosts have accepted run on.
    Stopped(String),
}

impl Outcome {
    /// `None` while the goal is still to be reached.
    pub(crate) fn of(version: &ClusterVersion) -> Option<Self> {
        version.is_over().then(|| if version.is_complete() { Self::Completed } else { Self::Aborted })
    }
}
