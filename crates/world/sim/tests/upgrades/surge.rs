//! Spare machines, for one worker whose pods fit nowhere else.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use refit_engine::Outcome;
use refit_model::{
    control::Intervention,
    pod::{Controller, ControllerKind, ObjectName},
    surge::{Backing, MachineSet, SPARE_MACHINES},
};
use refit_sim::{Ending, Faults, Interruption, Mishap, Moment, Origin, sample, trace::Fact};

use crate::{
    rollbacks::{roll_back, upgrade},
    scenario::{COMPLETED, HOUR, NEXT, Run, Scenario},
};

fn cart() -> Controller {
    Controller { kind: ControllerKind::ReplicaSet, name: ObjectName::new("shop", "cart") }
}

fn crowded() -> Scenario {
    let mut scenario = Scenario::new(1, 1);
    sample::add_workload(&mut scenario.origin, cart(), &["worker-1".to_owned(), "worker-1".to_owned()], Some(1));
    let snapshot = &mut scenario.origin.snapshot;
    let worker = Arc::make_mut(snapshot.nodes.get_mut("worker-1").unwrap());
    worker.backing = Backing::of(|_| Some("machines/pool-first"));
    snapshot.spares.sets = MachineSet::guessed(snapshot).into();
    scenario.policy.surge = 1;
    scenario
}

/// Runs a new engine until the worker's drain has put pods on the spare.
fn until_the_spare_serves(run: &mut Run<'_>) -> refit_sim::EngineId {
    let engine = run.start("laptop", None);
    let serves = |Origin { snapshot, .. }: Origin| {
        snapshot.nodes.keys().any(|name| {
            name.contains("spare") && snapshot.pods_on(name).any(|pod| pod.ready && pod.controller == Some(cart()))
        })
    };
    while !serves(run.simulation.state()) {
        assert_eq!(run.simulation.run(engine, Duration::from_secs(1)), Ending::OutOfTime);
    }
    engine
}

/// One spare has come and gone, and the workload has kept its budget.
#[track_caller]
fn assert_given_back(run: &Run<'_>) {
    let (Origin { snapshot, ledger, .. }, trace) = (run.simulation.state(), run.simulation.trace());
    let set = &snapshot.spares.sets[0];
    assert_eq!((set.replicas, &set.surge, Vec::from_iter(set.machines.keys())), (1, &None, vec![&"pool-first".into()]));
    assert!(snapshot.nodes.len() == 2 && snapshot.nodes.values().all(|node| node.in_service()));
    assert!(ledger.unwrap().borrowed.is_empty());
    let drained = trace.iter().filter_map(|(_, fact)| match fact {
        Fact::Cordoned { node, rollout } if rollout == SPARE_MACHINES => Some(node),
        _ => None,
    });
    assert_eq!(BTreeSet::from_iter(drained).len(), 1);
    assert!(!trace.iter().any(|(_, it)| matches!(it, Fact::Available { workload, pods: 0 } if *workload == cart())));
    assert_eq!(snapshot.pods_on("worker-1").filter(|pod| pod.ready && pod.controller == Some(cart())).count(), 2);
}

#[test]
fn the_worker_is_drained_onto_a_spare_whichever_write_a_crash_follows() {
    let scenario = crowded();
    let (clean, engine) = scenario.clean_run();
    assert_given_back(&clean);
    assert!(clean.disruptions().keys().any(|it| it.contains("Cordoned") && it.contains("worker-1")));
    for write in 1..=clean.simulation.writes(engine) {
        let crash = Interruption { mishap: Mishap::Crash, moment: Moment::After, write };
        let mut run = scenario.begin(0, crash);
        assert_eq!(run.upgrade(Some(crash)), Ending::Crashed);
        assert_eq!(run.upgrade(None), COMPLETED);
        run.assert_upgraded();
        assert_given_back(&run);
    }
}

#[test]
fn stale_reads_and_lost_replies_scale_once() {
    let scenario = crowded();
    for seed in 0..20 {
        let mut run = scenario.begin(seed, "chaos");
        run.simulation.set_faults(Faults { stale_read: 0.3, lost_reply: 0.15, conflict: 0.0 });
        assert_eq!(run.upgrade(None), COMPLETED);
        run.assert_upgraded();
        assert_given_back(&run);
    }
}

#[test]
fn an_abort_gives_the_spare_back() {
    let scenario = crowded();
    let mut run = scenario.begin(0, "abort");
    let engine = until_the_spare_serves(&mut run);
    run.simulation.intervene(&Intervention::Abort).unwrap();
    assert_eq!(run.simulation.run(engine, HOUR), Ending::Outcome(Outcome::Aborted));
    assert_given_back(&run);
}

#[test]
fn a_rollback_without_the_flag_gives_the_spare_back() {
    let mut scenario = crowded();
    let snapshot = &mut scenario.origin.snapshot;
    snapshot.api_servers.values_mut().flatten().for_each(|server| server.version = NEXT);
    Arc::make_mut(snapshot.nodes.get_mut("cp-1").unwrap()).kubelet = Some(NEXT);
    let (_, writes) = upgrade(&scenario, Some(NEXT), None);
    let stopped_with_a_spare_in_use = (1..writes).find_map(|write| {
        let (run, _) =
            upgrade(&scenario, Some(NEXT), Some(Interruption { mishap: Mishap::Crash, moment: Moment::After, write }));
        (run.kubelets().last() == Some(&NEXT)).then_some(run)
    });
    let mut run = stopped_with_a_spare_in_use.unwrap();
    assert_eq!(run.simulation.state().snapshot.spares.sets[0].replicas, 2);
    assert_eq!(roll_back(&mut run, None).0, COMPLETED);
    assert_given_back(&run);
}
