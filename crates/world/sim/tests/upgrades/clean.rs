//! Upgrades in which nothing goes wrong.

use std::sync::Arc;

use refit_sim::{Faults, trace::Fact};

use crate::scenario::{COMPLETED, Run, Scenario};

/// The rollouts that held slots at the same time, at each write of the ledger.
fn rollouts_at_once(run: &Run<'_>) -> Vec<Vec<String>> {
    let writes = run.simulation.trace().into_iter().filter_map(|(_, fact)| match fact {
        Fact::LedgerWritten { slots, .. } => Some(slots.into_iter().map(|slot| slot.rollout).collect()),
        _ => None,
    });
    writes.collect()
}

#[test]
fn a_single_node_is_upgraded_in_place() {
    let scenario = Scenario::new(1, 0);
    assert_eq!(scenario.clean_run().0.simulation.evictions(), 0);
}

#[test]
fn three_nodes_are_each_drained_once() {
    let scenario = Scenario::new(1, 2);
    let disruptions = scenario.clean_run().0.disruptions();
    assert_eq!(disruptions.into_values().collect::<Vec<_>>(), [1; 3 + 4], "three cordons and four steps");
}

#[test]
fn as_many_workers_go_at_once_as_max_unavailable_allows() {
    for (setting, at_once) in [("1", 1), ("2", 2), ("25%", 3)] {
        let scenario = Scenario::new(3, 13).max_unavailable(setting, at_once);
        assert_eq!(rollouts_at_once(&scenario.clean_run().0).iter().map(Vec::len).max(), Some(at_once), "{setting}");
    }
}

#[test]
fn a_second_rollout_runs_beside_two_hops_under_one_budget() {
    let scenario = Scenario::new(3, 4).max_unavailable("2", 2).with_two_hops_and_a_second_rollout();
    let (run, _) = scenario.clean_run();
    assert!(rollouts_at_once(&run).iter().any(|both| both.len() == 2 && both.contains(&"runtime".to_owned())));
    assert_eq!(run.disruptions().keys().filter(|fact| fact.contains("plan/runtime")).count(), 4);
}

#[test]
fn a_node_that_someone_else_cordoned_is_upgraded_and_stays_cordoned() {
    let mut scenario = Scenario::new(1, 3).max_unavailable("2", 2);
    Arc::make_mut(scenario.origin.snapshot.nodes.get_mut("worker-2").unwrap()).unschedulable = true;
    assert!(scenario.clean_run().0.simulation.state().snapshot.nodes["worker-2"].cordoned_by_others());
}

#[test]
fn the_same_seed_gives_the_same_run() {
    let scenario = Scenario::new(1, 2);
    let trace = |seed| {
        let mut run = scenario.begin(seed, ());
        run.simulation.set_faults(Faults { stale_read: 0.2, lost_reply: 0.2, conflict: 0.0 });
        run.upgrade(None);
        run.simulation.trace()
    };
    assert_eq!(trace(1), trace(1));
    assert_ne!(trace(1), trace(2));
}

#[test]
fn only_the_nodes_that_ask_for_it_are_rebooted_and_no_node_is_drained_twice() {
    let mut scenario = Scenario::new(1, 2);
    scenario.choices.reboot_if_required = true;
    let mut run = scenario.begin(0, "reboots");
    ["cp-1", "worker-2"].into_iter().for_each(|host| run.simulation.require_reboot(host));
    assert_eq!(run.upgrade(None), COMPLETED);
    run.assert_upgraded();
    let reboots = run.simulation.trace().into_iter().filter_map(|(_, fact)| match fact {
        Fact::PowerCut { host } => Some(host),
        _ => None,
    });
    assert_eq!(reboots.collect::<Vec<_>>(), ["cp-1", "worker-2"]);
    assert_eq!(run.disruptions().into_values().collect::<Vec<_>>(), [1; 3 + 4]);
}
