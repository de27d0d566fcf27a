//! The checker must be able to fail: each test forges a clean run's trace, and sees the forgery caught.

use std::time::Duration;

use refit_model::{Version, journal::StepState, ledger::Phase};
use refit_sim::{
    invariants::check,
    trace::{Fact, Trace},
};

use crate::scenario::{HOUR, NEXT, Scenario};

fn assert_caught(invariant: usize, forge: impl FnOnce(&mut Trace)) {
    let scenario = Scenario::new(3, 2);
    let mut trace = scenario.clean_run().0.simulation.trace();
    forge(&mut trace);
    let breaches = check(&trace, &scenario.limits());
    assert!(breaches.iter().any(|breach| breach.invariant == invariant), "{breaches:?}");
}

fn first(trace: &Trace, is_it: impl Fn(&Fact) -> bool) -> usize {
    trace.iter().position(|(_, fact)| is_it(fact)).unwrap()
}

fn insert_after(trace: &mut Trace, is_it: impl Fn(&Fact) -> bool, fact: Fact) {
    let index = first(trace, is_it);
    trace.insert(index + 1, (trace[index].0, fact));
}

fn delay_after(trace: &mut Trace, is_it: impl Fn(&Fact) -> bool, delay: Duration) {
    let index = first(trace, is_it);
    trace[index + 1..].iter_mut().for_each(|(at, _)| *at += delay);
}

fn is_backup(fact: &Fact) -> bool {
    matches!(fact, Fact::BackedUp { .. })
}

fn is_cordon(fact: &Fact) -> bool {
    matches!(fact, Fact::Cordoned { .. })
}

fn server(host: &str, version: Version, up: bool) -> Fact {
    Fact::Server { host: host.to_owned(), version, api_up: up, etcd_up: up }
}

#[test]
fn a_cordon_before_staging_is_caught() {
    assert_caught(1, |trace| {
        trace.retain(|(_, fact)| !matches!(fact, Fact::Staged { host, .. } if host == "worker-2"))
    });
}

#[test]
fn a_missing_or_old_backup_is_caught() {
    assert_caught(2, |trace| trace.retain(|(_, fact)| !is_backup(fact)));
    assert_caught(2, |trace| delay_after(trace, is_backup, HOUR));
}

#[test]
fn two_control_plane_nodes_down_are_caught() {
    let is_outage = |fact: &Fact| matches!(fact, Fact::Server { etcd_up: false, .. });
    assert_caught(3, |trace| insert_after(trace, is_outage, server("cp-3", NEXT, false)));
}

#[test]
fn a_skipped_minor_and_a_kubelet_ahead_of_its_api_server_are_caught() {
    assert_caught(4, |trace| insert_after(trace, is_backup, server("cp-1", Version::new(1, 35, 0), true)));
    let ahead = Fact::Node { node: "worker-1".to_owned(), kubelet: Some(NEXT), ready: true, own_pods_ready: true };
    assert_caught(4, |trace| insert_after(trace, is_backup, ahead));
}

#[test]
fn a_node_too_many_and_a_broken_disruption_budget_are_caught() {
    let second = Fact::Cordoned { node: "worker-2".to_owned(), rollout: format!("{NEXT}/workers") };
    assert_caught(5, |trace| insert_after(trace, is_cordon, second));
    let eviction = Fact::Evicted { node: "cp-1".to_owned(), workload: None, shortfall: 1 };
    assert_caught(5, |trace| insert_after(trace, is_cordon, eviction));
}

#[test]
fn a_proof_that_did_not_settle_and_a_workload_that_never_came_back_are_caught() {
    assert_caught(6, |trace| {
        let returns = |fact: &Fact| matches!(fact, Fact::LedgerWritten { slots, .. } if slots.iter().any(|slot| slot.phase == Phase::Returning));
        let index = first(trace, returns);
        let at = trace[index].0;
        trace.splice(index..index, [(at, server("cp-1", NEXT, false)), (at, server("cp-1", NEXT, true))]);
    });
    assert_caught(6, |trace| trace.retain(|(at, fact)| at.is_zero() || !matches!(fact, Fact::Available { .. })));
}

#[test]
fn a_foreign_cordon_removed_and_an_own_one_left_are_caught() {
    assert_caught(7, |trace| insert_after(trace, is_backup, Fact::CordonedByOthers { node: "worker-2".to_owned() }));
    assert_caught(7, |trace| trace.retain(|(_, fact)| *fact != Fact::Uncordoned { node: "worker-2".to_owned() }));
}

#[test]
fn a_committed_step_that_runs_again_is_caught() {
    assert_caught(8, |trace| {
        let began = trace[first(trace, |fact| matches!(fact, Fact::StepBegan { .. }))].1.clone();
        insert_after(trace, is_cordon, began);
    });
}

#[test]
fn going_on_past_a_failed_step_is_caught() {
    assert_caught(9, |trace| {
        trace.retain(|(_, fact)| !matches!(fact, Fact::EngineConcluded { .. }));
        let index = first(trace, |fact| matches!(fact, Fact::StepEnded { .. }));
        if let Fact::StepEnded { state, .. } = &mut trace[index].1 {
            *state = StepState::Reverted;
        }
    });
}

#[test]
fn an_endless_wait_and_an_unexplained_one_are_caught() {
    assert_caught(10, |trace| delay_after(trace, is_cordon, HOUR));
    let is_claim = |fact: &Fact| matches!(fact, Fact::LedgerWritten { slots, .. } if !slots.is_empty());
    assert_caught(10, |trace| delay_after(trace, is_claim, HOUR / 10));
}
