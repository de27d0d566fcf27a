//! From a cluster and a target to rollouts.
#![allow(clippy::unwrap_used)]

use std::{sync::Arc, time::Duration};

use refit_distro::{
    Distribution, Unsupported, detect,
    kubeadm::{ETCD_MANIFEST, Kubeadm},
};
use refit_model::{
    Snapshot, Version,
    goal::{Choices, Goal},
    host::{HostFacts, Immutable, Package, PackageManager},
    policy::Policy,
    rollout::{Disruption, Rollout},
    step::{Op, Witness},
};
use refit_sim::sample;

const TARGET: Version = Version::new(1, 34, 3);

fn plan(snapshot: &Snapshot, asked: Choices) -> Vec<Rollout> {
    let goal = Goal { choices: Kubeadm.choices(asked, snapshot, &TARGET).unwrap(), ..sample::goal(&[TARGET]) };
    Kubeadm.rollouts(&goal, snapshot, &Policy::default()).unwrap()
}

fn ops(rollout: &Rollout, target: usize) -> String {
    rollout.targets[target].step.ops.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

fn host<'a>(snapshot: &'a mut Snapshot, name: &str) -> &'a mut HostFacts {
    Arc::make_mut(snapshot.hosts.get_mut(name).unwrap().as_mut().unwrap())
}

fn with_etcd(version: &str) -> Snapshot {
    let mut snapshot = sample::cluster(1, 2).snapshot;
    snapshot
        .etcd
        .as_mut()
        .unwrap()
        .0
        .values_mut()
        .flatten()
        .for_each(|member| member.version = version.parse().unwrap());
    let manifest = host(&mut snapshot, "cp-1").manifests.get_mut(ETCD_MANIFEST).unwrap();
    manifest.image = format!("mirror.example:5000/etcd:{version}-0");
    manifest.flags.insert("listen-metrics-urls".to_owned(), "http://127.0.0.1:2381".to_owned());
    snapshot
}

#[test]
fn only_the_first_api_server_applies() {
    let rollouts = plan(&sample::cluster(3, 2).snapshot, Choices::default());
    assert!(ops(&rollouts[0], 0).ends_with("run kubeadm upgrade apply v1.34.3 --yes"));
    assert!(ops(&rollouts[0], 2).ends_with("run kubeadm upgrade node"));
}

#[test]
fn a_node_whose_pods_have_nowhere_to_go_is_upgraded_in_place() {
    let worker = |workers| plan(&sample::cluster(1, workers).snapshot, Choices::default())[2].targets[0].disruption;
    assert_eq!([worker(1), worker(2)], [Disruption::Restart, Disruption::Drain]);
}

#[test]
fn an_etcd_too_old_for_the_next_minor_makes_a_stop_first() {
    let rollouts = plan(&with_etcd("3.5.21"), Choices::default());
    assert_eq!(
        (rollouts[0].name.as_str(), &rollouts[1].after[..]),
        ("v1.34.3/etcd-v3.5.26", &[rollouts[0].name.clone()][..])
    );
    assert!(ops(&rollouts[0], 0).contains("put mirror.example:5000/etcd:3.5.26-0 in"), "{}", ops(&rollouts[0], 0));
    assert_eq!(plan(&with_etcd("3.5.26"), Choices::default())[0].name, "v1.34.3/api-servers");
}

#[test]
fn an_etcd_that_is_kept_makes_no_stop_and_still_gets_new_certificates() {
    let rollouts = plan(&with_etcd("3.5.21"), Choices { keep_etcd: true, ..Choices::default() });
    assert!(ops(&rollouts[0], 0).contains("--etcd-upgrade=false; run kubeadm certs renew etcd-server"));
}

#[test]
fn packaged_programs_are_installed_and_a_foreign_kubectl_is_left_alone() {
    let mut snapshot = sample::cluster(1, 2).snapshot;
    for (name, program) in &mut host(&mut snapshot, "worker-1").programs {
        let name = if name == "kubectl" { "cloud-cli" } else { name }.to_owned();
        program.package = Some(Package { manager: PackageManager::Dpkg, name, version: "1.33.4-1.1".to_owned() });
    }
    assert_eq!(
        ops(&plan(&snapshot, Choices::default())[2], 0),
        "pull missing images; install kubeadm v1.34.3; run kubeadm upgrade node; install kubelet v1.34.3; restart kubelet.service"
    );
}

#[test]
fn rpms_are_installed_unless_the_host_is_immutable_or_cannot_find_them() {
    let mut snapshot = sample::cluster(1, 1).snapshot;
    let node = Arc::clone(&snapshot.nodes["worker-1"]);
    let worker = host(&mut snapshot, "worker-1");
    for (name, program) in &mut worker.programs {
        program.package =
            Some(Package { manager: PackageManager::Rpm, name: name.clone(), version: "1.33.4-1".into() });
    }
    let refusal = |immutable| Kubeadm.programs(&node, &HostFacts { immutable, ..worker.clone() }).unwrap_err();
    assert!(refusal(None).ends_with("no dnf, yum or zypper"));
    assert!(refusal(Some(Immutable::RpmOstree)).contains("rpm-ostree"));
    assert!(refusal(Some(Immutable::TransactionalUpdate)).contains("transactional-update"));
    assert!(refusal(Some(Immutable::ReadOnlyUsr)).contains("read-only"));
    worker.has_rpm_front_end = true;
    assert!(ops(&plan(&snapshot, Choices::default())[2], 0).contains("install kubelet and kubectl v1.34.3"));
}

#[test]
fn an_add_on_that_was_removed_stays_removed() {
    let mut snapshot = sample::cluster(1, 2).snapshot;
    Arc::make_mut(&mut snapshot.workloads).retain(|workload, _| &*workload.name.name != "kube-proxy");
    let rollouts = plan(&snapshot, Choices::default());
    assert!(ops(&rollouts[0], 0).ends_with("--yes --skip-phases=addon/kube-proxy"));
    assert!(!ops(&rollouts[2], 0).contains("pull"));
}

#[test]
fn other_distributions_are_named_and_not_taken_for_kubeadm() {
    let mut snapshot = sample::cluster(1, 1).snapshot;
    assert_eq!(detect(&snapshot).unwrap().name(), "kubeadm");
    Arc::make_mut(snapshot.nodes.get_mut("worker-1").unwrap()).kubelet = "v1.33.4+k0s".parse().ok();
    assert!(matches!(detect(&snapshot), Err(Unsupported::Other { distribution: "k0s", .. })));
    assert!(matches!(detect(&Snapshot::default()), Err(Unsupported::Unknown)));
}

#[test]
fn a_required_reboot_comes_before_the_kubelets_proofs_which_then_need_its_boot() {
    let rollouts = plan(&sample::cluster(1, 2).snapshot, Choices { reboot_if_required: true, ..Choices::default() });
    assert!(!ops(&rollouts[0], 0).contains("reboot"));
    for rollout in &rollouts[1..] {
        assert!(ops(rollout, 0).contains("restart kubelet.service; reboot if required; await"), "{}", ops(rollout, 0));
        let last = rollout.targets[0].step.ops.last();
        assert!(matches!(last, Some(Op::Expect { text, .. }) if text == "in boot {boot-id}, Ready=True at v1.34.3"));
    }
}

#[test]
fn a_nodes_proof_asks_its_own_api_server_and_takes_no_silence_for_ready() {
    let mut snapshot = sample::cluster(1, 1).snapshot;
    let proof = |snapshot: &Snapshot, name: &str| {
        Kubeadm.node_proof(&snapshot.nodes[name], snapshot.host(name).unwrap(), Duration::from_secs(60))
    };
    let server = refit_model::host::StaticPod {
        flags: [("bind-address".into(), "fd00::1".into())].into(),
        ..Default::default()
    };
    host(&mut snapshot, "cp-1").manifests.insert(refit_distro::kubeadm::API_SERVER_MANIFEST.to_owned(), server);
    let ops = proof(&snapshot, "cp-1").unwrap().ops;
    let [
        ..,
        Op::Expect { witness: Witness::Local { argv }, .. },
        Op::Expect { witness: Witness::Local { .. }, text, .. },
    ] = &ops[..]
    else {
        panic!("{ops:?}")
    };
    assert!(argv.contains(&"--server=https://[fd00::1]:6443".to_owned()), "{argv:?}");
    assert_eq!(text, "in boot {boot-id}, Ready=True");

    for name in ["cp-1", "worker-1"] {
        host(&mut snapshot, name).programs.remove("kubectl");
    }
    assert!(proof(&snapshot, "cp-1").unwrap_err().contains("no kubectl"));
    assert!(proof(&snapshot, "worker-1").unwrap().ops.iter().all(|op| op.to_string() == "await the kubelet's health"));
}
