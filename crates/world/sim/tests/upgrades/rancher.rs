//! k3s and RKE2, whose servers move all at once.

use std::sync::Arc;

use refit_engine::Outcome;
use refit_model::{
    Version,
    host::{Immutable, Package, PackageManager},
    ledger::FailureKind,
    node::{CONTROL_PLANE_LABEL as API, ETCD_LABEL as ETCD},
};
use refit_sim::{Defect, Ending, Moment, sample, trace::Fact};

use crate::{
    interruptions::{crash_at_every_write, lose_power_at_any_time, survive_chaos},
    scenario::{COMPLETED, Scenario},
};

pub fn scenario(target: &str, roles: &[&[&str]]) -> Scenario {
    let target: Version = target.parse().unwrap();
    Scenario { origin: sample::cluster_of(target.flavor(), roles, 2), hops: vec![target], ..Scenario::new(0, 0) }
}

fn split_roles() -> Scenario {
    scenario("v1.34.3+rke2r1", &[&[API], &[API, ETCD], &[ETCD], &[ETCD]])
}

#[test]
fn a_server_on_sqlite_survives_a_crash_after_any_write() {
    crash_at_every_write(&scenario("v1.34.3+k3s1", &[&[API]]), Moment::After);
}

#[test]
fn split_roles_survive_stale_reads_lost_replies_and_crashes() {
    survive_chaos(&split_roles(), 6);
}

#[test]
fn split_roles_survive_a_loss_of_power() {
    lose_power_at_any_time(&split_roles(), 12);
}

#[test]
fn servers_on_an_external_database_move_to_another_build_of_their_patch() {
    let scenario = scenario("v1.33.4+k3s2", &[&[API], &[API]]);
    assert_eq!(scenario.clean_run().0.kubelets(), vec![scenario.hops[0].clone(); 4]);
}

#[test]
fn a_server_that_will_not_start_reverts_from_a_patch_and_not_from_a_minor() {
    for (target, outcome) in [("v1.33.5+k3s1", FailureKind::Reverted), ("v1.34.3+k3s1", FailureKind::Stalled)] {
        let scenario = scenario(target, &[&[API]]);
        let mut run = scenario.begin(0, target);
        run.simulation.set_defect("cp-1", Some(Defect::KubeletWillNotStart(scenario.hops[0].clone())));
        if outcome == FailureKind::Stalled {
            // The API has gone with it, so only the host can tell why.
            let Ending::Outcome(Outcome::Stopped(reason)) = run.upgrade(None) else { panic!("it went on") };
            assert!(
                reason.starts_with("the step on cp-1 has stalled") && reason.contains("failed to parse"),
                "{reason}"
            );
            run.simulation.set_defect("cp-1", None);
        }
        let failures = run.upgrade_until_halted();
        assert_eq!(Vec::from_iter(failures.iter().map(|failure| failure.kind)), [outcome]);
        run.simulation.set_defect("cp-1", None);
        assert_eq!(run.retry(failures), COMPLETED);
        run.assert_upgraded();
    }
}

#[test]
fn a_server_is_not_done_while_a_static_pod_or_its_etcd_stays_behind() {
    for (defect, reason) in [(Defect::StaticPodsStay, "does not run v1.34.3"), (Defect::EtcdStays, "not v3.6.6")] {
        let scenario = scenario("v1.34.3+rke2r1", &[&[API, ETCD]]);
        let mut run = scenario.begin(0, &defect);
        run.simulation.set_defect("cp-1", Some(defect));
        let failures = run.upgrade_until_halted();
        assert!(failures[0].kind == FailureKind::Unproven && failures[0].message.contains(reason), "{failures:?}");
    }
}

#[test]
fn an_immutable_agent_returns_to_its_previous_snapshot_while_the_servers_stay_upgraded() {
    let mut scenario = scenario("v1.34.3+rke2r1", &[&[API, ETCD]]);
    for host in scenario.origin.snapshot.hosts.values_mut().flatten().map(Arc::make_mut) {
        let (name, version) = ("rke2-common".to_owned(), "1.33.4~rke2r1-0".to_owned());
        host.services[0].program.package = Some(Package { manager: PackageManager::Rpm, name, version });
        host.immutable = Some(Immutable::TransactionalUpdate);
    }
    let mut run = scenario.begin(0, "immutable");
    run.simulation.set_defect("worker-1", Some(Defect::KubeletNeverReady(scenario.hops[0].clone())));
    let failures = run.upgrade_until_halted();
    assert_eq!(Vec::from_iter(failures.iter().map(|failure| failure.kind)), [FailureKind::Reverted]);
    assert_eq!(run.kubelets().iter().map(|kubelet| kubelet.minor).collect::<Vec<_>>(), [34, 33, 33]);
    let boots = run.simulation.trace().into_iter().filter(|(_, fact)| matches!(fact, Fact::PowerCut { .. }));
    assert_eq!(boots.count(), 3, "the server's, and the agent's two");
    run.simulation.set_defect("worker-1", None);
    assert_eq!(run.retry(failures), COMPLETED);
    run.assert_upgraded();
}
