//! The safeguards, how each is removed, and who must notice.

use self::Judge::{Checker, Test};

/// A file under `crates/`, a text in it, and what takes its place.
pub type Edit = (&'static str, &'static str, &'static str);

/// Who must notice that a safeguard is gone.
pub enum Judge {
    /// In the storms, by this invariant.
    Checker(usize),
    /// A package, its test program, and a test. For a safeguard whose lack the storms do not show.
    Test(&'static str, &'static str, &'static str),
}

pub const SAFEGUARDS: [(&str, Judge, &[Edit]); 17] = [
    (
        "staging comes first",
        Checker(1),
        &[(
            "pure/plan/src/scheduler.rs",
            "!memory.is_staged(target)",
            "target.host.starts_with(\"cp\") && !memory.is_staged(target)",
        )],
    ),
    ("the backup", Checker(2), &[("pure/plan/src/gates.rs", "(!is_recent).then(", "false.then(")]),
    (
        "one control-plane node at a time",
        Checker(3),
        &[
            ("pure/plan/src/gates.rs", ".filter(|node| node.is_control_plane())?", ".filter(|_| false)?"),
            ("pure/distro/src/kubeadm/rollouts.rs", "Unavailable::Count(1)", "Unavailable::Count(3)"),
        ],
    ),
    (
        "order and skew",
        Checker(4),
        &[
            ("pure/plan/src/gates.rs", ".filter(|_| !proof.backward)?", ".filter(|_| false)?"),
            ("pure/plan/src/backlog.rs", "rollout.after.contains(&earlier.rollout.name)", "false"),
        ],
    ),
    (
        "the budget of nodes",
        Checker(5),
        &[("pure/plan/src/admission.rs", "self.out_of_service.len() < self.limit", "true")],
    ),
    (
        "the proof",
        Checker(6),
        &[("pure/plan/src/slot.rs", "proof::missing(self.node, &rollout.proof, excused, self.at.snapshot)", "None")],
    ),
    (
        "the settling time",
        Checker(6),
        &[("pure/plan/src/slot.rs", "duration_since(since) < settle", "duration_since(since).is_negative()")],
    ),
    ("workloads come back", Checker(6), &[("pure/plan/src/proof.rs", "(available < wanted)", "false")]),
    (
        "only own cordons are lifted",
        Checker(7),
        &[("pure/plan/src/slot.rs", "if self.node.claim.is_some()", "if self.node.unschedulable")],
    ),
    (
        "a step commits once",
        Checker(8),
        &[(
            "world/host/src/order.rs",
            "matches!(entry.state,",
            "entry.state == StepState::Committed && entry.runs < 2 || matches!(entry.state,",
        )],
    ),
    (
        "a failure halts",
        Checker(9),
        &[("pure/plan/src/backlog.rs", "failure.halts() && failure.rollout == rollout", "false")],
    ),
    ("a wait has a reason", Checker(10), &[("pure/plan/src/scheduler.rs", "waiting = Some(wait);", "")]),
    (
        "the ledger's compare-and-swap",
        Checker(6),
        &[(
            "loop/engine/src/ledger.rs",
            "self.confirmed = None;",
            "let expected = store.load().await?.map(|it| it.revision);",
        )],
    ),
    (
        "the watch on the clock",
        Checker(6),
        &[("loop/engine/src/time.rs", "gap <= LONG_GAP && jump.abs() <= SLIP", "true")],
    ),
    (
        "a displaced engine ends",
        Test("refit-sim", "upgrades", "an_engine_that_wakes"),
        &[("loop/engine/src/ledger.rs", "self.established && ledger.epoch >= own", "false")],
    ),
    (
        "the point of no return",
        Test("refit-sim", "upgrades", "past_its_point_of_no_return"),
        &[("world/host/src/runner.rs", "match entry.forward_only", "match false")],
    ),
    (
        "a host refuses an old epoch",
        Test("refit-host", "steps", "a_lower_epoch_is_fenced"),
        &[("world/host/src/order.rs", "order.epoch >= journal.epoch", "true")],
    ),
];

#[cfg(test)]
mod tests {
    use std::fs;

    use refit_lab::repository;

    use super::*;

    #[test]
    fn every_safeguard_is_still_where_it_is_removed() {
        for (file, text, _) in SAFEGUARDS.iter().flat_map(|(.., edits)| *edits) {
            assert!(
                fs::read_to_string(repository().join("crates").join(file)).unwrap().contains(text),
                "{file}: {text}"
            );
        }
    }
}
