//! Versions, and the state of nodes.

use refit_diagnose::api::{Platform, Verdict};
use serde_json::{Value, json};

use crate::{
    assert_quiet, assert_says,
    cluster::{CONTROL_PLANE, Cluster, condition},
    commands, grades, only,
};

fn kubelet(version: &str) -> Value {
    json!({"status": {"nodeInfo": {"kubeletVersion": version}}})
}

#[test]
fn a_healthy_cluster_of_each_distribution_is_ready_for_its_next_minor() {
    for (cluster, platform, next) in [
        (Cluster::kubeadm(), Platform::Kubeadm, "1.34"),
        (Cluster::at("v1.31.2+k3s1"), Platform::K3s, "1.32"),
        (Cluster::at("v1.32.9+rke2r1"), Platform::Rke2, "1.33"),
        (Cluster::okd(), Platform::Okd, "4.9"),
        (Cluster::at("v1.30.1"), Platform::Kubernetes, "1.31"),
    ] {
        let assessment = cluster.check();
        assert_eq!((assessment.distribution, assessment.verdict()), (platform, Verdict::Ready));
        assert_eq!(assessment.target.trim_start_matches('v'), next);
        assert_quiet(assessment);
    }
}

#[test]
fn the_target_must_be_ahead_and_within_reach() {
    assert_says(&only(Cluster::kubeadm().check_to("1.35"), "note version-skips-minor"), "pass v1.34");
    only(Cluster::kubeadm_at("v1.24.0").check_to("1.35"), "blocker version-skips-minor");
    only(Cluster::kubeadm().check_to("v1.33.3"), "blocker version-downgrade");
    for to in ["1.33", "v1.33.4", "v1.33.9", "v1.34.0"] {
        assert_quiet(Cluster::kubeadm().check_to(to));
        assert_quiet(Cluster::at("v1.33.4+k3s1").check_to(to));
    }
}

#[test]
fn a_minor_that_one_server_has_reached_is_no_downgrade() {
    let halfway = Cluster::kubeadm().patched("w1", json!({"metadata": {"labels": {CONTROL_PLANE: ""}}}));
    only(halfway.patched("cp1", kubelet("v1.34.2")).check_to("1.34"), "warning kubelet-ahead");
}

#[test]
fn a_target_beyond_the_facts_says_so() {
    let newest = refit_distro::releases::NEWEST_KNOWN.minor;
    only(Cluster::kubeadm_at(&format!("v1.{newest}.1")).check(), "warning release-unknown");
    assert_quiet(Cluster::kubeadm_at(&format!("v1.{}.1", newest - 1)).check());

    let okd_at = |minor: u32| {
        let history = json!([{"state": "Completed", "version": format!("4.{}.0", minor - 13)}]);
        let gaps = Cluster::okd().patched("version", json!({"status": {"history": history}})).check().unchecked;
        gaps.iter().any(|gap| gap.rules.contains(&"removed-api-written"))
    };
    assert_eq!([okd_at(newest), okd_at(newest - 1)], [true, false]);
}

#[test]
fn a_kubelet_may_lag_by_three_minors_and_lead_by_none() {
    let with = |version| Cluster::kubeadm().patched("w1", kubelet(version)).check();
    only(with("v1.30.9"), "blocker kubelet-too-old");
    assert_quiet(with("v1.31.0"));
    assert_says(&only(with("v1.34.1"), "warning kubelet-ahead"), "w1");
    assert_quiet(with("v1.33.9"));
}

#[test]
fn unready_cordoned_and_pressured_nodes_are_named() {
    let with = |patch| Cluster::kubeadm().patched("w1", patch).check();
    assert_eq!(
        grades(&with(condition("Ready", "Unknown", ""))),
        ["blocker node-not-ready", "blocker too-many-nodes-out"]
    );

    let cordoned = with(json!({"spec": {"unschedulable": true}}));
    assert_eq!(grades(&cordoned), ["blocker too-many-nodes-out", "warning node-cordoned"]);
    assert_eq!(commands(&cordoned.findings[1]), ["kubectl uncordon node/w1"]);
    assert_quiet(with(json!({"spec": {"unschedulable": true}, "metadata": {"annotations": {"refit.dev/claim": "1"}}})));

    let disk = |status| {
        with(
            json!({"status": {"conditions": [{"type": "Ready", "status": "True"}, {"type": "DiskPressure", "status": status}]}}),
        )
    };
    assert_says(&only(disk("True"), "warning node-under-pressure"), "w1 has DiskPressure");
    assert_quiet(disk("False"));
}
