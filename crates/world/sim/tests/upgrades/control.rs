//! A person's hand on an upgrade: pause, resume, retry, skip and abort, hooks and gates.

use std::{cell::RefCell, rc::Rc, time::Duration};

use futures::{FutureExt, future::ready};
use refit_engine::{Hook, Hooks, InterventionError, Outcome, Setup};
use refit_model::{
    Version,
    control::Intervention,
    goal::Goal,
    ledger::{FailureKind, Ledger, Phase},
    progress::Wait,
};
use refit_sim::{
    Defect, Ending, EngineId, Interruption, Mishap, Moment,
    sample::{self, VERSION},
};
use serde_json::json;

use crate::scenario::{COMPLETED, HOUR, NEXT, Run, Scenario};

/// Longer than any deadline but a gate's.
const A_LONG_WHILE: Duration = Duration::from_secs(5 * 60);

fn ledger(run: &Run<'_>) -> Ledger {
    run.simulation.state().ledger.unwrap_or_default()
}

fn run_until(run: &mut Run<'_>, engine: EngineId, node: &str, phase: Phase) {
    while ledger(run).slots.get(node).is_none_or(|slot| slot.phase != phase) {
        assert_eq!(
            run.simulation.run(engine, Duration::from_millis(20)),
            Ending::OutOfTime,
            "{node} was never {phase}"
        );
    }
}

fn assert_at_rest(run: &mut Run<'_>, engine: EngineId) {
    assert_eq!(run.simulation.run(engine, A_LONG_WHILE), Ending::OutOfTime);
    assert!(ledger(run).slots.is_empty());
    assert!(run.simulation.state().snapshot.nodes.values().all(|node| node.in_service()));
}

fn waits(run: &Run<'_>) -> Vec<Wait> {
    ledger(run).progress.rollouts.into_iter().filter_map(|rollout| rollout.waiting).collect()
}

#[test]
fn a_pause_puts_a_draining_node_back_and_lets_a_running_step_finish() {
    for (phase, worker_1) in [(Phase::Draining, VERSION), (Phase::Applying, NEXT), (Phase::Proving, NEXT)] {
        let scenario = Scenario::new(1, 2);
        let mut run = scenario.begin(0, phase);
        let engine = run.start("laptop", None);
        run_until(&mut run, engine, "worker-1", phase);

        run.simulation.intervene(&Intervention::Pause).unwrap();

        assert_at_rest(&mut run, engine);
        assert_eq!(run.kubelets(), [NEXT, worker_1, VERSION]);
        assert_eq!(waits(&run), [Wait::Paused { held_on: None }]);
        run.simulation.intervene(&Intervention::Resume).unwrap();
        assert_eq!(run.simulation.run(engine, HOUR), COMPLETED);
        run.assert_upgraded();
    }
}

#[test]
fn a_hold_on_a_host_pauses_as_the_ledger_does() {
    let scenario = Scenario::new(1, 1);
    let mut run = scenario.begin(0, ());
    let engine = run.start("laptop", None);
    run_until(&mut run, engine, "cp-1", Phase::Applying);

    run.simulation.set_hold("cp-1", true);

    assert_at_rest(&mut run, engine);
    assert_eq!(run.kubelets(), [VERSION, VERSION]);
    run.simulation.set_hold("cp-1", false);
    assert_eq!(run.simulation.run(engine, HOUR), COMPLETED);
    run.assert_upgraded();
}

#[test]
fn an_abort_ends_the_upgrade_between_steps_with_no_node_cordoned() {
    for (phase, worker_1) in [(Phase::Draining, VERSION), (Phase::Applying, NEXT)] {
        let scenario = Scenario::new(1, 2);
        let mut run = scenario.begin(0, phase);
        let engine = run.start("laptop", None);
        run_until(&mut run, engine, "worker-1", phase);

        run.simulation.intervene(&Intervention::Abort).unwrap();

        assert_eq!(run.simulation.run(engine, HOUR), Ending::Outcome(Outcome::Aborted));
        run.assert_invariants();
        let state = run.simulation.state();
        assert_eq!(run.kubelets(), [NEXT, worker_1, VERSION]);
        assert!(state.snapshot.nodes.values().all(|node| node.in_service()));
        assert!(state.version.is_some_and(|version| version.is_over() && !version.is_complete()));
        assert!(matches!(run.simulation.intervene(&Intervention::Resume), Err(InterventionError::NoUpgrade)));
    }
}

#[test]
fn a_failed_node_is_retried_or_left_out_as_asked() {
    let node = "worker-1".to_owned();
    for (wish, worker_1) in [(Intervention::Retry(Some(node.clone())), NEXT), (Intervention::Skip(node), VERSION)] {
        let scenario = Scenario::new(1, 2);
        let mut run = scenario.begin(0, &wish);
        run.simulation.set_defect("worker-1", Some(Defect::KubeletWillNotStart(NEXT)));
        run.upgrade_until_halted();
        run.simulation.set_defect("worker-1", None);

        assert!(run.simulation.intervene(&Intervention::Retry(Some("worker-2".to_owned()))).is_err());
        run.simulation.intervene(&wish).unwrap();

        assert_eq!(run.upgrade(None), COMPLETED);
        assert_eq!(run.kubelets(), [NEXT, worker_1, NEXT]);
    }
}

#[test]
fn a_closed_gate_keeps_the_next_node_from_starting() {
    let mut scenario = Scenario::new(1, 2);
    scenario.policy.gates = vec!["volumes/*:status.robustness=healthy".parse().unwrap()];
    let volume = |robustness| vec![json!({"metadata": {"name": "data"}, "status": {"robustness": robustness}})];
    let mut run = scenario.begin(0, ());
    run.simulation.set_gated_objects(volume("healthy"));
    let engine = run.start("laptop", None);
    run_until(&mut run, engine, "worker-1", Phase::Applying);

    run.simulation.set_gated_objects(volume("degraded"));

    assert_at_rest(&mut run, engine);
    assert_eq!(run.kubelets(), [NEXT, NEXT, VERSION]);
    assert!(waits(&run)[0].to_string().ends_with("data shows degraded"), "{:?}", waits(&run));
    run.simulation.set_gated_objects(volume("healthy"));
    assert_eq!(run.simulation.run(engine, HOUR), COMPLETED);
    run.assert_upgraded();
}

#[test]
fn hooks_run_around_each_node_and_a_failing_one_keeps_its_node_untouched() {
    let calls = Rc::new(RefCell::new(Vec::new()));
    let hook = || -> Hook {
        let calls = calls.clone();
        Box::new(move |call| {
            calls.borrow_mut().push(format!("{} {}", call.host, call.slot.phase));
            let fails = call.host == "worker-2" && call.slot.phase == Phase::Preparing;
            ready(if fails { Err("no".to_owned()) } else { Ok(()) }).boxed_local()
        })
    };
    let scenario = Scenario::new(1, 3);
    let mut run = scenario.begin(0, ());
    let setup = Setup { hooks: Hooks { before: Some(hook()), after: Some(hook()), gate: None }, ..scenario.setup() };
    let engine = run.simulation.start(setup, None, |_, _| {});

    let ending = run.simulation.run(engine, HOUR);

    assert!(
        matches!(&ending, Ending::Outcome(Outcome::Halted(failures)) if failures[0].kind == FailureKind::BeforeHook),
        "{ending:?}"
    );
    let cp = ["cp-1 preparing", "cp-1 returning"];
    let workers = ["worker-1 preparing", "worker-1 returning", "worker-2 preparing", "worker-2 putting back"];
    assert_eq!(*calls.borrow(), [&cp[..], &cp, &workers].concat());
    assert_eq!(run.kubelets(), [NEXT, NEXT, VERSION, VERSION]);
}

#[test]
fn an_abort_is_a_way_out_of_a_control_plane_step_that_has_stalled() {
    let scenario = Scenario::new(3, 1);
    let mut run = scenario.begin(0, ());
    run.simulation.set_defect("cp-1", Some(Defect::KubeadmFails));
    run.upgrade_until_halted();

    run.simulation.intervene(&Intervention::Abort).unwrap();

    assert_eq!(run.upgrade(None), Ending::Outcome(Outcome::Aborted));
    assert!(ledger(&run).slots.is_empty());
}

#[test]
fn a_slot_that_a_crash_left_unused_for_hours_gets_a_new_backup_first() {
    let scenario = Scenario::new(1, 1);
    let crashed_with_a_slot = (1..).find_map(|write| {
        let mut run = scenario.begin(0, write);
        assert_eq!(
            run.upgrade(Some(Interruption { write, moment: Moment::After, mishap: Mishap::Crash })),
            Ending::Crashed
        );
        (!ledger(&run).slots.is_empty()).then_some(run)
    });
    let mut run = crashed_with_a_slot.unwrap();
    let sleeper =
        run.start("laptop", Some(Interruption { write: 1, moment: Moment::Before, mishap: Mishap::Freeze(2 * HOUR) }));
    assert_eq!(run.simulation.run(sleeper, HOUR), Ending::Frozen);

    assert_eq!(run.simulation.run(sleeper, 3 * HOUR), COMPLETED);

    run.assert_upgraded();
}

#[test]
fn a_goal_that_the_cluster_has_passed_meanwhile_downgrades_nothing() {
    let scenario = Scenario::new(1, 1);
    let (mut run, _) = scenario.clean_run();
    let first = scenario.setup();
    let goal = Goal { id: "upgrade-later".to_owned(), ..sample::goal(&[Version::new(1, 33, 7)]) };
    let engine = run.simulation.start(Setup { follows: Some(first.goal.id.clone()), goal, ..first }, None, |_, _| {});

    let ending = run.simulation.run(engine, HOUR);

    assert!(
        matches!(&ending, Ending::Outcome(Outcome::Halted(failures)) if failures[0].message.contains("downgrade")),
        "{ending:?}"
    );
}
