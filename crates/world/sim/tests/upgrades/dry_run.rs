//! Forecasts from a snapshot.

use std::{cell::RefCell, sync::Arc, time::Duration};

use refit_distro::kubeadm::ETCD_MANIFEST;
use refit_engine::{Event, Outcome};
use refit_model::{
    host::{Package, PackageManager},
    ledger::FailureKind,
    pod::{Controller, ControllerKind, ObjectName},
    policy::{Policy, Unavailable},
};
use refit_sim::{Ending, Timings, dry_run, sample};

use crate::scenario::{NEXT, Scenario};

#[test]
fn a_dry_run_from_any_point_of_an_upgrade_sees_it_complete() {
    let scenario = Scenario::new(1, 2);
    let mut run = scenario.begin(0, ());
    let engine = run.start("laptop", None);
    while run.simulation.run(engine, Duration::from_secs(2)) == Ending::OutOfTime {
        let forecast = dry_run(run.simulation.state(), scenario.setup(), Timings::default(), |_, _| {});
        assert_eq!(forecast.outcome, Outcome::Completed, "from {:?}", run.simulation.elapsed());
    }
}

#[test]
fn a_dry_run_foresees_that_a_dead_etcd_member_keeps_the_upgrade_from_starting() {
    let mut scenario = Scenario::new(3, 1);
    scenario.origin.snapshot.etcd.as_mut().unwrap().0.insert("cp-3".to_owned(), Err("refused".to_owned()));
    let forecast = dry_run(scenario.origin.clone(), scenario.setup(), Timings::default(), |_, _| {});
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
    let forecast = dry_run(origin, sample::setup(sample::goal(&[NEXT]), policy), Timings::default(), |_, _| {});
    assert_eq!(forecast.outcome, Outcome::Completed);
    assert!(forecast.evictions >= 29 * 4997);
}

#[test]
fn a_dry_run_goes_through_an_etcd_stop_and_packages() {
    let mut origin = sample::cluster(3, 2);
    for facts in origin.snapshot.hosts.values_mut().flatten().map(Arc::make_mut) {
        for (name, program) in &mut facts.programs {
            program.package =
                Some(Package { manager: PackageManager::Dpkg, name: name.clone(), version: "1.33.4-1.1".to_owned() });
        }
        if let Some(etcd) = facts.manifests.get_mut(ETCD_MANIFEST) {
            etcd.image = "mirror.example/etcd:3.5.21-0".to_owned();
            etcd.flags.insert("listen-metrics-urls".to_owned(), "http://127.0.0.1:2381".to_owned());
        }
    }
    let mut goal = sample::goal(&[NEXT]);
    goal.choices.etcd_stop = "3.5.26".parse().ok();
    let done = RefCell::new(Vec::new());

    let forecast = dry_run(origin, sample::setup(goal, Policy::default()), Timings::default(), |_, event| {
        if let Event::NodeDone { rollout, .. } = event {
            done.borrow_mut().push(rollout);
        }
    });

    assert_eq!(forecast.outcome, Outcome::Completed);
    assert_eq!(done.borrow()[2..4], ["v1.34.3/etcd-v3.5.26", "v1.34.3/api-servers"]);
}
