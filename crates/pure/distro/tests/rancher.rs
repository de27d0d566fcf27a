//! From a k3s or RKE2 cluster and a target to rollouts.
#![allow(clippy::unwrap_used)]

use std::{sync::Arc, time::Duration};

use refit_distro::{Datastore, Unsupported, detect, detect_on_host};
use refit_model::{
    Digest, Flavor, Snapshot, Version,
    goal::{Artifact, ArtifactKind, Goal},
    host::{HostFacts, Immutable, Package, PackageManager, Service},
    launch::Launch,
    node::{CONTROL_PLANE_LABEL as API, ETCD_LABEL as ETCD, Node},
    policy::Policy,
    rollout::Rollout,
    step::{Images, Op},
};
use refit_sim::sample;

const IMAGES: &str = "/var/lib/rancher/rke2/agent/images";

struct Case {
    snapshot: Snapshot,
    goal: Goal,
}

impl Case {
    fn new(target: &str, roles: &[&[&str]]) -> Self {
        let target: Version = target.parse().unwrap();
        Self { snapshot: sample::cluster_of(target.flavor(), roles, 2).snapshot, goal: sample::goal(&[target]) }
    }

    fn rke2() -> Self {
        Self::new("v1.34.3+rke2r1", &[&[API, ETCD]])
    }

    fn node(&mut self, name: &str) -> &mut Node {
        Arc::make_mut(self.snapshot.nodes.get_mut(name).unwrap())
    }

    fn host(&mut self, name: &str) -> &mut HostFacts {
        Arc::make_mut(self.snapshot.hosts.get_mut(name).unwrap().as_mut().unwrap())
    }

    fn install_from_rpm(&mut self, name: &str, package: &str, immutable: Option<Immutable>) {
        let host = self.host(name);
        (host.has_rpm_front_end, host.immutable) = (true, immutable);
        host.services[0].program.package =
            Some(Package { manager: PackageManager::Rpm, name: package.to_owned(), version: "1.33.4~rke2r1-0".into() });
    }

    fn rollouts(&self) -> Result<Vec<Rollout>, String> {
        let rollouts = detect(&self.snapshot).unwrap().rollouts(&self.goal, &self.snapshot, &Policy::default());
        rollouts.map_err(|error| error.to_string())
    }

    /// Without the pulls and the proofs.
    fn ops(&self, host: &str) -> String {
        let rollouts = self.rollouts().unwrap();
        let ops = rollouts.iter().find_map(|rollout| rollout.target(host)).unwrap().step.ops.iter();
        ops.filter(|op| !matches!(op, Op::Expect { .. } | Op::PullImages { .. }))
            .map(Op::to_string)
            .collect::<Vec<_>>()
            .join("; ")
    }

    fn is_one_way(&self, host: &str) -> bool {
        self.ops(host).contains("point of no return")
    }
}

#[test]
fn etcd_nodes_go_first_then_servers_then_agents() {
    let rollouts = Case::new("v1.34.3+k3s1", &[&[API], &[API, ETCD], &[ETCD]]).rollouts().unwrap();
    let outline = rollouts.iter().map(|rollout| {
        let hosts: Vec<_> = rollout.targets.iter().map(|target| &*target.host).collect();
        format!("{} after {:?}: {}, backup {}", rollout.name, rollout.after, hosts.join(" "), rollout.backup.is_some())
    });
    assert_eq!(
        outline.collect::<Vec<_>>().join("\n").replace("v1.34.3+k3s1/", ""),
        "etcd-nodes after []: cp-3, backup true\n\
         servers after [\"etcd-nodes\"]: cp-1 cp-2, backup true\n\
         agents after [\"servers\"]: worker-1 worker-2, backup false"
    );
}

#[test]
fn only_a_new_minor_of_the_api_server_or_of_etcd_cannot_be_undone() {
    let minor = Case::rke2();
    assert!(minor.is_one_way("cp-1") && !minor.is_one_way("worker-1"));
    assert!(!Case::new("v1.33.99+k3s1", &[&[API]]).is_one_way("cp-1"), "SQLite has no minors");

    let mut patch = Case::new("v1.33.99+rke2r1", &[&[API, ETCD], &[API]]);
    for (etcd, is_one_way) in [(Some("3.5.27"), false), (Some("3.6.7"), true), (None, true)] {
        patch.goal.hops[0].etcd = etcd.map(|etcd| etcd.parse().unwrap());
        assert_eq!((patch.is_one_way("cp-1"), patch.is_one_way("cp-2")), (is_one_way, false), "{etcd:?}");
    }
}

#[test]
fn each_host_is_upgraded_as_it_was_installed() {
    let mut case = Case::rke2();
    assert_eq!(
        case.ops("cp-1"),
        "replace /usr/local/bin/rke2; pass the point of no return; restart rke2-server.service"
    );
    let install = "install rke2-server and rke2-agent and rke2-common v1.34.3+rke2r1";
    case.install_from_rpm("cp-1", "rke2-common", None);
    assert_eq!(case.ops("cp-1"), format!("pass the point of no return; {install}; restart rke2-server.service"));
    for immutable in [Immutable::TransactionalUpdate, Immutable::RpmOstree] {
        case.install_from_rpm("cp-1", "rke2-common", Some(immutable));
        assert_eq!(case.ops("cp-1"), format!("{install} in a new snapshot; pass the point of no return; reboot"));
    }
    case.install_from_rpm("cp-1", "rke2-common", Some(Immutable::ReadOnlyUsr));
    assert!(case.rollouts().unwrap_err().ends_with("/usr is mounted read-only"));
    case.install_from_rpm("cp-1", "kubernetes-distro", None);
    assert!(case.rollouts().unwrap_err().contains("kubernetes-distro, which is not upstream's"));
}

#[test]
fn the_service_in_use_is_told_from_those_beside_it() {
    let mut case = Case::rke2();
    let own = case.host("worker-1").services[0].clone();
    let other = |unit: &str, role: &str, running| Service {
        unit: unit.to_owned(),
        role: role.to_owned(),
        running,
        enabled: running,
        ..own.clone()
    };
    case.host("worker-1").services.extend([other("old", "agent", false), other("rke2-server", "server", true)]);
    assert!(case.ops("worker-1").ends_with("restart rke2-agent.service"));
    case.host("worker-1").services[0].running = false;
    assert!(case.ops("worker-1").ends_with("restart rke2-agent.service"), "it is between two crashes");
    case.host("worker-1").services = vec![own.clone(), other("twin", "agent", true)];
    assert!(case.rollouts().unwrap_err().contains("several services"));
    case.host("worker-1").services.clear();
    assert!(case.rollouts().unwrap_err().ends_with("no service runs `rke2 agent`"));
}

#[test]
fn the_releases_archives_replace_upstreams_and_no_others() {
    let mut case = Case::rke2();
    let old = ["rke2-images-cilium.linux-amd64.tar.gz", "rke2-images-v1.33.tar", "rke2-images.txt", "shop.tar"];
    case.host("worker-1").folders.insert(IMAGES.to_owned(), old.map(String::from).into());
    let (node, host) = (&case.snapshot.nodes["worker-1"], case.snapshot.host("worker-1").unwrap());
    let wanted = detect(&case.snapshot).unwrap().image_archives(node, host);
    assert_eq!(wanted, [old[0], "rke2-images.linux-amd64.tar.zst"]);
    assert!(case.ops("worker-1").starts_with("replace"), "nothing is removed that nothing replaces");

    for name in [old[0], "rke2-images.linux-amd64.tar.gz", &wanted[1], "rke2-images.linux-arm64.tar.zst"] {
        let (kind, digest) = (ArtifactKind::ImageArchive, Digest::of(name.as_bytes()));
        case.goal.hops[0].artifacts.push(Artifact { kind, name: name.to_owned(), digest, bytes: 1 });
    }
    let expected = format!("place {}; place {}; remove {}; replace", wanted[1], old[0], old[1]);
    assert!(case.ops("worker-1").replace(&format!("{IMAGES}/"), "").starts_with(&expected), "{}", case.ops("worker-1"));
}

#[test]
fn a_renamed_archive_keeps_its_set_and_one_of_the_clusters_own_is_not_taken_for_upstreams() {
    for (target, name, asset) in [
        ("rke2r1", "rke2-images-cilium.linux-amd64-v1.33.4+rke2r1.tar.zst", "rke2-images-cilium.linux-amd64.tar.zst"),
        ("rke2r1", "rke2-images.linux-amd64.tgz", "rke2-images.linux-amd64.tgz"),
        ("rke2r1", "rke2-images-shop.tar", ""),
        ("rke2r1", "rke2-images.linux-arm64.tar", ""),
        ("k3s1", "k3s-airgap-images_v1.33.4-k3s1.tar", "k3s-airgap-images-amd64.tar.zst"),
        ("k3s1", "k3s-airgap-images-myapps.tar", ""),
        ("k3s1", "k3s-airgap-images-myapps-amd64.tar", ""),
    ] {
        let mut case = Case::new(&format!("v1.34.3+{target}"), &[&[API]]);
        for folder in [IMAGES.to_owned(), IMAGES.replace("rke2", "k3s")] {
            case.host("worker-1").folders.insert(folder, vec![name.to_owned()]);
        }
        let (node, host) = (&case.snapshot.nodes["worker-1"], case.snapshot.host("worker-1").unwrap());
        assert_eq!(detect(&case.snapshot).unwrap().image_archives(node, host).concat(), asset, "{name}");
    }
}

#[test]
fn rke2_without_archives_pulls_what_it_starts_with_and_is_proven_by_its_build_and_its_etcd() {
    let mut case = Case::rke2();
    case.goal.hops[0].etcd = "3.6.6".parse().ok();
    case.goal.hops[0].images = vec!["rancher/hardened-etcd:v3.6.6".to_owned()];
    case.node("cp-1").launch = Launch::parse(r#"["server","--system-default-registry","r.invalid"]"#, "");
    let rollouts = case.rollouts().unwrap();
    let pulled = [0, 1].map(|rollout| match &rollouts[rollout].targets[0].step.ops[0] {
        Op::PullImages { images: Images::Named(names), through: Some(_) } => names.join(" "),
        other => panic!("{other:?}"),
    });
    let runtime = "r.invalid/rancher/rke2-runtime:v1.34.3-rke2r1";
    assert_eq!(pulled, [&format!("r.invalid/rancher/hardened-etcd:v3.6.6 {runtime}"), runtime]);
    let proof = &rollouts[0].proof;
    assert_eq!((&proof.etcd, proof.static_pods.as_ref()), (&case.goal.hops[0].etcd, Some(case.goal.target())));
}

#[test]
fn with_the_api_down_the_files_tell_sqlite_from_etcd() {
    let mut case = Case::new("v1.34.3+k3s1", &[&[API]]);
    case.node("cp-1").kubelet = None;
    for (in_etcd_folder, is_etcd) in [("name", false), ("member", true)] {
        for (folder, name) in [("db", "state.db"), ("db/etcd", in_etcd_folder)] {
            case.host("cp-1").folders.insert(format!("/var/lib/rancher/k3s/server/{folder}"), vec![name.to_owned()]);
        }
        let distribution = detect_on_host(case.host("cp-1"));
        assert_eq!(distribution.datastore(&case.snapshot) == Datastore::Etcd, is_etcd);
    }
}

#[test]
fn the_datastore_and_the_token_are_found_in_a_moved_data_folder() {
    let datastore = |case: &Case| detect(&case.snapshot).unwrap().datastore(&case.snapshot);
    assert_eq!(datastore(&Case::rke2()), Datastore::Etcd);
    assert_eq!(datastore(&Case::new("v1.34.3+k3s1", &[&[API], &[API]])), Datastore::External);

    let mut case = Case::new("v1.34.3+k3s1", &[&[API]]);
    case.node("cp-1").launch = Launch::parse(r#"["server","--data-dir","/srv/k3s/"]"#, "");
    assert_eq!(datastore(&case), Datastore::Sqlite { host: "cp-1".into(), path: "/srv/k3s/server/db/state.db".into() });
    let paths = |Case { snapshot, .. }: &Case| {
        detect(snapshot).unwrap().backup_paths(&snapshot.nodes["cp-1"], snapshot.host("cp-1").unwrap())
    };
    assert!(paths(&case).unwrap_err().contains("/srv/k3s/server/token is missing"));
    case.host("cp-1").folders.insert("/srv/k3s/server".to_owned(), vec!["token".to_owned()]);
    let paths = paths(&case).unwrap();
    assert!(
        ["/srv/k3s/server/token", "/etc/systemd/system/k3s.service.env"]
            .iter()
            .all(|it| paths.contains(&it.to_string()))
    );

    case.node("cp-1").launch = Launch::parse("", r#"{"K3S_DATASTORE_ENDPOINT":"********"}"#);
    assert_eq!(datastore(&case), Datastore::External);
}

#[test]
fn a_mixed_cluster_is_refused_but_a_windows_node_does_not_make_one() {
    let mut case = Case::rke2();
    assert_eq!(detect_on_host(case.host("cp-1")).flavor(), Flavor::Rke2);
    for other in ["v1.33.4+k3s1", "v1.33.4"] {
        case.node("worker-2").kubelet = other.parse().ok();
        let error = detect(&case.snapshot).err().unwrap();
        assert!(
            matches!(error, Unsupported::Mixed(_)) && error.to_string().contains(&format!("worker-2 runs {other}."))
        );
    }
    case.node("worker-2").os = "windows".to_owned();
    assert_eq!(detect(&case.snapshot).unwrap().name(), "RKE2");
}

#[test]
fn a_step_that_boots_a_snapshot_needs_no_other_reboot() {
    let mut case = Case::rke2();
    case.goal.choices.reboot_if_required = true;
    let asked = case.goal.choices.clone();
    assert_eq!(detect(&case.snapshot).unwrap().choices(asked.clone(), &case.snapshot, case.goal.target()), Ok(asked));
    case.install_from_rpm("worker-1", "rke2-common", Some(Immutable::RpmOstree));
    assert!(case.ops("worker-1").ends_with("reboot"), "{}", case.ops("worker-1"));
    assert!(case.ops("worker-2").ends_with("reboot if required"), "{}", case.ops("worker-2"));
}

#[test]
fn only_a_node_with_an_api_server_is_proven_by_it() {
    let case = Case::new("v1.34.3+rke2r1", &[&[API], &[ETCD]]);
    let proof = |name: &str| {
        let (node, host) = (&case.snapshot.nodes[name], case.snapshot.host(name).unwrap());
        let proof = detect(&case.snapshot).unwrap().node_proof(node, host, Duration::from_secs(60)).unwrap();
        assert_eq!(proof.unit, host.services[0].unit);
        proof.ops.iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(proof("cp-1"), ["await the kubelet's health", "await a ready API server", "await a Ready node"]);
    assert_eq!(proof("cp-2"), ["await the kubelet's health", "await a Ready node"]);
}
