//! Forecasts from a snapshot.

use std::time::Duration;

use refit_engine::Outcome;
use refit_model::{
    ledger::FailureKind,
    pod::{Controller, ControllerKind, ObjectName},
    policy::{Policy, Unavailable},
};
use refit_sim::{Ending, dry_run, sample};

use crate::scenario::{NEXT, Scenario};

#[test]
fn a_dry_run_from_any_point_of_an_upgrade_sees_it_complete() {
    let scenario = Scenario::new(1, 2);
    let mut run = scenario.begin(0, ());
    let engine = run.start("laptop", None);
    while run.simulation.run(engine, Duration::from_secs(2)) == Ending::OutOfTime {
        let forecast = dry_run(run.simulation.state(), scenario.setup(), |_, _| {});
        assert_eq!(forecast.outcome, Outcome::Completed, "from {:?}", run.simulation.elapsed());
    }
}

#[test]
fn a_dry_run_foresees_that_a_dead_etcd_member_keeps_the_upgrade_from_starting() {
    let mut scenario = Scenario::new(3, 1);
    scenario.origin.snapshot.etcd.as_mut().unwrap().0.insert("cp-3".to_owned(), Err("refused".to_owned()));
    let forecast = dry_run(scenario.origin.clone(), scenario.setup(), |_, _| {});
    let Outcome::Halted(failures) = forecast.outcome else { panic!("{forecast:?}") };
    assert_eq!((failures[0].kind, forecast.evictions), (FailureKind::CannotStart, 0));
}

#[test]
#[ignore = "takes minutes in a debug build; run it with --release --ignored"]
fn a_dry_run_copes_with_5000_nodes_and_150000_pods() {
    let mut origin = sample::cluster(3, 4997);
    // One budget that lets a single pod of 5,000 go at a time would only measure that budget.
    origin.snapshot.budgets = Default::default();
    let workers: Vec<_> = origin.snapshot.nodes.keys().filter(|name| name.starts_with("worker")).cloned().collect();
    for team in 0..28 {
        for (number, nodes) in workers.chunks(50).enumerate() {
            let name = ObjectName::new(format!("team-{team}"), format!("app-{number}"));
            sample::add_workload(&mut origin, Controller { kind: ControllerKind::ReplicaSet, name }, nodes, Some(25));
        }
    }
    let policy = Policy { max_unavailable: Unavailable::Percent(10), ..Policy::default() };
    let forecast = dry_run(origin, sample::setup(sample::goal(&[NEXT]), policy), |_, _| {});
    assert_eq!(forecast.outcome, Outcome::Completed);
    assert!(forecast.evictions >= 29 * 4997);
}
