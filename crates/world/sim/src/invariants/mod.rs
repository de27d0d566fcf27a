//! Checks the ten invariants of `docs/architecture.md` against a trace. It shares no code with the planner, and believes of the
//! engine only what that has written to the cluster.
//!
//! Not judged here, since the simulator has no part in them: that the checks have passed and that a
//! Job has its image (1), that a backup can be
//! read (2), what the printed plan says (3, 9), etcd's versions (4), and abort (8).

mod rules;
mod standing;

use std::{fmt, time::Duration};

use refit_model::surge::SPARE_MACHINES;
use standing::Standing;

use crate::trace::{Fact, Trace};

/// What the run was asked to keep to.
#[derive(Clone, Debug)]
pub struct Limits {
    pub nodes_out: usize,
    pub settle: Duration,
    pub backup_age: Duration,
    /// The longest that a node may stay in one phase while an engine watches.
    pub phase: Duration,
    /// Rollouts of which each comes after those before it. Others are independent.
    pub sequence: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    /// Its number in that list.
    pub invariant: usize,
    pub at: Duration,
    pub what: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "invariant {} is broken at {:.2?}: {}", self.invariant, self.at, self.what)
    }
}

/// The trace must begin before the upgrade does.
pub fn check(trace: &Trace, limits: &Limits) -> Vec<Breach> {
    let (mut standing, mut breaches) = (Standing::new(limits), Vec::new());
    // A spare machine has no step, and counts in no budget of nodes.
    for (at, fact) in
        trace.iter().filter(|(_, it)| !matches!(it, Fact::Cordoned { rollout, .. } if rollout == SPARE_MACHINES))
    {
        standing.now = *at;
        for (rule, invariant) in rules::ALL.iter().zip(1..) {
            breaches.extend(rule(&standing, fact).map(|what| Breach { invariant, at: *at, what }));
        }
        standing.absorb(fact);
    }
    breaches
}
