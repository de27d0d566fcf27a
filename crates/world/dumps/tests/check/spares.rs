//! Where `--surge` is offered, and what it changes.

use refit_diagnose::api::{Assessment, assess};
use refit_dumps::Purpose;
use refit_model::{finding::Finding, policy::Policy};
use serde_json::{Value, json};

use crate::{
    assert_quiet,
    cluster::{Cluster, budget},
};

fn of_openshift() -> Value {
    json!({"machine.openshift.io/machine": "machines/pool-x7k2p"})
}

fn of_cluster_api(owner: &str) -> Value {
    let fields = [("machine", "m"), ("cluster-namespace", "machines"), ("owner-kind", owner), ("owner-name", "pool")];
    fields.into_iter().map(|(key, value)| (format!("cluster.x-k8s.io/{key}"), value)).collect()
}

/// Two pods on `w1` under a budget, which only nodes with that label of `w1`'s take.
fn bound_by(cluster: Cluster, (key, value): (&str, &str), annotations: Value) -> Cluster {
    cluster
        .patched("w1", json!({"metadata": {"labels": {"pool": "web"}, "annotations": annotations}}))
        .running("web", &["w1", "w1"], json!({"spec": {"nodeSelector": {key: value}}}))
        .with(budget("web", json!({"minAvailable": 1}), [2, 2, 1]))
}

fn with_surge(cluster: &Cluster, surge: u32) -> Assessment {
    assess(&cluster.reader(Purpose::Check).finish(), None, &Policy { surge, ..Policy::default() }, &[]).unwrap()
}

fn offer(finding: &Finding) -> Option<&str> {
    finding.remedies.iter().map(|remedy| &*remedy.text).find(|text| text.contains("--surge"))
}

#[test]
fn a_spare_is_offered_where_it_would_take_the_pods_and_then_nothing_blocks() {
    for annotations in [of_openshift(), of_cluster_api("MachineSet")] {
        let cluster = bound_by(Cluster::kubeadm(), ("pool", "web"), annotations);
        let finding = cluster.check().findings.remove(0);
        assert_eq!(finding.rule, "budget-never-refills");
        assert!(offer(&finding).is_some_and(|it| it.contains("--surge 1") && it.contains("MachineSet machines/pool")));
        assert_quiet(with_surge(&cluster, 1));
    }
}

#[test]
fn none_is_offered_or_counted_without_a_set_for_a_pinned_pod_or_on_okd() {
    for cluster in [
        bound_by(Cluster::kubeadm(), ("pool", "web"), json!({})),
        bound_by(Cluster::kubeadm(), ("pool", "web"), of_cluster_api("KubeadmControlPlane")),
        bound_by(Cluster::kubeadm(), ("kubernetes.io/hostname", "w1"), of_openshift()),
        bound_by(Cluster::okd(), ("pool", "web"), of_openshift()),
    ] {
        for surge in [0, 1] {
            let findings = with_surge(&cluster, surge).findings;
            let blocker = findings.iter().find(|finding| finding.rule == "budget-never-refills").unwrap();
            assert_eq!(offer(blocker), None);
        }
    }
}

#[test]
fn a_workload_that_would_be_down_for_lack_of_room_is_offered_a_spare() {
    let large = json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}});
    let cluster = Cluster::kubeadm().patched("w1", json!({"metadata": {"annotations": of_openshift()}}));
    let cluster = cluster.running("db", &["w1"], large.clone()).running("queue", &["w2"], large);
    let offers = Vec::from_iter(cluster.check().findings.iter().map(|finding| offer(finding).is_some()));
    assert_eq!(offers, [true, false]);
    assert_eq!(crate::grades(&with_surge(&cluster, 1)), ["note workload-goes-down"; 2]);
}
