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

#[test]
fn a_worker_takes_only_the_hops_that_skew_asks_for_and_gets_the_proxy_of_each() {
    let mut snapshot = sample::cluster(1, 2).snapshot;
    Arc::make_mut(snapshot.nodes.get_mut("worker-1").unwrap()).kubelet = Some(Version::new(1, 31, 0));
    let goal = sample::goal(&[34, 35, 36, 37, 38].map(|minor| Version::new(1, minor, 0)));
    let mut rollouts = Kubeadm.rollouts(&goal, &snapshot, &Policy::default()).unwrap();
    assert_eq!(rollouts.extract_if(.., |rollout| rollout.backup.is_some()).count(), 10);
    let steps =
        rollouts.iter().flat_map(|it| it.targets.iter().map(|target| format!("{} {}", &it.name[..5], target.host)));
    let expected = ["v1.34 worker-1", "v1.36 worker-2", "v1.37 worker-1", "v1.38 worker-1", "v1.38 worker-2"];
    assert_eq!(Vec::from_iter(steps), expected);
    assert_eq!(format!("{:?}", rollouts[1].targets[0].step).matches("/kube-proxy:v1.3").count(), 3);
}

#[test]
fn the_choices_suit_every_hop() {
    let beyond_the_facts = Version::new(1, 37, 0);
    let choices = Kubeadm.choices(Choices::default(), &with_etcd("3.5.21"), &beyond_the_facts).unwrap();
    assert_eq!(choices.etcd_stop, Some(Version::new(3, 5, 26)));

    let mut snapshot = sample::cluster(1, 1).snapshot;
    snapshot.api_servers.values_mut().flatten().for_each(|server| server.version = Version::new(1, 30, 0));
    let asked = Choices { kubeadm_skip_phases: vec!["addon".to_owned()], ..Choices::default() };
    assert!(Kubeadm.choices(asked, &snapshot, &TARGET).unwrap_err().contains("v1.31.0 has no phase"));
}

#[test]
fn a_server_that_joins_during_a_later_hop_has_no_part_in_the_earlier() {
    let (mut snapshot, hops) = (sample::cluster(3, 0).snapshot, [TARGET, Version::new(1, 35, 1)]);
    snapshot.api_servers.get_mut("cp-3").unwrap().as_mut().unwrap().version = hops[1].clone();
    let rollouts = Kubeadm.rollouts(&sample::goal(&hops), &snapshot, &Policy::default()).unwrap();
    assert_eq!(Vec::from_iter(rollouts.iter().map(|it| it.target("cp-3").is_some())), [false, false, true, true]);
}
