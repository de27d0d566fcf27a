//! Work that Kubernetes Jobs do, in place of steps on the hosts.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::{labels::Selector, policy::DrainPolicy};

/// What the ledger has as its goal while it serves Plans and pools.
pub const PLANS: &str = "plans";

/// What a rollout of Jobs needs beside its targets, as it stands now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Jobs {
    /// Why no further node may start.
    pub closed: Option<String>,
    /// Nobody wants it any more, and only a Job that runs is seen to its end.
    pub is_withdrawn: bool,
    /// Nodes that may be out of service in the whole cluster, if that is more than the rollout's width.
    pub budget: usize,
    /// Whether a Job runs before the cordon.
    pub prepares: bool,
    pub drain: DrainOptions,
    /// So many reboots during the Job are taken as its end. `None` where the proof tells whether it has worked.
    pub reboots: Option<u32>,
    /// How long the proof must hold on a node that has not rebooted, if not the policy's time.
    pub settle: Option<SignedDuration>,
    /// From the Job's end until its node is marked as done.
    pub delay: SignedDuration,
    /// One for each target.
    pub nodes: BTreeMap<String, NodeJobs>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeJobs {
    pub is_done: bool,
    /// Why it may not start.
    pub unready: Option<String>,
    pub prepare: JobState,
    pub apply: JobState,
    /// Another controller has made the Job, which cordons by itself.
    pub is_adopted: bool,
    /// Changes whenever the kubelet renews its Lease. `None` if it keeps none.
    pub heartbeat: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum JobState {
    #[default]
    Absent,
    /// With what there is to say of it.
    Running(String),
    Complete(Timestamp),
    Failed(String),
    /// Its pod was killed at that time, as a reboot would do, and is not replaced.
    CutShort(Timestamp, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobPart {
    Prepare,
    Apply,
}

/// Those of `kubectl drain`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DrainOptions {
    pub policy: DrainPolicy,
    /// Other pods stay.
    pub pods: Selector,
    pub objects_to_daemon_sets: bool,
    pub deadline: Option<SignedDuration>,
    /// Pods that are still terminating after that long are left behind.
    pub gives_up_on_terminating: Option<SignedDuration>,
    pub removal: Removal,
}

/// By default a plain eviction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Removal {
    pub grace_seconds: Option<u32>,
    pub bypasses_budgets: bool,
}
