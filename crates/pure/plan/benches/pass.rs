//! One decision in a cluster of 5,000 nodes and 150,000 pods, against one plain walk over those pods.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::{
    collections::BTreeMap,
    hint::black_box,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use refit_model::{
    Snapshot,
    labels::{Requirement, Selector},
    ledger::Ledger,
    node::Node,
    pod::{Budget, Controller, ControllerKind, ObjectName, Pod, PodPhase, Workload},
    policy::{Policy, Unavailable},
    resources::Share,
    rollout::{Disruption, Proof, Rollout, Target},
    step::Step,
};
use refit_plan::{Action, Hooked, Memory, Situation, decide};

const NODES: usize = 5000;
const WORKLOADS: usize = 15_000;
const REPLICAS: u32 = 10;

fn main() {
    let (mut snapshot, step) = (cluster(), Step { id: "step".to_owned(), ops: Vec::new() });
    let target = |host: &String| Target { host: host.clone(), disruption: Disruption::Drain, step: step.clone() };
    let rollouts = &[Rollout {
        name: "workers".to_owned(),
        after: Vec::new(),
        targets: snapshot.nodes.keys().map(target).collect(),
        strict_order: false,
        max_unavailable: Unavailable::Percent(10),
        backup: None,
        proof: Proof::default(),
        jobs: None,
        terms: None,
    }];
    let (mut ledger, mut memory, policy) = (Ledger::default(), Memory::default(), &Policy::default());
    snapshot.nodes.keys().for_each(|host| memory.note_staged(host, std::slice::from_ref(&step)));
    let (walk, _) = median(|| snapshot.all_pods().filter(|pod| pod.labels.get("app").is_some()).count());
    println!("{:<28}{walk:>10.1?}", "a walk over all pods");

    for what in ["choosing 500 nodes", "cordoning them", "noting their workloads", "evicting their pods"] {
        let (focus, hooked, now) =
            (&Vec::from_iter(ledger.slots.keys().cloned()), Hooked::default(), Timestamp::UNIX_EPOCH);
        let at = Situation { snapshot: &snapshot, focus, rollouts, ledger: &ledger, policy, hooked, now };
        let (took, decision) = median(|| decide(&at, &mut memory));
        assert_eq!(decision.ledger.slots.len(), NODES / 10);
        println!(
            "{what:<28}{took:>10.1?}  {:.1} walks, {} actions",
            took.div_duration_f64(walk),
            decision.actions.len()
        );
        for action in decision.actions {
            let Action::Cordon { node, claim } = action else { continue };
            snapshot
                .nodes
                .insert(node.name.clone(), Arc::new(Node { unschedulable: true, claim: Some(claim), ..node }));
        }
        ledger = decision.ledger;
    }
}

/// One namespace, as is worst for finding budgets, at 70% of its CPU.
fn cluster() -> Snapshot {
    let (mut snapshot, mut random) = (Snapshot::default(), fastrand::Rng::with_seed(0));
    let name = |number| format!("node-{number:04}");
    let node = |name| Node { name, ready: true, allocatable: Share::of("30", "64Gi"), ..Node::default() };
    snapshot.nodes = (0..NODES).map(|number| (name(number), Arc::new(node(name(number))))).collect();
    let (mut workloads, mut budgets) = (BTreeMap::new(), BTreeMap::new());
    for app in (0..WORKLOADS).map(|number| format!("app-{number}")) {
        let owner = Controller { kind: ControllerKind::ReplicaSet, name: ObjectName::new("all", &*app) };
        let (labels, requests) = ([("app", &*app)].into_iter().collect(), Share::of("700m", "1Gi"));
        let pod = Pod {
            labels,
            requests,
            controller: Some(owner.clone()),
            phase: PodPhase::Running,
            ready: true,
            ..Pod::default()
        };
        for replica in 0..REPLICAS {
            let pod = Pod { name: ObjectName::new("all", format!("{app}-{replica}")), ..pod.clone() };
            Arc::make_mut(snapshot.pods.entry(name(random.usize(..NODES)).into()).or_default())
                .insert(pod.name.clone(), pod);
        }
        let selector = Some(Selector(vec![Requirement::equals("app", &app)]));
        let budget = Budget {
            selector,
            disruptions_allowed: 1,
            current_healthy: REPLICAS,
            desired_healthy: REPLICAS - 1,
            ..Budget::default()
        };
        budgets.insert(owner.name.clone(), budget);
        workloads.insert(owner, Workload { desired: REPLICAS });
    }
    Snapshot { workloads: Arc::new(workloads), budgets: Arc::new(budgets), ..snapshot }
}

fn median<T>(mut work: impl FnMut() -> T) -> (Duration, T) {
    let timed = |_| {
        let began = Instant::now();
        let result = black_box(work());
        (began.elapsed(), result)
    };
    let mut runs = Vec::from_iter((0..9).map(timed));
    runs.sort_by_key(|(took, _)| *took);
    runs.swap_remove(runs.len() / 2)
}
