//! What the scheduler must not conclude from a snapshot alone.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use refit_model::{
    Snapshot,
    control::Control,
    ledger::{Ledger, Phase, Slot},
    node::Node,
    policy::{Policy, Unavailable},
    rollout::{Disruption, Proof, Rollout, Target},
    step::Step,
};
use refit_plan::{Action, Hooked, Memory, Situation, Standing, decide};

#[test]
fn a_slot_is_kept_for_as_long_as_its_cordon_could_land() {
    let (host, start) = ("w1".to_owned(), Timestamp::UNIX_EPOCH);
    let node = Arc::new(Node { name: host.clone(), ready: true, ..Node::default() });
    let snapshot = &Snapshot { nodes: [(host.clone(), node)].into(), ..Snapshot::default() };
    let step = Step { id: "step".to_owned(), ops: Vec::new() };
    let rollouts = &[Rollout {
        name: "workers".to_owned(),
        after: Vec::new(),
        targets: vec![Target { host: host.clone(), disruption: Disruption::Drain, step }],
        strict_order: false,
        max_unavailable: Unavailable::Count(1),
        backup: None,
        proof: Proof::default(),
        jobs: None,
        terms: None,
    }];
    let slots = [(host.clone(), Slot::new("workers", Phase::Draining, start))].into();
    let (mut memory, policy, focus) = (Memory::default(), &Policy::default(), &[host]);
    let mut decide_at = |seconds, ledger: &Ledger| {
        let now = start + SignedDuration::from_secs(seconds);
        decide(&Situation { snapshot, focus, rollouts, ledger, policy, hooked: Hooked::default(), now }, &mut memory)
    };

    let sent = decide_at(0, &Ledger { slots, ..Ledger::default() });
    assert!(matches!(sent.actions[..], [Action::Cordon { .. }]));
    let putting_back = decide_at(1, &Ledger { control: Control::Pause, ..sent.ledger }).ledger;
    assert_eq!([2, 60, 62].map(|seconds| decide_at(seconds, &putting_back).ledger.slots.len()), [1, 1, 0]);
}

#[test]
fn a_staged_node_has_left_only_once_it_was_read_afresh() {
    let (snapshot, ledger, policy) = (&Snapshot::default(), &Ledger::default(), &Policy::default());
    let (mut memory, hooked, now) = (Memory::default(), Hooked::default(), Timestamp::UNIX_EPOCH);
    memory.note_staged("newcomer", &[]);
    let mut decide_with = |focus: &[String]| {
        decide(&Situation { snapshot, focus, rollouts: &[], ledger, policy, hooked, now }, &mut memory)
    };

    let first = decide_with(&[]);
    assert_eq!((first.standing, &first.focus[..]), (Standing::Working, &["newcomer".to_owned()][..]));
    assert_eq!(decide_with(&first.focus).standing, Standing::Finished);
    assert_eq!(decide_with(&[]).standing, Standing::Finished);
}
