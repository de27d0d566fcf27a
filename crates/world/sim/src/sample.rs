//! Made-up clusters and goals for them, for tests and demonstrations.

use std::sync::Arc;

use jiff::Timestamp;
use refit_engine::{Hooks, Setup};
use refit_model::{
    Digest, Flavor, Snapshot, Version,
    backup::ClusterIdentity,
    goal::Goal,
    labels::{Requirement, Selector},
    node::{Arch, CONTROL_PLANE_LABEL, Node},
    pod::{Budget, Controller, ControllerKind, ObjectName, Pod, PodPhase, Workload},
    policy::Policy,
};
use serde_json::json;

use crate::{
    Origin,
    assumed::{self, STATIC_PODS},
};

pub const VERSION: Version = Version::new(1, 33, 4);
const NOW: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// Nodes `cp-1`… and `worker-1`… at [`VERSION`], with kube-proxy on each, CoreDNS on `cp-1`, and on each worker a pod
/// of `shop/web`, whose budget lets one go at a time.
pub fn cluster(control_planes: usize, workers: usize) -> Origin {
    let mut origin = cluster_of(Flavor::Kubernetes, &vec![&[CONTROL_PLANE_LABEL][..]; control_planes], workers);
    origin.snapshot.kubeadm = Some(Arc::new(json!({ "kind": "ClusterConfiguration", "kubernetesVersion": VERSION })));
    origin
}

/// The same at a distribution's first build of [`VERSION`], with the role labels of each of `cp-1`….
pub fn cluster_of(flavor: Flavor, roles: &[&[&str]], workers: usize) -> Origin {
    let named = |role, count| (1..=count).map(|number| format!("{role}-{number}")).collect::<Vec<_>>();
    let (control_planes, workers) = (named("cp", roles.len()), named("worker", workers));
    let mut origin = Origin { snapshot: Snapshot::default(), ledger: None, version: None, now: NOW };
    let (nodes, version) = ([&control_planes[..], &workers[..]].concat(), flavor.first_build_of(&VERSION));
    for (index, name) in nodes.iter().enumerate() {
        add_node(&mut origin.snapshot, name, roles.get(index).unwrap_or(&&[][..]), &version);
    }
    add_control_plane(&mut origin.snapshot, &version);

    let system = |kind, name| Controller { kind, name: ObjectName::new("kube-system", name) };
    add_workload(&mut origin, system(ControllerKind::DaemonSet, "kube-proxy"), &nodes, None);
    add_workload(&mut origin, system(ControllerKind::ReplicaSet, "coredns"), &nodes[..nodes.len().min(1)], None);
    let web = Controller { kind: ControllerKind::ReplicaSet, name: ObjectName::new("shop", "web") };
    add_workload(&mut origin, web, &workers, Some(1));
    origin
}

/// Puts a pod on each of the nodes, under a budget of the workload's name if `max_unavailable` is given.
pub fn add_workload(origin: &mut Origin, workload: Controller, nodes: &[String], max_unavailable: Option<u32>) {
    let (snapshot, name, desired) = (&mut origin.snapshot, &workload.name, nodes.len() as u32);
    let labels = [("app", name.name.clone())].into_iter().collect();
    let template = Pod { labels, controller: Some(workload.clone()), ..Pod::default() };
    for (number, node) in nodes.iter().enumerate() {
        let name = ObjectName::new(name.namespace.clone(), format!("{}-{number}", name.name));
        add_pod(snapshot, node, Pod { name, ..template.clone() });
    }
    if let Some(spare) = max_unavailable {
        let selector = Selector(vec![Requirement::In { key: "app".to_owned(), values: vec![name.name.to_string()] }]);
        let budget = Budget {
            selector: Some(selector),
            disruptions_allowed: spare.min(desired),
            current_healthy: desired,
            desired_healthy: desired.saturating_sub(spare),
            always_evicts_unhealthy: false,
        };
        Arc::make_mut(&mut snapshot.budgets).insert(name.clone(), budget);
    }
    Arc::make_mut(&mut snapshot.workloads).insert(workload, Workload { desired });
}

/// From [`VERSION`] through these releases.
pub fn goal(hops: &[Version]) -> Goal {
    let release = |version| assumed::release(version, [&Arch::new("amd64")]);
    let from = hops.first().map_or(VERSION, |first| first.flavor().first_build_of(&VERSION));
    Goal::new(from, hops.iter().map(release).collect(), Vec::new(), NOW)
}

pub fn setup(goal: Goal, policy: Policy) -> Setup {
    let (name, server) = ("sample".to_owned(), "https://cp-1:6443".to_owned());
    let cluster = ClusterIdentity { name, fingerprint: Digest::of(server.as_bytes()), server };
    Setup {
        holder: "laptop".to_owned(),
        cluster,
        goal,
        follows: None,
        policy,
        retry: Vec::new(),
        sources: Vec::new(),
        spares_workers: false,
        hooks: Hooks::default(),
    }
}

fn add_node(snapshot: &mut Snapshot, name: &str, roles: &[&str], version: &Version) {
    let node = Node {
        name: name.to_owned(),
        labels: roles.iter().map(|role| (*role, "")).collect(),
        taints: roles.iter().map(ToString::to_string).collect(),
        kubelet: Some(version.clone()),
        arch: Arch::new("amd64"),
        os: "linux".to_owned(),
        ready: true,
        ..Node::default()
    };
    let facts = assumed::host(&node);
    snapshot.nodes.insert(name.to_owned(), Arc::new(node));
    snapshot.hosts.insert(name.to_owned(), Ok(Arc::new(facts)));
}

fn add_control_plane(snapshot: &mut Snapshot, version: &Version) {
    let etcd = if version.flavor() == Flavor::Kubernetes { Version::new(3, 6, 5) } else { Version::new(3, 5, 26) };
    for node in Vec::from_iter(snapshot.control_plane().cloned()) {
        assumed::add_server(snapshot, &node, version.clone(), etcd.clone());
        for component in STATIC_PODS.into_iter().filter(|_| version.flavor() != Flavor::K3s) {
            let pod = Pod {
                name: ObjectName::new("kube-system", format!("{component}-{}", node.name)),
                labels: [("component", component)].into_iter().collect(),
                mirror: true,
                static_image: Some(format!("{component}:{}", version.core()).into()),
                ..Pod::default()
            };
            add_pod(snapshot, &node.name, pod);
        }
    }
}

fn add_pod(snapshot: &mut Snapshot, node: &str, pod: Pod) {
    let pod = Pod { uid: pod.name.to_string().into(), phase: PodPhase::Running, ready: true, ..pod };
    Arc::make_mut(snapshot.pods.entry(node.into()).or_default()).insert(pod.name.clone(), pod);
}
