//! Each rule finds the one thing that is wrong with an otherwise healthy cluster, and no other rule speaks up.
#![allow(clippy::unwrap_used)]

use std::{collections::BTreeSet, sync::Arc};

use refit_diagnose::{Context, RULES, check};
use refit_model::{
    Flavor, Snapshot, Version,
    etcd::MemberStatus,
    finding::{Finding, Severity},
    goal::{Choices, Release},
    host::{HostError, HostFacts, Init, Package, PackageManager},
    launch::Launch,
    ledger::Ledger,
    node::{CONTROL_PLANE_LABEL, ETCD_LABEL, Node},
    pod::{Controller, ControllerKind, ObjectName, Pod, Workload},
    policy::{Policy, Unavailable},
};
use refit_sim::sample;
use serde_json::json;

struct Case {
    snapshot: Snapshot,
    target: Version,
    on_the_way: Vec<Release>,
    policy: Policy,
    choices: Choices,
    resuming: Option<Ledger>,
}

impl Case {
    fn healthy() -> Self {
        let policy = Policy { max_unavailable: Unavailable::Count(2), ..Policy::default() };
        Self {
            snapshot: sample::cluster(3, 3).snapshot,
            target: Version::new(1, 34, 3),
            on_the_way: Vec::new(),
            policy,
            choices: Choices::default(),
            resuming: None,
        }
    }

    fn rke2(&mut self) -> &mut Self {
        self.snapshot = sample::cluster_of(Flavor::Rke2, &[&[CONTROL_PLANE_LABEL, ETCD_LABEL][..]; 3], 3).snapshot;
        self.target = Flavor::Rke2.first_build_of(&self.target);
        self
    }

    fn run(&mut self, kind: ControllerKind, namespace: &str, name: &str) {
        let (controller, pods) = (Controller { kind, name: ObjectName::new(namespace, name) }, Workload { desired: 1 });
        Arc::make_mut(&mut self.snapshot.workloads).insert(controller, pods);
    }

    fn findings(&self, waivers: &[&str]) -> Vec<Finding> {
        let goal = sample::goal(std::slice::from_ref(&self.target));
        let Self { snapshot, target, on_the_way, policy, choices, resuming } = self;
        let context = Context {
            snapshot,
            distribution: refit_distro::detect(snapshot).unwrap(),
            target,
            on_the_way,
            choices,
            release: goal.hops.first(),
            policy,
            resuming: resuming.as_ref(),
        };
        check(&context, &waivers.iter().map(|waiver| waiver.parse().unwrap()).collect::<Vec<_>>())
    }

    fn node(&mut self, name: &str) -> &mut Node {
        Arc::make_mut(self.snapshot.nodes.get_mut(name).unwrap())
    }

    fn host(&mut self, name: &str) -> &mut HostFacts {
        Arc::make_mut(self.snapshot.hosts.get_mut(name).unwrap().as_mut().unwrap())
    }

    fn members(&mut self) -> impl Iterator<Item = &mut MemberStatus> {
        self.snapshot.etcd.as_mut().unwrap().0.values_mut().flatten()
    }

    fn pin_etcd(&mut self, tag: &str) {
        Arc::make_mut(self.snapshot.kubeadm.as_mut().unwrap())["etcd"] = json!({"local": {"imageTag": tag}});
    }

    fn lose_host(&mut self, name: &str, error: fn(String) -> HostError) {
        self.snapshot.hosts.insert(name.to_owned(), Err(error("no".to_owned())));
    }
}

type Fault = (&'static str, fn(&mut Case));

const FAULTS: &[Fault] = &[
    ("version-downgrade", |case| case.target = Version::new(1, 33, 2)),
    ("version-skips-minor", |case| case.target = Version::new(1, 35, 0)),
    ("kubelet-too-old", |case| case.node("worker-1").kubelet = Some(Version::new(1, 30, 9))),
    ("host-unreachable", |case| case.lose_host("worker-1", HostError::Unreachable)),
    ("host-unreachable", |case| case.lose_host("worker-1", HostError::UntrustedKey)),
    ("host-no-root", |case| case.lose_host("worker-1", HostError::NoRoot)),
    ("cluster-on-hold", |case| case.host("cp-1").held = true),
    ("host-is-another-machine", |case| {
        case.node("worker-1").boot_id = "a".to_owned();
        case.host("worker-1").boot_id = "b".to_owned();
    }),
    ("host-unsuited", |case| case.host("worker-1").init = Init::Other),
    ("host-unsuited", |case| case.host("worker-1").programs.retain(|name, _| name != "kubeadm")),
    ("host-unsuited", |case| {
        let package =
            Package { manager: PackageManager::Rpm, name: "kubelet".to_owned(), version: "1.33.4".to_owned() };
        case.host("worker-1").programs.get_mut("kubelet").unwrap().package = Some(package);
    }),
    ("disk-too-small", |case| case.host("cp-2").free_bytes = 1 << 20),
    ("node-not-ready", |case| case.node("worker-1").ready = false),
    ("api-server-unhealthy", |case| case.snapshot.api_servers.extend([("cp-2".to_owned(), Err("refused".to_owned()))])),
    ("etcd-unhealthy", |case| case.members().next().unwrap().alarms.push("NOSPACE".to_owned())),
    ("etcd-unhealthy", |case| case.members().next().unwrap().cluster_id = 2),
    ("etcd-unhealthy", |case| case.snapshot.etcd.as_mut().unwrap().0.retain(|host, _| host != "cp-3")),
    ("etcd-downgrade", |case| case.pin_etcd("3.5.21-0")),
    ("etcd-skips-minor", |case| case.members().for_each(|member| member.version = Version::new(3, 4, 30))),
    ("too-many-nodes-out", |case| {
        ["worker-1", "worker-2"].into_iter().for_each(|name| case.node(name).unschedulable = true)
    }),
    ("pod-blocks-drain", |case| {
        let pod = Pod { name: ObjectName::new("default", "by-hand"), ..Pod::default() };
        Arc::make_mut(case.snapshot.pods.get_mut("worker-1").unwrap()).insert(pod.name.clone(), pod);
    }),
    ("node-left-out", |case| case.node("worker-1").os = "windows".to_owned()),
    ("managed-elsewhere", |case| {
        case.rke2().node("worker-1").labels = [("rke.cattle.io/machine", "1")].into_iter().collect()
    }),
    ("imported-into-rancher", |case| {
        case.rke2().run(ControllerKind::ReplicaSet, "cattle-system", "cattle-cluster-agent-5c9")
    }),
    ("image-pinned", |case| {
        case.rke2().node("cp-1").launch = Launch::parse("", r#"{"RKE2_KUBE_PROXY_IMAGE":"k:v1.33.4-rke2r1"}"#)
    }),
    ("image-pinned", |case| case.rke2().node("cp-1").launch = Launch::parse(r#"["--runtime-image=r:prod"]"#, "")),
    ("host-unsuited", |case| case.rke2().host("cp-1").folders.retain(|folder, _| folder.ends_with("/bin"))),
    ("host-unsuited", |case| case.rke2().host("cp-1").folders.retain(|folder, _| folder.ends_with("/server"))),
    ("host-unsuited", |case| case.host("worker-1").init = Init::OpenRc),
    ("etcd-downgrade", |case| case.rke2().members().for_each(|member| member.version = Version::new(3, 6, 14))),
    ("etcd-needs-stop", |case| case.rke2().members().for_each(|member| member.version = Version::new(3, 5, 21))),
    ("datastore-external", |case| {
        case.rke2().snapshot = sample::cluster_of(Flavor::Rke2, &[&[CONTROL_PLANE_LABEL][..]; 2], 3).snapshot;
    }),
    ("snapshot-pending", |case| case.rke2().host("worker-1").pending_snapshot = Some("42".to_owned())),
    ("other-rebooter", |case| case.host("worker-1").rebooters.push("rebootmgr.service".to_owned())),
    ("other-rebooter", |case| case.run(ControllerKind::DaemonSet, "kube-system", "release-kured")),
    ("release-unknown", |case| case.rke2().target.patch = 99),
    ("release-unknown", |case| {
        case.target = Version::new(1, 90, 1);
        case.snapshot.kubeadm = Some(Arc::new(json!({})));
        case.snapshot.api_servers.values_mut().flatten().for_each(|server| server.version = Version::new(1, 90, 0));
    }),
];

fn broken_by(rule: &str) -> Case {
    let mut case = Case::healthy();
    FAULTS.iter().find(|(name, _)| *name == rule).unwrap().1(&mut case);
    case
}

#[test]
fn a_healthy_cluster_has_no_finding() {
    let mut case = Case::healthy();
    assert_eq!(case.findings(&[]), []);
    case.rke2().host("worker-1").init = Init::OpenRc;
    assert_eq!(case.findings(&[]), []);
}

#[test]
fn each_fault_gives_exactly_one_finding_with_a_remedy() {
    for (rule, fault) in FAULTS {
        let mut case = Case::healthy();
        fault(&mut case);
        let findings = case.findings(&[]);
        assert_eq!(findings.iter().map(|finding| finding.rule).collect::<Vec<_>>(), [*rule], "{findings:#?}");
        assert!(!findings[0].remedies.is_empty(), "{rule}");
    }
    let tested: BTreeSet<_> = FAULTS.iter().map(|(rule, _)| *rule).collect();
    assert_eq!(tested, RULES.iter().map(|rule| rule.name).collect());
}

#[test]
fn a_waiver_covers_only_its_subject_and_never_certain_damage() {
    let blocks = |rule, waiver| broken_by(rule).findings(&[waiver])[0].blocks();
    assert!(!blocks("node-not-ready", "node-not-ready:worker-1"));
    assert!(blocks("node-not-ready", "node-not-ready:worker-2"));
    assert!(blocks("etcd-downgrade", "etcd-downgrade"));
}

#[test]
fn keeping_the_running_etcd_lifts_the_blocker_on_an_older_one() {
    let mut case = broken_by("etcd-downgrade");
    case.choices.keep_etcd = true;
    assert_eq!(case.findings(&[]), []);
}

#[test]
fn what_the_scheduler_watches_does_not_block_an_upgrade_that_has_begun() {
    let case = Case { resuming: Some(Ledger::default()), ..broken_by("node-not-ready") };
    assert_eq!(case.findings(&[])[0].severity, Severity::Warning);
}

#[test]
fn over_several_minors_each_hop_is_judged_by_what_the_one_before_leaves() {
    let blockers = |change: &dyn Fn(&mut Case)| {
        let on_the_way = vec![Release::without_artifacts(Version::new(1, 34, 3))];
        let mut case = Case { target: Version::new(1, 35, 1), on_the_way, ..Case::healthy() };
        change(&mut case);
        Vec::from_iter(case.findings(&[]).into_iter().filter(Finding::blocks).map(|finding| finding.rule))
    };
    let lags = |case: &mut Case, minor| case.node("worker-1").kubelet = Some(Version::new(1, minor, 0));
    assert_eq!(blockers(&|case| lags(case, 31)), [""; 0]);
    assert_eq!(blockers(&|case| lags(case, 30)), ["kubelet-too-old"]);
    let left_out = blockers(&|case| {
        lags(case, 31);
        case.policy.pace.scope = refit_model::pace::Scope::ControlPlane;
    });
    assert_eq!(left_out, ["kubelet-too-old"]);

    let immutable =
        |host| blockers(&|case| case.rke2().host(host).immutable = Some(refit_model::host::Immutable::RpmOstree));
    assert_eq!(["cp-1", "worker-1"].map(|host| immutable(host).contains(&"version-skips-minor")), [true, false]);

    let with_etcd_on_the_way = |etcd: Version| {
        blockers(&|case| {
            case.rke2().members().for_each(|member| member.version = Version::new(3, 5, 21));
            case.on_the_way[0].etcd = Some(etcd.clone());
        })
    };
    assert_eq!(with_etcd_on_the_way(Version::new(3, 5, 26)), [""; 0]);
    assert_eq!(with_etcd_on_the_way(Version::new(3, 5, 24)), ["etcd-needs-stop"]);
    assert_eq!(with_etcd_on_the_way(Version::new(3, 5, 16)), ["etcd-downgrade", "etcd-needs-stop"]);
}
