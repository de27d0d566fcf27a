//! What an engine tells whoever runs it.

use refit_model::{
    backup::Backup,
    goal::{ClusterVersion, Goal},
    journal::{Journal, StepState},
    ledger::{Failure, Ledger, Phase},
    progress::Progress,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Another engine holds the Lease. Its progress is passed on until it lets go.
    Following {
        holder: String,
    },
    /// This engine works on the goal. It `is_new` unless another has before.
    TookUp {
        is_new: bool,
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
    /// A step has stalled while the API is away, and may well be the reason.
    HostStalled {
        host: String,
        error: String,
    },
    /// Something that went wrong and does not stop the upgrade.
    Warning(String),
}

impl Event {
    /// What is worth telling of a host's journal while the API is away.
    pub fn of_journal(host: &str, journal: &Journal, goal: &Goal) -> Option<Self> {
        let host = host.to_owned();
        if let Some(entry) = journal.active() {
            return Some(Self::HostActivity { host, activity: entry.activity() });
        }
        let mut own = journal.steps.values().filter(|entry| goal.rollout_of(&entry.step.id).is_some());
        let error = own.find(|entry| entry.state == StepState::Stalled)?.error.clone()?;
        Some(Self::HostStalled { host, error })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Completed,
    /// The control plane is through, and the workers were to be spared.
    Halfway,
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

/// The failures and the finished nodes that a decision has brought.
pub(crate) fn changes(before: &Ledger, after: &Ledger) -> impl Iterator<Item = Event> {
    let failed = after.failures.iter().filter(|failure| !before.failures.contains(failure));
    let freed =
        before.slots.iter().filter(|(host, slot)| slot.phase == Phase::Returning && !after.slots.contains_key(*host));
    let done = freed.map(|(host, slot)| Event::NodeDone { host: host.clone(), rollout: slot.rollout.clone() });
    failed.cloned().map(Event::Failed).chain(done)
}
