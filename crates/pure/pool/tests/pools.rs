//! Pools in front of the real scheduler.
#![allow(clippy::unwrap_used)]

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use refit_distro::kubeadm::Kubeadm;
use refit_model::{
    Snapshot,
    host::HostFacts,
    jobs::PLANS,
    journal::{Entry, StepState},
    ledger::{Failure, FailureKind, Ledger, Phase},
    machine::{Audit, Drift, Item},
    node::{CONTROL_PLANE_LABEL, Node},
    policy::Policy,
    rollout::{Disruption, Rollout},
    step::Op,
};
use refit_plan::{Action, Hooked, Memory, Situation, decide};
use refit_pool::{Audited, Audits, Board, Scene, sort_out, spent_steps};
use serde_json::{Value, json};

const ROLE: &str = "machineconfiguration.openshift.io/role";
const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// The pool infra has `i1`, and worker has `w1` to `w4`.
struct Site {
    pools: Vec<Value>,
    configs: Vec<Value>,
    board: Board,
    audits: Audits,
    snapshot: Snapshot,
    ledger: Ledger,
}

impl Site {
    fn new() -> Self {
        let built_in = refit_machine::built_in("refit.dev/v1").into_iter();
        let (configs, mut pools): (Vec<_>, Vec<_>) = built_in.partition(|it| it["kind"] == "MachineConfig");
        let spec = json!({"machineConfigSelector": {"matchLabels": {ROLE: "worker"}}, "nodeSelector": {"matchLabels": {"i": ""}}});
        pools.push(json!({"apiVersion": "refit.dev/v1", "metadata": {"name": "infra"}, "spec": spec}));
        let mut snapshot = Snapshot::default();
        for name in ["i1", "w1", "w2", "w3", "w4"] {
            let labels = [("kubernetes.io/os", "linux"), (&name[..1], "")].into_iter().collect();
            let kubelet = "v1.33.4".parse().ok();
            snapshot.nodes.insert(
                name.into(),
                Arc::new(Node { name: name.into(), labels, kubelet, ready: true, ..Node::default() }),
            );
            snapshot.hosts.insert(name.into(), Ok(Arc::new(HostFacts::default())));
        }
        let ledger = Ledger::default().for_goal(PLANS);
        let mut site = Self { pools, configs, board: Board::default(), audits: Audits::new(), snapshot, ledger };
        site.read();
        site
    }

    fn of_workers() -> Self {
        let mut site = Self::new();
        site.snapshot.nodes.remove("i1");
        site
    }

    fn scene(&self) -> Scene<'_> {
        Scene {
            board: &self.board,
            audits: &self.audits,
            snapshot: &self.snapshot,
            ledger: &self.ledger,
            elsewhere: None,
        }
    }

    /// As the operator does: renders, stores, and annotates.
    fn read(&mut self) {
        self.board = Board::new(
            self.pools.clone(),
            &self.configs,
            &Value::Null,
            self.board.in_use(&self.snapshot, &self.ledger),
        );
        for (entry, fresh) in self.board.entries.values().filter_map(|it| Some((it, self.board.fresh(it.name())?))) {
            self.configs.push(entry.stored_form(fresh, json!({})));
        }
        self.annotate();
    }

    fn annotate(&mut self) {
        let (scene, mut changed) = (self.scene(), Vec::new());
        for crew in scene.crews() {
            changed.extend(crew.members().map(|node| (node.name.clone(), scene.marks(&crew, node))));
        }
        changed.into_iter().for_each(|(name, marks)| self.node(&name).config = marks);
    }

    fn node(&mut self, name: &str) -> &mut Node {
        Arc::make_mut(self.snapshot.nodes.get_mut(name).unwrap())
    }

    fn set(&mut self, pool: &str, field: &str, value: Value) {
        self.pools.iter_mut().find(|it| it["metadata"]["name"] == pool).unwrap()["spec"][field] = value;
        self.read();
    }

    fn configure(&mut self, text: &str) {
        let file = json!({"path": "/etc/motd", "contents": {"source": format!("data:,{text}")}});
        let spec = json!({"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}});
        self.configs.retain(|it| it["metadata"]["name"] != "50-motd");
        self.configs.push(json!({"metadata": {"name": "50-motd", "labels": {ROLE: "worker"}}, "spec": spec}));
        self.read();
    }

    fn rollouts(&self) -> Vec<Rollout> {
        self.scene().rollouts(Ok(&Kubeadm), &Policy::default())
    }

    /// Returns the nodes in progress, once all that asks for it is staged.
    fn admit(&mut self) -> Vec<&str> {
        self.ledger = sort_out(self.scene(), NOW);
        let (rollouts, mut memory, policy) = (self.rollouts(), Memory::default(), &Policy::default());
        for is_staged in [false, true] {
            let (snapshot, ledger, hooked) = (&self.snapshot, &self.ledger, Hooked::default());
            let at = Situation { snapshot, focus: &[], rollouts: &rollouts, ledger, policy, hooked, now: NOW };
            let decision = decide(&at, &mut memory);
            for action in decision.actions {
                let Action::Stage { host, steps, .. } = action else { continue };
                assert!(
                    !is_staged && decision.ledger.slots == ledger.slots,
                    "a node has started before {host} is staged"
                );
                memory.note_staged(&host, &steps);
            }
            self.ledger = decision.ledger;
        }
        self.annotate();
        self.ledger.slots.keys().map(String::as_str).collect()
    }

    fn commit(&mut self, host: &str) {
        let step = self.rollouts().iter().find_map(|it| it.target(host)).unwrap().step.clone();
        let (state, timings) = (StepState::Committed, Vec::new());
        let entry = Entry {
            step,
            state,
            sequence: 0,
            attempt: 1,
            timeout_seconds: 1,
            runs: 1,
            applied: 0,
            forward_only: false,
            error: None,
            timings,
        };
        let facts = Arc::make_mut(self.snapshot.hosts.get_mut(host).unwrap().as_mut().unwrap());
        facts.journal.steps.insert(entry.step.id.clone(), entry);
    }

    fn finish(&mut self) {
        for host in Vec::from_iter(self.ledger.slots.keys().cloned()) {
            self.commit(&host);
            self.ledger.slots.remove(&host);
        }
        for (name, marks) in Vec::from_iter(self.scene().arrivals(NOW).map(|(node, marks)| (node.name.clone(), marks)))
        {
            self.node(&name).config = marks;
        }
        self.annotate();
    }

    fn roll_out(&mut self) {
        while !self.admit().is_empty() {
            self.finish();
        }
    }

    fn fail(&mut self, host: &str, kind: FailureKind) {
        let rollout = self.rollouts().into_iter().find(|it| it.target(host).is_some()).unwrap().name;
        self.ledger.failures.push(Failure { kind, rollout, host: Some(host.into()), message: "ouch".into() });
    }

    fn status(&self, pool: &str) -> Value {
        self.scene().statuses(NOW).into_iter().find(|(entry, _)| entry.name() == pool).unwrap().1
    }

    /// Of all, the updated, the ready, the unavailable and the degraded.
    fn counts(&self, pool: &str) -> [u64; 5] {
        let status = self.status(pool);
        ["m", "updatedM", "readyM", "unavailableM", "degradedM"]
            .map(|it| status[format!("{it}achineCount")].as_u64().unwrap())
    }

    fn assert_says(&self, pool: &str, phrase: &str) {
        let conditions = self.status(pool)["conditions"].to_string();
        assert!(conditions.contains(phrase), "{conditions}");
    }

    fn find_drift(&mut self, host: &str, minutes_later: i64) {
        let node = &self.snapshot.nodes[host];
        let configuration = self.board.rendered(&node.config.current).unwrap().configuration.clone();
        let drift = vec![Drift { item: Item::Path("/etc/motd".into()), message: String::new(), found: None }];
        let audited = Audited::new(
            node,
            Audit { configuration, drift, forced: false },
            "it differs".into(),
            NOW + SignedDuration::from_mins(minutes_later),
        );
        self.audits.insert(host.into(), audited);
    }
}

#[test]
fn pools_with_no_configs_visit_no_host() {
    let site = Site::new();
    assert_eq!(
        (site.scene().hosts(), site.scene().occasion(), site.scene().auditable().count()),
        (BTreeSet::new(), None, 0)
    );
    assert_eq!([site.counts("worker"), site.counts("master")], [[4, 4, 4, 0, 0], [0; 5]]);
}

#[test]
fn a_change_is_tried_on_one_node_and_each_pool_then_goes_as_wide_as_it_may() {
    let mut site = Site::new();
    site.set("worker", "maxUnavailable", json!("50%"));
    site.configure("a");
    assert_eq!(site.admit(), ["i1"]);
    assert_eq!([site.counts("infra"), site.counts("worker")], [[1, 0, 0, 1, 0], [4, 0, 0, 0, 0]]);
    site.assert_says("worker", "the same change has its first try in pool infra");
    for batch in [&["w1"][..], &["w2", "w3"], &["w4"], &[]] {
        site.finish();
        assert_eq!(site.admit(), batch);
    }
    assert_eq!((site.counts("worker"), site.scene().awaited().len()), ([4, 4, 4, 0, 0], 0));
}

#[test]
fn a_node_that_is_out_uses_up_its_pools_allowance_and_is_named() {
    let mut site = Site::new();
    site.node("w4").unschedulable = true;
    site.configure("a");
    site.roll_out();
    assert_eq!([site.counts("infra")[1], site.counts("worker")[1]], [0, 0]);
    site.assert_says("worker", "w4 unavailable, and maxUnavailable is 1");

    site.set("worker", "maxUnavailable", json!(2));
    site.roll_out();
    assert_eq!(site.counts("worker"), [4, 3, 3, 1, 0]);
}

#[test]
fn a_failure_holds_every_pool_with_that_change_until_the_config_is_another() {
    for kind in [FailureKind::Staging, FailureKind::Reverted] {
        let mut site = Site::new();
        site.configure("a");
        site.fail("i1", kind);
        assert_eq!(site.admit(), [""; 0]);
        site.assert_says("infra", "Node i1 is reporting");
        site.assert_says("worker", "the same change has failed on i1, in pool infra");
        assert!(site.scene().awaited()[0].is_failure);

        site.configure("b");
        assert_eq!(site.admit(), ["i1"]);
        assert_eq!(site.ledger.failures, []);
    }
}

#[test]
fn a_node_in_progress_finishes_its_own_config_though_the_pool_is_paused_and_has_moved_on() {
    let mut site = Site::new();
    site.configure("a");
    site.admit();
    let first = site.node("i1").config.desired.clone();
    site.set("infra", "paused", json!(true));
    site.set("worker", "paused", json!(true));
    site.configure("b");
    site.finish();
    assert_eq!(site.node("i1").config.current, first);
    assert_eq!(site.admit(), [""; 0]);
}

#[test]
fn a_return_to_an_earlier_config_is_a_new_step_and_the_old_ones_are_spent() {
    let mut site = Site::new();
    for text in ["a", "b", "a"] {
        site.configure(text);
        assert_eq!(site.counts("worker")[1], 0);
        site.roll_out();
        assert_eq!(site.counts("worker")[1], 4);
    }
    let journal = &site.snapshot.host("w1").unwrap().journal;
    assert_eq!(spent_steps(&site.snapshot.nodes["w1"], journal).1.len(), 3);
}

#[test]
fn a_node_that_is_not_well_afterwards_undoes_its_step() {
    let mut site = Site::new();
    site.configure("a");
    site.admit();
    site.commit("i1");
    site.fail("i1", FailureKind::Unproven);
    site.admit();
    let (slot, rollouts) = (&site.ledger.slots["i1"], site.rollouts());
    let step = &rollouts.iter().find(|it| it.name == slot.rollout).unwrap().targets[0].step;
    let committed = site.snapshot.host("i1").unwrap().journal.steps.keys().next().unwrap().clone();
    assert_eq!((slot.phase, &step.ops[0]), (Phase::Applying, &Op::Undo { step: committed, restarts: true }));
    assert!(!site.ledger.is_parked("i1"));
}

#[test]
fn drift_is_repaired_only_on_request_by_its_own_policy_and_not_in_a_loop() {
    let mut site = Site::new();
    site.configure("a");
    site.roll_out();
    site.find_drift("w2", 0);
    assert_eq!(site.admit(), [""; 0]);
    assert_eq!(site.counts("worker"), [4, 3, 3, 1, 1]);

    let policy = json!({"files": [{"path": "/etc/motd", "actions": [{"type": "None"}]}]});
    site.set("worker", "refit", json!({"drift": "Repair", "nodeDisruptionPolicy": policy}));
    let target = site.rollouts()[0].targets[0].clone();
    assert_eq!((&*target.host, target.disruption, target.step.reboots()), ("w2", Disruption::Restart, false));
    site.roll_out();
    site.audits.clear();
    site.find_drift("w2", 9);
    assert_eq!(site.admit(), [""; 0]);
    site.assert_says("worker", "the last repair is too recent");
    site.find_drift("w2", 10);
    assert_eq!(site.rollouts().len(), 1);

    site.set("worker", "refit", json!({"drift": "Repair"}));
    site.find_drift("w2", 23 * 60);
    assert_eq!(site.admit(), [""; 0]);
    site.find_drift("w2", 24 * 60);
    assert_eq!(site.admit(), ["w2"]);
}

#[test]
fn a_first_try_without_a_reboot_gives_the_change_time_to_show() {
    let mut site = Site::of_workers();
    let policy = json!({"files": [{"path": "/etc/motd", "actions": [{"type": "None"}]}]});
    site.set("worker", "refit", json!({"nodeDisruptionPolicy": policy}));
    site.configure("a");
    for is_first in [true, false] {
        let host = site.admit()[0].to_owned();
        let ops = site.rollouts()[0].target(&host).unwrap().step.ops.clone();
        assert_eq!(matches!(ops.get(1), Some(Op::Linger { .. })), is_first, "{ops:?}");
        site.finish();
    }
}

#[test]
fn a_new_target_waits_for_the_first_try_of_the_old_which_is_undone_all_the_same() {
    let mut site = Site::of_workers();
    site.set("worker", "maxUnavailable", json!(3));
    site.configure("a");
    assert_eq!(site.admit(), ["w1"]);
    site.commit("w1");
    site.configure("b");
    assert_eq!(site.admit(), ["w1"]);
    site.fail("w1", FailureKind::Unproven);
    assert_eq!(site.admit(), ["w1"]);
    assert!(site.ledger.slots["w1"].rollout.ends_with("/back"));
}

#[test]
fn a_node_that_is_half_way_stays_parked_though_the_config_is_another() {
    let mut site = Site::of_workers();
    site.configure("a");
    site.admit();
    site.fail("w1", FailureKind::Stalled);
    site.configure("b");
    site.admit();
    assert!(site.ledger.is_parked("w1"));
    site.assert_says("worker", "w1 has failed, and is left as it is");
}

#[test]
fn no_node_follows_a_first_that_has_vanished() {
    let mut site = Site::of_workers();
    site.configure("a");
    site.admit();
    site.ledger.slots.get_mut("w1").unwrap().phase = Phase::Applying;
    site.snapshot.nodes.remove("w1");
    site.admit();
    site.ledger.slots.clear();
    assert_eq!(site.admit(), [""; 0]);
    site.assert_says("worker", "w1 has failed");
}

#[test]
fn the_control_plane_has_no_first_try_while_a_pool_with_the_same_change_might() {
    let mut site = Site::of_workers();
    site.node("w4").labels = [(CONTROL_PLANE_LABEL, "")].into_iter().collect();
    site.set("master", "machineConfigSelector", json!({"matchLabels": {ROLE: "worker"}}));
    site.node("w1").unschedulable = true;
    site.configure("a");
    let closed = |site: &Site| site.rollouts()[1].closed().cloned().unwrap_or_default();
    assert_eq!(closed(&site), "the same change has its first try in pool worker");
    site.set("worker", "paused", json!(true));
    assert!(!closed(&site).contains("first try"), "{}", closed(&site));
}

#[test]
fn the_nodes_of_a_deleted_pool_are_not_rebooted_for_a_config_that_they_have() {
    let mut site = Site::new();
    site.configure("a");
    site.roll_out();
    let old = site.node("i1").config.current.clone();
    let configuration = site.board.rendered(&old).unwrap().configuration.clone();
    site.pools.pop();
    site.configs.retain(|it| it["metadata"]["name"] != *old);
    site.read();
    assert_eq!(site.admit(), [""; 0]);
    let audit = Audit { configuration, ..Audit::default() };
    site.audits.insert("i1".into(), Audited::new(&site.snapshot.nodes["i1"], audit, String::new(), NOW));
    assert_eq!((site.admit().len(), site.counts("worker")), (0, [5, 5, 5, 0, 0]));
}

#[test]
fn a_pool_that_cannot_be_read_does_not_hand_its_nodes_to_another() {
    let mut site = Site::new();
    site.configure("a");
    site.set("infra", "nodeSelector", json!({"matchExpressions": [{"key": "i", "operator": "Near"}]}));
    assert_eq!(site.admit(), [""; 0]);
    site.assert_says("worker", "pool infra cannot be read");
}
