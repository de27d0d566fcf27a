//! A host's own record of its steps: the last word on what happened there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Format, step::Step};

/// Stored as `journal.json` in [`crate::host::STATE_DIR`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub format: Format<1>,
    /// The highest epoch that has given this host an order.
    pub epoch: u64,
    /// By step id.
    pub steps: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub step: Step,
    pub state: StepState,
    /// Higher than that of every step which has begun before it on this host.
    #[serde(default)]
    pub sequence: u64,
    pub attempt: u32,
    pub timeout_seconds: u64,
    /// How many orders have set it going. A repeated order, or a reboot, adds none.
    pub runs: u32,
    /// How many operations are applied. While running, the one at this index may be applied in part.
    pub applied: usize,
    /// Synced before a point of no return. Only a rollback crosses it.
    pub forward_only: bool,
    /// Why it is reverting, was reverted or has stalled, in the failing program's own words.
    pub error: Option<String>,
    pub timings: Vec<Timing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepState {
    Running,
    Reverting,
    Committed,
    /// It failed or was rolled back, and the host is as it was before.
    Reverted,
    /// It failed past its point of no return, or the undo failed too. A further attempt goes on from where it stands.
    Stalled,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    /// The operation, as it is displayed.
    pub op: String,
    pub millis: u64,
}

impl Journal {
    pub fn is_committed(&self, step: &str) -> bool {
        self.steps.get(step).is_some_and(|entry| entry.state == StepState::Committed)
    }

    /// The step that the host is working on. There is at most one.
    pub fn active(&self) -> Option<&Entry> {
        self.steps.values().find(|entry| matches!(entry.state, StepState::Running | StepState::Reverting))
    }
}

impl Entry {
    /// What an active step is doing, for people.
    pub fn activity(&self) -> String {
        match (self.state, self.step.ops.iter().skip(self.applied).find(|op| !op.is_staged_only())) {
            (StepState::Reverting, _) => "reverting".to_owned(),
            (_, Some(op)) => op.to_string(),
            (_, None) => "committing".to_owned(),
        }
    }
}
