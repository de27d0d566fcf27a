//! Who works on which node. One object in the cluster, changed only by compare-and-swap.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Format, backup::Backup, control::Control, jobs::PLANS, pace::Tally, pod::Controller, progress::Progress,
    surge::Borrowed, text::some_of,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    pub format: Format<1>,
    /// Raised by each engine that takes over. It fences the engines before, here and on the hosts.
    pub epoch: u64,
    /// The engine that raised it.
    pub engine: String,
    /// Raised by every write, so that none is a no-op and each one shuts out those still under way.
    pub serial: u64,
    /// The id of the goal that it serves, or [`PLANS`]. [`Self::for_goal`] says what outlasts a goal.
    pub goal: String,
    /// By host. A slot is freed by an observed outcome, and by a deadline only once its node is put back or given up.
    pub slots: BTreeMap<String, Slot>,
    pub backups: Vec<Backup>,
    pub failures: Vec<Failure>,
    pub control: Control,
    /// Nodes that a person has taken out of the upgrade.
    pub skipped: BTreeSet<String>,
    /// Of each Plan that has failures, by its name. They stand until it is another.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub editions: BTreeMap<String, String>,
    /// The failures of Plans and pools, while the ledger serves an upgrade.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub of_plans: Vec<Failure>,
    /// Spare machines, which outlast the goal that they were for.
    #[serde(default, skip_serializing_if = "Borrowed::is_empty")]
    pub borrowed: Borrowed,
    /// By rollout.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tallies: BTreeMap<String, Tally>,
    /// For `refit status`. Nothing is decided from it.
    pub progress: Progress,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Slot {
    pub rollout: String,
    pub phase: Phase,
    /// When this phase began.
    pub since: Timestamp,
    /// When the first did.
    #[serde(default)]
    pub began: Option<Timestamp>,
    pub attempt: u32,
    /// When the newest pod was created that the drain found. Later ones came despite the cordon, and would again.
    pub newest_pod: Option<Timestamp>,
    /// Recorded before the first eviction, so that it survives a crash.
    pub evicted: Vec<Evicted>,
    /// DaemonSets and static pods that were failing here beforehand, which the proof waits for only briefly.
    pub already_failing: Vec<String>,
    /// For a Job: the node's boot id when it was last seen, and how often that has changed since the Job began.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub boot: String,
    #[serde(default)]
    pub reboots: u32,
}

impl Slot {
    pub fn new(rollout: &str, phase: Phase, since: Timestamp) -> Self {
        Self {
            rollout: rollout.to_owned(),
            phase,
            since,
            began: Some(since),
            attempt: 1,
            newest_pod: None,
            evicted: Vec::new(),
            already_failing: Vec::new(),
            boot: String::new(),
            reboots: 0,
        }
    }
}

/// A workload that lost a pod to the drain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evicted {
    pub workload: Controller,
    pub available_before: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// The hook before the node runs, or a Plan's `prepare`. There is no such phase without one.
    Preparing,
    /// Left for `Applying` once the node is empty, or for `PuttingBack` if it will not be.
    Draining,
    /// The host may have the order. Left only on the word of its journal.
    Applying,
    /// Left for `Returning` once the proof has settled.
    Proving,
    /// The node is uncordoned, and the slot is freed once the evicted workloads are available.
    Returning,
    /// The node is as it was before. It is uncordoned, and the slot is freed.
    PuttingBack,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preparing => "preparing",
            Self::Draining => "draining",
            Self::Applying => "applying",
            Self::Proving => "proving",
            Self::Returning => "returning",
            Self::PuttingBack => "putting back",
        })
    }
}

/// Stands until someone asks for another try.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub kind: FailureKind,
    pub rollout: String,
    pub host: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Staging,
    Backup,
    /// No node could start in time.
    CannotStart,
    BeforeHook,
    /// The only kind that does not halt its rollout: the node is put back, and the others go on.
    WouldNotDrain,
    /// The step failed and the host undid it.
    Reverted,
    /// The step failed and could not be undone.
    Stalled,
    /// The host has not said how its step ended.
    OutcomeUnknown,
    Unproven,
    WorkloadsUnavailable,
    StillCordoned,
    AfterHook,
    /// Spare machines could not be given back. They are in service, and every run tries again.
    SparesLeft,
    /// Anything but its drain has failed on a node of a Plan. It is put back once it is well.
    JobFailed,
}

impl Failure {
    /// The first few, on one line.
    pub fn listed(failures: &[Self]) -> String {
        some_of(&Vec::from_iter(failures.iter().map(ToString::to_string)))
    }

    pub fn halts(&self) -> bool {
        self.kind != FailureKind::WouldNotDrain
    }

    /// The operator tries such a one again unasked.
    pub fn has_changed_nothing(&self) -> bool {
        matches!(self.kind, FailureKind::Staging | FailureKind::Backup | FailureKind::CannotStart)
    }

    /// Whether its node keeps its slot and is left as it is, for a person to look at.
    pub fn parks(&self) -> bool {
        use FailureKind::*;
        matches!(self.kind, Stalled | OutcomeUnknown | Unproven | WorkloadsUnavailable | StillCordoned | AfterHook)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            FailureKind::Staging => "could not be staged",
            FailureKind::Backup => "has no backup",
            FailureKind::CannotStart => "could not start a node",
            FailureKind::BeforeHook => "failed its --before-node hook",
            FailureKind::AfterHook => "failed its --after-node hook",
            FailureKind::SparesLeft => "could not be given back",
            FailureKind::JobFailed => "failed",
            FailureKind::WouldNotDrain => "would not drain",
            FailureKind::Reverted | FailureKind::Stalled => "failed its step",
            FailureKind::OutcomeUnknown => "has not reported the end of its step",
            FailureKind::Unproven => "is not healthy after its step",
            FailureKind::WorkloadsUnavailable => "left a workload short",
            FailureKind::StillCordoned => "could not be uncordoned",
        };
        write!(f, "{} {what}: {}", self.host.as_ref().unwrap_or(&self.rollout), self.message)
    }
}

impl Ledger {
    /// The ledger as another goal finds it.
    pub fn for_goal(self, goal: &str) -> Self {
        if self.goal == goal {
            return self;
        }
        let Self { epoch, engine, serial, slots, editions, borrowed, .. } = self;
        let kept = if self.goal == PLANS { self.failures } else { self.of_plans };
        let (failures, of_plans) = if goal == PLANS { (kept, Vec::new()) } else { (Vec::new(), kept) };
        Self {
            epoch,
            engine,
            serial,
            slots,
            editions,
            borrowed,
            failures,
            of_plans,
            goal: goal.to_owned(),
            ..Self::default()
        }
    }

    pub fn failures_of(&self, host: &str) -> impl Iterator<Item = &Failure> {
        self.failures.iter().filter(move |failure| failure.host.as_deref() == Some(host))
    }

    /// An abort leaves no node so.
    pub fn is_parked(&self, host: &str) -> bool {
        self.control != Control::Abort && self.failures_of(host).any(Failure::parks)
    }

    /// Forgets those failures, so that the work behind them is tried again.
    pub fn retry(&mut self, failures: &[Failure], now: Timestamp) {
        for failure in self.failures.extract_if(.., |failure| failures.contains(failure)) {
            if let Some(slot) = failure.host.and_then(|host| self.slots.get_mut(&host)) {
                slot.since = now;
                slot.attempt = slot.attempt.saturating_add(u32::from(failure.kind == FailureKind::Stalled));
            }
        }
    }
}

/// Says which engine should be working. It saves effort and fences nothing: the ledger and the epoch do that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// `None` once released.
    pub holder: Option<String>,
    pub renewed: Timestamp,
    pub duration_seconds: u32,
}

impl Lease {
    /// For people. It trusts the holder's clock, which engines among themselves do not.
    pub fn current_holder(&self, now: Timestamp) -> Option<&str> {
        self.holder
            .as_deref()
            .filter(|_| now.duration_since(self.renewed).as_secs() <= i64::from(self.duration_seconds))
    }
}
