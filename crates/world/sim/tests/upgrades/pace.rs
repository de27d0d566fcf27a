//! Which nodes go, with which others, and when.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use futures::{FutureExt, future::ready};
use jiff::SignedDuration;
use refit_engine::{Event, Hooks, Setup};
use refit_model::{
    ledger::FailureKind,
    node::Node,
    pace::{Scope, ZONE_LABEL},
    pod::{Controller, ControllerKind, ObjectName},
    resources::Share,
};
use refit_sim::{
    Ending,
    sample::{self, VERSION},
    trace::Fact,
};

use crate::scenario::{COMPLETED, HOUR, NEXT, Run, Scenario};

/// With no budget that all of them share.
fn workers(count: usize, at_once: usize) -> Scenario {
    let mut scenario = Scenario::new(1, count).max_unavailable(&at_once.to_string(), at_once);
    scenario.origin.snapshot.budgets = Arc::default();
    scenario
}

fn worker(scenario: &mut Scenario, number: usize) -> &mut Node {
    Arc::make_mut(scenario.origin.snapshot.nodes.get_mut(&format!("worker-{number}")).unwrap())
}

fn add_workload(scenario: &mut Scenario, name: &str, on: &[usize], max_unavailable: Option<u32>) {
    let workload = Controller { kind: ControllerKind::ReplicaSet, name: ObjectName::new("shop", name) };
    let nodes = Vec::from_iter(on.iter().map(|number| format!("worker-{number}")));
    sample::add_workload(&mut scenario.origin, workload, &nodes, max_unavailable);
}

/// The numbers of the workers in progress, at each change.
fn crews(run: &Run<'_>) -> Vec<(Duration, Vec<usize>)> {
    let writes = run.simulation.trace().into_iter().filter_map(|(at, fact)| match fact {
        Fact::LedgerWritten { slots, .. } => {
            Some((at, Vec::from_iter(slots.iter().filter_map(|it| it.host.strip_prefix("worker-")?.parse().ok()))))
        }
        _ => None,
    });
    let mut crews = Vec::from_iter(writes.skip_while(|(_, crew)| crew.is_empty()));
    crews.dedup_by(|later, earlier| later.1 == earlier.1);
    crews
}

fn widest(run: &Run<'_>) -> usize {
    crews(run).iter().map(|(_, crew)| crew.len()).max().unwrap()
}

#[test]
fn nodes_whose_pods_would_wait_for_one_another_go_apart() {
    let mut scenario = workers(6, 2);
    add_workload(&mut scenario, "db", &[1, 2, 3], Some(1));
    assert_eq!(crews(&scenario.clean_run().0)[0].1, [1, 4]);
}

#[test]
fn no_more_nodes_go_than_the_others_have_room_for() {
    for (millicores, at_once) in [(400, 3), (600, 2), (990, 1)] {
        let mut scenario = workers(6, 3);
        (1..=6).for_each(|number| worker(&mut scenario, number).allocatable = Share::of("1", "1Gi"));
        let pods = scenario.origin.snapshot.pods.values_mut().flat_map(|pods| Arc::make_mut(pods).values_mut());
        pods.filter(|pod| &*pod.name.namespace == "shop").for_each(|pod| pod.requests.millicores = millicores);
        assert_eq!(crews(&scenario.clean_run().0)[0].1.len(), at_once, "{millicores}");
    }
}

#[test]
fn evicted_pods_are_steered_to_nodes_that_are_through() {
    let mut scenario = workers(10, 1);
    (0..9).for_each(|app| add_workload(&mut scenario, &format!("app{app}"), &Vec::from_iter(1..=10), None));
    // CoreDNS leaves the control plane, and the first worker's pods have no such node yet.
    assert!(scenario.clean_run().0.simulation.evictions() <= 100 + 10 + 3);
    scenario.policy.pace.never_steers = true;
    assert!(scenario.clean_run().0.simulation.evictions() > 150);
}

#[test]
fn a_rollout_that_has_halted_leaves_no_taint() {
    let scenario = workers(4, 1);
    let mut run = scenario.begin(0, ());
    run.simulation.set_defect("worker-2", Some(refit_sim::Defect::KubeletWillNotStart(NEXT)));
    run.upgrade_until_halted();
    assert!(run.simulation.state().snapshot.nodes.values().all(|node| !node.is_shunned));
}

#[test]
fn groups_go_one_at_a_time_by_their_rising_values() {
    let mut scenario = workers(6, 3);
    for (number, zone) in [(2, "10"), (3, "9"), (4, "10"), (5, "9"), (6, "9")] {
        worker(&mut scenario, number).labels = [(ZONE_LABEL, zone)].into_iter().collect();
    }
    scenario.policy.pace.order_by = vec![ZONE_LABEL.to_owned()];
    let crews = crews(&scenario.clean_run().0);
    let begun = crews.split(|(_, crew)| crew.is_empty()).filter_map(|group| Some(group.first()?.1.clone()));
    assert_eq!(Vec::from_iter(begun), [&[3, 5, 6][..], &[2, 4], &[1]]);
}

#[test]
fn canaries_soak_for_longer_than_any_deadline_before_the_others_go() {
    let mut scenario = workers(6, 4);
    (scenario.policy.pace.canaries, scenario.policy.pace.soak) = (2, SignedDuration::from_mins(5));
    let (run, _) = scenario.clean_run();
    let crews = crews(&run);
    let rest = crews.iter().position(|(_, crew)| crew.is_empty()).unwrap();
    assert_eq!((&crews[0].1[..], widest(&run)), (&[1, 2][..], 4));
    assert!((299..305).contains(&(crews[rest + 1].0 - crews[rest].0).as_secs()), "{crews:?}");
}

#[test]
fn a_canary_that_dies_while_it_soaks_keeps_the_others_back() {
    let mut scenario = workers(4, 3);
    (scenario.policy.pace.canaries, scenario.policy.pace.soak) = (1, SignedDuration::from_mins(5));
    let mut run = scenario.begin(0, ());
    let engine = run.start("laptop", None);
    run.simulation.run(engine, HOUR / 20);
    run.simulation.cut_power("worker-1", HOUR);
    let Ending::Outcome(refit_engine::Outcome::Halted(failures)) = run.simulation.run(engine, HOUR) else { panic!() };
    assert!(failures[0].kind == FailureKind::CannotStart && failures[0].message.contains("canary worker-1"));
    assert_eq!(widest(&run), 1);
}

#[test]
fn nodes_start_only_within_a_window() {
    // It begins at midnight in UTC, which is nine in Tokyo.
    let mut scenario = workers(8, 1);
    scenario.policy.pace.windows = ["9:04-9:05 Asia/Tokyo", "0:09-1:00"].map(|it| it.parse().unwrap()).into();
    let (run, _) = scenario.clean_run();
    let (mut held, mut minutes) = (0, Vec::new());
    for (at, fact) in run.simulation.trace() {
        let Fact::LedgerWritten { slots, .. } = fact else { continue };
        minutes.extend((std::mem::replace(&mut held, slots.len()) < slots.len()).then_some(at.as_secs() / 60));
    }
    minutes.dedup();
    assert_eq!(minutes[..2], [4, 9]);
}

#[test]
fn workers_that_were_not_chosen_are_staged_and_skipped() {
    for (scope, kubelets) in [
        (Scope::ControlPlane, [NEXT, VERSION, VERSION]),
        (Scope::Named(["worker-2".to_owned()].into()), [NEXT, VERSION, NEXT]),
    ] {
        let mut scenario = workers(2, 1);
        scenario.policy.pace.scope = scope;
        let mut run = scenario.begin(0, ());
        assert_eq!((run.upgrade(None), run.kubelets()), (COMPLETED, kubelets.to_vec()));
        run.assert_invariants();
        assert!(run.simulation.state().ledger.unwrap().skipped.contains("worker-1"));
        assert!(
            run.simulation.trace().iter().any(|(_, it)| matches!(it, Fact::Staged { host, .. } if host == "worker-1"))
        );
    }
}

#[test]
fn a_gate_from_outside_the_cluster_is_asked_before_each_node() {
    let (scenario, answer) = (workers(2, 1), Rc::new(RefCell::new(Ok(()))));
    let heard = answer.clone();
    let hooks = Hooks { gate: Some(Box::new(move || ready(heard.borrow().clone()).boxed_local())), ..Hooks::default() };
    let mut run = scenario.begin(0, ());
    let engine = run.simulation.start(Setup { hooks, ..scenario.setup() }, None, move |_, event| {
        if matches!(event, Event::NodeDone { host, .. } if host == "worker-1") {
            *answer.borrow_mut() = Err("an alert fires".to_owned());
        }
    });
    assert_eq!(run.simulation.run(engine, HOUR / 12), Ending::OutOfTime);
    assert_eq!(run.kubelets(), [NEXT, NEXT, VERSION]);
}

#[test]
fn the_time_left_follows_the_measured_pace() {
    let (scenario, told) = (workers(12, 2), Rc::new(RefCell::new(None)));
    let (mut run, first) = (scenario.begin(0, ()), told.clone());
    let engine = run.simulation.start(scenario.setup(), None, move |at, event| {
        if let Event::Progress(progress) = event
            && let Some(left) = progress.rollouts.last().and_then(|workers| workers.seconds_left)
        {
            first.borrow_mut().get_or_insert((at, left));
        }
    });
    assert_eq!(run.simulation.run(engine, HOUR), COMPLETED);
    let (at, left) = told.take().unwrap();
    let error = (run.simulation.elapsed() - at).as_secs_f64() / left as f64;
    assert!((0.8..1.2).contains(&error), "{error}");
}

#[test]
fn pods_without_requests_are_left_a_node_though_all_may_go_at_once() {
    let scenario = Scenario::new(1, 3).max_unavailable("3", 2);
    scenario.clean_run();
}

#[test]
fn a_canary_that_is_gone_is_replaced_once() {
    let mut scenario = Scenario::new(1, 5);
    (scenario.policy.pace.canaries, scenario.policy.pace.soak) = (1, jiff::SignedDuration::from_mins(30));
    let mut run = scenario.begin(0, "lost canaries");
    let engine = run.start("laptop", None);
    for canary in ["worker-1", "worker-2"] {
        run.simulation.run(engine, HOUR / 6);
        assert_eq!(run.simulation.state().snapshot.nodes[canary].kubelet, Some(crate::scenario::NEXT));
        run.simulation.upset(refit_sim::Upset::Leave(canary.to_owned()));
    }
    let ending = format!("{:?}", run.simulation.run(engine, HOUR));
    assert!(ending.contains("the canary worker-2 is not Ready, or gone"), "{ending}");
}
