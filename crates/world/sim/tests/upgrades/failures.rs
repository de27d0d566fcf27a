//! Upgrades that cannot go on until a person has done something.

use std::sync::Arc;

use refit_model::{
    ledger::{FailureKind, Phase},
    pod::{Controller, ControllerKind, ObjectName},
};
use refit_sim::{
    Defect,
    sample::{self, VERSION},
    trace::{Fact, HeldSlot},
};

use crate::scenario::{AFTER_NEXT, COMPLETED, HOUR, NEXT, Scenario};

#[test]
fn a_budget_that_never_opens_puts_its_node_back_and_the_others_finish() {
    let mut scenario = Scenario::new(1, 3);
    let postgres = Controller { kind: ControllerKind::StatefulSet, name: ObjectName::new("db", "postgres") };
    sample::add_workload(&mut scenario.origin, postgres, &["worker-1".to_owned()], Some(0));
    let mut run = scenario.begin(0, ());

    let failures = run.upgrade_until_halted();

    let [failure] = &failures[..] else { panic!("{failures:?}") };
    assert_eq!((failure.kind, failure.host.as_deref()), (FailureKind::WouldNotDrain, Some("worker-1")));
    assert!(failure.message.contains("pod db/postgres-0 is held by budget db/postgres"), "{}", failure.message);
    assert_eq!(run.kubelets(), [NEXT, VERSION, NEXT, NEXT]);
    assert!(run.simulation.state().snapshot.nodes.values().all(|node| node.in_service()));
}

#[test]
fn a_kubelet_that_will_not_start_is_reverted_and_halts_all_after_it_until_a_retry() {
    let scenario = Scenario { hops: vec![NEXT, AFTER_NEXT], ..Scenario::new(1, 3) }.with_a_worker_behind();
    let mut run = scenario.begin(0, ());
    run.simulation.set_defect("worker-1", Some(Defect::KubeletWillNotStart(NEXT)));

    let failures = run.upgrade_until_halted();

    let [failure] = &failures[..] else { panic!("{failures:?}") };
    assert_eq!((failure.kind, failure.host.as_deref()), (FailureKind::Reverted, Some("worker-1")));
    assert!(failure.message.contains("failed to parse kubelet flag"), "{}", failure.message);
    assert_eq!(run.kubelets(), [NEXT, refit_model::Version { minor: 31, ..VERSION }, VERSION, VERSION]);
    assert!(run.simulation.state().snapshot.nodes.values().all(|node| node.in_service()));
    assert!(!run.disruptions().keys().any(|fact| fact.contains(&AFTER_NEXT.to_string())));

    run.simulation.set_defect("worker-1", None);
    assert_eq!(run.upgrade_until_halted(), failures, "nobody has asked for another try");
    assert_eq!(run.retry(failures), COMPLETED);
    run.assert_upgraded();
}

#[test]
fn a_kubelet_that_runs_but_never_turns_ready_is_reverted() {
    let scenario = Scenario::new(1, 2);
    let mut run = scenario.begin(0, ());
    run.simulation.set_defect("worker-1", Some(Defect::KubeletNeverReady(NEXT)));

    let failures = run.upgrade_until_halted();

    let [failure] = &failures[..] else { panic!("{failures:?}") };
    assert_eq!((failure.kind, failure.host.as_deref()), (FailureKind::Reverted, Some("worker-1")));
    assert!(failure.message.contains("network not ready"), "{}", failure.message);
    assert_eq!(run.kubelets(), [NEXT, VERSION, VERSION]);
    assert!(run.simulation.state().snapshot.nodes.values().all(|node| node.in_service()));
}

#[test]
fn kubeadm_failing_on_the_control_plane_stalls_its_step_until_a_retry() {
    let scenario = Scenario::new(3, 1);
    let mut run = scenario.begin(0, ());
    run.simulation.set_defect("cp-2", Some(Defect::KubeadmFails));

    let failures = run.upgrade_until_halted();

    let [failure] = &failures[..] else { panic!("{failures:?}") };
    assert_eq!((failure.kind, failure.host.as_deref()), (FailureKind::Stalled, Some("cp-2")));
    let snapshot = run.simulation.state().snapshot;
    assert!(snapshot.api_server_versions().map(|(_, version)| version).eq([&NEXT, &VERSION, &VERSION]));

    run.simulation.set_defect("cp-2", None);
    assert_eq!(run.retry(failures), COMPLETED);
    run.assert_upgraded();
}

#[test]
fn a_daemon_that_was_not_ready_beforehand_gets_time_to_restart_and_then_halts_nothing() {
    let mut scenario = Scenario::new(1, 2);
    let pods = Arc::make_mut(scenario.origin.snapshot.pods.get_mut("worker-1").unwrap());
    pods.values_mut().filter(|pod| pod.daemon_set().is_some()).for_each(|pod| pod.ready = false);
    let mut run = scenario.begin(0, ());

    let engine = run.start("laptop", None);

    assert_eq!(run.simulation.run(engine, HOUR), COMPLETED);
    let proving = |host: &str| {
        let is_proving = |slot: &HeldSlot| slot.host == host && slot.phase == Phase::Proving;
        let writes = run.simulation.trace().into_iter().filter_map(|(at, fact)| match fact {
            Fact::LedgerWritten { slots, .. } => Some((at, slots.iter().any(is_proving))),
            _ => None,
        });
        let mut writes = writes.skip_while(|(_, is_proving)| !is_proving);
        let (began, _) = writes.next().unwrap();
        (writes.find(|(_, is_proving)| !is_proving).unwrap().0 - began).as_secs()
    };
    assert!((30..40).contains(&proving("worker-1")) && proving("worker-2") < 10);
}
