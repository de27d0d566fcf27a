//! How careful and how patient to be. Holds no credentials and no local paths.

use std::{fmt, str::FromStr};

use jiff::SignedDuration;

use crate::{gate::Gate, pace::Pace};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// For workers. The control plane always goes one node at a time.
    pub max_unavailable: Unavailable,
    /// How many spare machines each set of workers gets while nodes are drained.
    pub surge: u32,
    pub drain: DrainPolicy,
    pub pace: Pace,
    /// How long a node's proof must hold without a break. Twice as long after a control-plane kubelet restarts.
    pub settle: SignedDuration,
    /// A control-plane node starts only after a backup younger than this.
    pub backup_max_age: SignedDuration,
    /// All must be open before each node starts.
    pub gates: Vec<Gate>,
    pub deadlines: Deadlines,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_unavailable: Unavailable::Count(1),
            surge: 0,
            drain: DrainPolicy::default(),
            pace: Pace::default(),
            settle: SignedDuration::from_secs(5),
            backup_max_age: SignedDuration::from_mins(30),
            gates: Vec::new(),
            deadlines: Deadlines::default(),
        }
    }
}

/// The losses that `kubectl drain` also accepts only on request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DrainPolicy {
    pub delete_emptydir_data: bool,
    pub evict_unowned_pods: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadlines {
    /// Staging one host.
    pub stage: SignedDuration,
    /// Taking and verifying one backup.
    pub backup: SignedDuration,
    /// With nothing in progress, waiting until a next node may start.
    pub start: SignedDuration,
    /// The same, where a gate is what it waits for.
    pub gate: SignedDuration,
    /// The same for spare machines to come, and again for them to go.
    pub spares: SignedDuration,
    pub hook: SignedDuration,
    pub drain: SignedDuration,
    /// A step on its host.
    pub step: SignedDuration,
    /// From the step's end until the node's proof has settled.
    pub proof: SignedDuration,
    /// From the uncordon until the evicted workloads are available again.
    pub workloads: SignedDuration,
    /// Without an answer from the API.
    pub api: SignedDuration,
}

impl Default for Deadlines {
    fn default() -> Self {
        let minutes = SignedDuration::from_mins;
        Self {
            stage: minutes(30),
            backup: minutes(30),
            start: minutes(10),
            // Storage may have terabytes to rebuild.
            gate: minutes(120),
            spares: minutes(30),
            hook: minutes(10),
            drain: minutes(10),
            // kubeadm allows each of four static pods five minutes.
            step: minutes(30),
            proof: minutes(10),
            workloads: minutes(10),
            api: minutes(15),
        }
    }
}

/// A number of nodes, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    Count(u32),
    Percent(u32),
}

#[derive(Debug, thiserror::Error)]
#[error("expected a number from 1, or a percentage from 1% to 100%")]
pub struct InvalidUnavailable;

impl Unavailable {
    /// A share is rounded down, but never to zero.
    pub fn of(self, nodes: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Percent(percent) => nodes * percent as usize / 100,
        }
        .max(1)
    }
}

impl FromStr for Unavailable {
    type Err = InvalidUnavailable;

    fn from_str(text: &str) -> Result<Self, InvalidUnavailable> {
        let text = text.trim();
        match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|n| (1..=100).contains(n)).map(Self::Percent),
            None => text.parse().ok().filter(|n| *n > 0).map(Self::Count),
        }
        .ok_or(InvalidUnavailable)
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_rounds_down_but_never_to_zero() {
        let of = |text: &str, nodes| text.parse::<Unavailable>().unwrap().of(nodes);
        assert_eq!([of("25%", 11), of("10%", 3), of("100%", 7), of("4", 2)], [2, 1, 7, 4]);
    }

    #[test]
    fn a_value_that_could_never_finish_is_refused() {
        for text in ["0", "0%", "101%", "-1", "", "%", "1.5"] {
            assert!(text.parse::<Unavailable>().is_err(), "{text}");
        }
    }
}
