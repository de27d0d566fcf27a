//! Rollbacks that the engine runs. The simulator has no data, so a restore is left to the lab.

use std::{sync::Arc, time::Duration};

use refit_distro::rollback::{self, Way};
use refit_engine::Setup;
use refit_model::{
    Version,
    goal::Goal,
    node::{CONTROL_PLANE_LABEL as API, ETCD_LABEL as ETCD},
};
use refit_sim::{Ending, Interruption, Mishap, Moment, Origin, sample, trace::Fact};

use crate::{
    rancher,
    scenario::{COMPLETED, HOUR, NEXT, Run, Scenario},
};

/// The control plane is at the target already, and the workers at two older versions.
fn workers_behind() -> Scenario {
    let mut scenario = Scenario::new(1, 3);
    let snapshot = &mut scenario.origin.snapshot;
    snapshot.api_servers.values_mut().flatten().for_each(|server| server.version = NEXT);
    for node in snapshot.nodes.values_mut().map(Arc::make_mut) {
        match &*node.name {
            "worker-2" => node.kubelet = Some(Version::new(1, 32, 9)),
            _ if node.is_control_plane() => node.kubelet = Some(NEXT),
            _ => {}
        }
    }
    scenario
}

pub fn upgrade<'a>(
    scenario: &'a Scenario,
    from: Option<Version>,
    interruption: Option<Interruption>,
) -> (Run<'a>, usize) {
    let (mut run, setup) = (scenario.begin(0, interruption), scenario.setup());
    let goal = Goal { from: from.unwrap_or(setup.goal.from.clone()), ..setup.goal.clone() };
    let engine = run.simulation.start(Setup { holder: "laptop".to_owned(), goal, ..setup }, interruption, |_, _| {});
    run.simulation.run(engine, HOUR);
    let writes = run.simulation.writes(engine);
    // As `refit rollback` waits for the steps that are under way.
    run.simulation.idle(Duration::from_secs(60));
    (run, writes)
}

fn way_back(run: &Run<'_>) -> (Way, Setup) {
    let Origin { snapshot, version, now, .. } = run.simulation.state();
    let goal = rollback::goal(&run.simulation.record("laptop").unwrap(), &snapshot, now);
    let way = rollback::way(refit_distro::detect(&snapshot).unwrap(), &goal, goal.undoes.as_ref().unwrap(), &snapshot);
    let (goal, follows) = match version.map(|version| version.goal) {
        Some(begun) if begun.undoes.is_some() => (begun.clone(), Some(begun.id)),
        stored => (goal, stored.map(|stored| stored.id)),
    };
    (way, Setup { holder: "laptop".to_owned(), follows, ..sample::setup(goal, Default::default()) })
}

pub fn roll_back(run: &mut Run<'_>, interruption: Option<Interruption>) -> (Ending, usize) {
    let engine = run.simulation.start(way_back(run).1, interruption, |_, _| {});
    (run.simulation.run(engine, HOUR), run.simulation.writes(engine))
}

fn assert_back(run: &Run<'_>, scenario: &Scenario) {
    let (then, Origin { snapshot, ledger, version, .. }) = (&scenario.origin.snapshot, run.simulation.state());
    assert_eq!(snapshot.kubelet_versions().collect::<Vec<_>>(), then.kubelet_versions().collect::<Vec<_>>());
    assert_eq!(snapshot.api_servers, then.api_servers);
    assert!(snapshot.nodes.values().all(|node| node.in_service()) && ledger.unwrap().slots.is_empty());
    assert!(version.unwrap().history.iter().all(|entry| entry.completion_time.is_some()));
    let most_slots = run.simulation.trace().into_iter().filter_map(|(_, fact)| match fact {
        Fact::LedgerWritten { slots, .. } => Some(slots.len()),
        _ => None,
    });
    assert!(most_slots.max() <= Some(1), "more than one node was out");
}

fn crash_after(write: usize) -> Option<Interruption> {
    Some(Interruption { write, moment: Moment::After, mishap: Mishap::Crash })
}

#[test]
fn workers_go_back_to_their_own_versions_wherever_their_upgrade_was_killed() {
    let scenario = workers_behind();
    for write in 1..=upgrade(&scenario, Some(NEXT), None).1 + 1 {
        let (mut run, _) = upgrade(&scenario, Some(NEXT), crash_after(write));
        if run.simulation.record("laptop").is_some() {
            assert_eq!(way_back(&run).0, Way::Workers);
            assert_eq!(roll_back(&mut run, None).0, COMPLETED);
            assert_back(&run, &scenario);
        }
    }
}

#[test]
fn servers_go_back_from_a_patch_without_a_restore_wherever_the_rollback_is_killed() {
    let scenario = rancher::scenario("v1.33.4+k3s2", &[&[API], &[API]]);
    let (mut clean, _) = upgrade(&scenario, None, None);
    assert_eq!(way_back(&clean).0, Way::Programs);
    for write in (1..=roll_back(&mut clean, None).1).step_by(3) {
        let (mut run, _) = upgrade(&scenario, None, None);
        assert_eq!(roll_back(&mut run, crash_after(write)).0, Ending::Crashed);
        run.simulation.idle(Duration::from_secs(60));
        assert_eq!(roll_back(&mut run, None).0, COMPLETED);
        assert_back(&run, &scenario);
        assert!(run.disruptions().values().all(|times| *times == 1), "{:?}", run.disruptions());
    }
}

#[test]
fn a_new_minor_needs_the_backup_from_before_its_first_server() {
    for mut scenario in [Scenario::new(3, 0), rancher::scenario("v1.34.3+rke2r1", &[&[API, ETCD][..]; 3])] {
        // So that each server gets a backup of its own.
        scenario.policy.backup_max_age = jiff::SignedDuration::from_secs(4);
        let (run, _) = upgrade(&scenario, None, None);
        let record = run.simulation.record("laptop").unwrap();
        assert!(record.pinned.len() > 1);
        assert_eq!((way_back(&run).0, record.way_back.as_ref()), (Way::Restore, record.pinned.first()));
    }
}

#[test]
fn what_the_journals_do_not_show_is_not_taken_for_harmless() {
    let scenario = rancher::scenario("v1.34.3+k3s1", &[&[API, ETCD][..]; 3]);
    let (run, _) = upgrade(&scenario, None, None);
    let (goal, upgraded) = (way_back(&run).1.goal, run.simulation.state().snapshot);
    let (undone, first) = (goal.undoes.as_ref().unwrap(), upgraded.control_plane().next().unwrap().name.clone());
    assert_eq!(rollback::obstacle(&goal, undone, &upgraded), None);

    let mut moved_on = upgraded.clone();
    moved_on.api_servers.values_mut().flatten().for_each(|server| server.version = Version::new(1, 35, 0));
    assert!(rollback::obstacle(&goal, undone, &moved_on).unwrap().contains("has moved on"));

    let mut forgetful = upgraded;
    forgetful.hosts.values_mut().flatten().for_each(|host| Arc::make_mut(host).journal.steps.clear());
    assert!(rollback::obstacle(&goal, undone, &forgetful).unwrap().contains("not by the last upgrade"));
    forgetful.hosts.remove(&first);
    assert_eq!(rollback::way(&refit_distro::rancher::K3S, &goal, undone, &forgetful), Way::Restore);
}
