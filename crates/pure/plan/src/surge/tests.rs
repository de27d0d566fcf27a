use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use refit_model::{
    Snapshot, Version,
    control::Control,
    ledger::Ledger,
    node::{CONTROL_PLANE_LABEL, Node},
    pod::{Controller, ControllerKind, ObjectName, Pod, PodPhase, Workload},
    policy::{Policy, Unavailable},
    rollout::{Disruption, Proof, Rollout, Target},
    snapshot::ApiServer,
    step::Step,
    surge::{MachineApi, Member, SetKind, SetName},
};

use super::*;
use crate::{Hooked, decide};

const OLD: Version = Version::new(1, 33, 4);
const NEW: Version = Version::new(1, 34, 3);

/// The worker `old`, in a set of one. A machine has its node's name. Writes take effect, and no controller acts.
struct Scene {
    snapshot: Snapshot,
    set: MachineSet,
    ledger: Ledger,
    memory: Memory,
    policy: Policy,
    now: Timestamp,
}

impl Scene {
    fn new() -> Self {
        let name = ObjectName::new("machines", "pool");
        let set = MachineSet {
            id: SetName { api: MachineApi::OpenShift, kind: SetKind::MachineSet, name },
            revision: Default::default(),
            replicas: 1,
            template: None,
            is_autoscaled: false,
            machines: Default::default(),
            surge: None,
        };
        let (mut snapshot, ledger, mut memory, now): (Snapshot, _, Memory, _) = Default::default();
        snapshot.api_servers.insert("cp".into(), Ok(ApiServer { version: NEW, ready: true }));
        memory.staged.insert("old".into(), ["step".to_owned()].into());
        let mut scene = Self { snapshot, set, ledger, memory, now, policy: Policy { surge: 1, ..Policy::default() } };
        scene.boot("old");
        scene
    }

    fn raised() -> Self {
        let mut scene = Self::new();
        scene.settle();
        assert_eq!(scene.set.replicas, 2);
        scene
    }

    /// With `spare` Ready, and nothing left to upgrade.
    fn upgraded() -> Self {
        let mut scene = Self::raised();
        scene.boot("spare");
        scene.node("old").kubelet = Some(NEW);
        scene
    }

    fn boot(&mut self, name: &str) {
        self.pass(1);
        let machine = Member { node: Some(name.into()), created: self.now, ..Member::default() };
        self.set.machines.insert(name.into(), machine);
        let node = Node { name: name.into(), ready: true, kubelet: Some(OLD), ..Node::default() };
        self.snapshot.nodes.insert(name.into(), Arc::new(node));
    }

    fn remove(&mut self, name: &str) {
        self.set.machines.remove(name);
        self.snapshot.nodes.remove(name);
    }

    fn node(&mut self, name: &str) -> &mut Node {
        Arc::make_mut(self.snapshot.nodes.get_mut(name).unwrap())
    }

    fn machine(&mut self, name: &str) -> &mut Member {
        self.set.machines.entry(name.into()).or_default()
    }

    /// The one pod of a workload.
    fn place_pod(&mut self, node: &str, ready: bool) {
        let owner = Controller { kind: ControllerKind::ReplicaSet, name: ObjectName::new("shop", "web") };
        self.snapshot.workloads = Arc::new([(owner.clone(), Workload { desired: 1 })].into());
        let pod = Pod { controller: Some(owner), phase: PodPhase::Running, ready, ..Pod::default() };
        self.snapshot.pods = [(node.into(), Arc::new([(pod.name.clone(), pod)].into()))].into();
    }

    fn pass(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    fn marked(&self) -> Vec<&str> {
        self.set.machines.iter().filter(|(_, it)| it.mark.is_some()).map(|(name, _)| &**name).collect()
    }

    #[track_caller]
    fn assert_waits_for(&mut self, words: &str) {
        assert_eq!(self.settle(), Standing::Working);
        let waits = self.ledger.progress.rollouts.iter().flat_map(|it| &it.waiting);
        let said = Vec::from_iter(waits.map(ToString::to_string)).concat();
        assert!(said.contains(words) && self.ledger.slots.is_empty(), "{said}");
    }

    fn settle(&mut self) -> Standing {
        (0..10).map(|_| self.turn()).fold(Standing::Working, |_, last| last)
    }

    fn turn(&mut self) -> Standing {
        let step = Step { id: "step".into(), ops: Vec::new() };
        let rollouts = &[Rollout {
            name: "workers".into(),
            after: Vec::new(),
            targets: vec![Target { host: "old".into(), disruption: Disruption::Drain, step }],
            strict_order: false,
            max_unavailable: Unavailable::Count(1),
            backup: None,
            proof: Proof { kubelet: Some(NEW), ..Proof::default() },
            jobs: None,
            terms: None,
        }];
        let (focus, mut snapshot) = (&Vec::from_iter(self.snapshot.nodes.keys().cloned()), self.snapshot.clone());
        snapshot.set_spares_apart(vec![self.set.clone()].into(), self.policy.surge);
        let (ledger, policy, hooked, now) = (&self.ledger, &self.policy, Hooked::default(), self.now);
        let at = Situation { snapshot: &snapshot, focus, rollouts, ledger, policy, hooked, now };
        self.memory.spares = shortfall(&at, &self.memory);
        let mut decision = decide(&at, &mut self.memory);
        let is_over = matches!(decision.standing, Standing::Finished | Standing::Aborted);
        amend(&at, is_over, &mut decision, &mut self.memory);

        self.ledger = decision.ledger;
        for action in decision.actions {
            match action {
                Action::Machines(MachineOrder::Scale { replicas, surge, .. }) => {
                    (self.set.replicas, self.set.surge) = (replicas, surge)
                }
                Action::Machines(MachineOrder::Mark { machine, is_marked, .. }) => {
                    self.machine(&machine).mark = is_marked.then(|| OWN_MARK.to_owned())
                }
                Action::Cordon { node, claim } => {
                    *self.node(&node.name) = Node { unschedulable: true, claim: Some(claim), ..node.clone() }
                }
                Action::Uncordon { node } => {
                    *self.node(&node.name) = Node { unschedulable: false, claim: None, ..node.clone() }
                }
                _ => {}
            }
        }
        decision.standing
    }
}

#[test]
fn no_node_starts_until_the_spare_is_ready_and_another_run_scales_no_further() {
    let mut scene = Scene::raised();
    (scene.ledger, scene.policy.surge) = (Ledger::default(), 3);
    scene.assert_waits_for("has made 0 of 1 spare machines");
    scene.boot("spare");
    scene.node("spare").ready = false;
    scene.assert_waits_for("spare, which is not Ready");
    scene.node("spare").ready = true;
    scene.settle();
    assert_eq!((scene.set.replicas, Vec::from_iter(scene.ledger.slots.keys())), (2, vec![&"old".to_owned()]));
}

#[test]
fn a_spare_that_is_out_of_service_costs_nothing_of_the_budget_also_before_its_machine_names_it() {
    let mut scene = Scene::raised();
    scene.boot("spare");
    *scene.machine("spare") = Member { internal_ips: vec!["192.0.2.9".into()], ..Member::default() };
    (scene.node("spare").ready, scene.policy.surge) = (false, 0);
    scene.node("spare").addresses = vec!["192.0.2.9".into()];
    scene.settle();
    assert!(scene.ledger.slots.contains_key("old"));
}

#[test]
fn nothing_is_scaled_during_a_pause_for_the_control_plane_or_from_a_template_out_of_skew() {
    let hindrances: [fn(&mut Scene); 5] = [
        |scene| scene.ledger.control = Control::Pause,
        |scene| scene.node("old").labels = [(CONTROL_PLANE_LABEL, "")].into_iter().collect(),
        |scene| scene.set.template = Some(Version::new(1, 35, 0)),
        |scene| scene.set.template = Some(Version::new(1, 30, 0)),
        |scene| scene.machine("old").failure = Some("gone".into()),
    ];
    for hinder in hindrances {
        let mut scene = Scene::new();
        hinder(&mut scene);
        scene.settle();
        assert_eq!((scene.set.replicas, scene.set.surge), (1, None));
    }
}

#[test]
fn a_failed_spare_halts_at_its_own_deadline_and_an_abort_removes_it() {
    let mut scene = Scene::raised();
    scene.machine("spare").failure = Some("quota exceeded".into());
    scene.pass(29 * 60);
    scene.assert_waits_for("has failed (quota exceeded)");
    scene.pass(2 * 60);
    assert_eq!(scene.settle(), Standing::Halted);
    assert!(scene.ledger.failures[0].message.contains("quota exceeded"));

    scene.ledger.control = Control::Abort;
    scene.assert_waits_for("is removing machine spare");
    assert_eq!((scene.set.replicas, scene.marked()), (1, vec!["spare"]));
    scene.remove("spare");
    assert_eq!((scene.settle(), scene.set.surge), (Standing::Aborted, None));
}

#[test]
fn a_spare_is_marked_only_once_its_pods_are_available_elsewhere_and_it_is_gone_only_with_its_node() {
    let mut scene = Scene::upgraded();
    for (node, ready) in [("spare", true), ("old", false)] {
        scene.place_pod(node, ready);
        scene.assert_waits_for("draining spare");
        assert!(scene.node("spare").unschedulable && scene.marked().is_empty() && scene.set.replicas == 2);
    }
    scene.place_pod("old", true);
    scene.turn();
    assert_eq!((scene.set.replicas, scene.marked()), (2, vec!["spare"]));
    scene.turn();
    assert_eq!(scene.set.replicas, 1);
    scene.set.machines.remove("spare");
    scene.assert_waits_for("node spare is still there");
    scene.remove("spare");
    assert_eq!((scene.settle(), scene.ledger.borrowed.is_empty()), (Standing::Finished, true));
}

#[test]
fn a_spare_that_will_not_drain_is_put_back() {
    let mut scene = Scene::upgraded();
    scene.place_pod("spare", true);
    scene.assert_waits_for("draining spare");
    scene.pass(11 * 60);
    assert_eq!(scene.settle(), Standing::Halted);
    assert!(scene.node("spare").in_service() && scene.marked().is_empty() && scene.set.replicas == 2);
    assert_eq!(Vec::from_iter(scene.ledger.failures.iter().map(|it| it.kind)), [FailureKind::SparesLeft]);
}

#[test]
fn a_set_is_not_lowered_while_it_would_remove_another_machine() {
    let rivals = [
        (Member { is_deleting: true, ..Member::default() }, "is being deleted"),
        (Member { failure: Some("gone".into()), ..Member::default() }, "has failed"),
        (Member { mark: Some("yes".into()), ..Member::default() }, "is marked"),
        (Member { owner: "earlier".into(), ..Member::default() }, "is replacing"),
    ];
    for (rival, words) in rivals {
        let mut scene = Scene::upgraded();
        *scene.machine("old") = rival;
        scene.assert_waits_for(words);
        assert!(scene.node("spare").in_service() && scene.set.replicas == 2);
        scene.pass(31 * 60);
        assert_eq!(scene.settle(), Standing::Halted);
    }
}

#[test]
fn what_an_autoscaler_adds_stays() {
    let mut scene = Scene::upgraded();
    scene.set.replicas = 3;
    scene.boot("added");
    scene.settle();
    assert_eq!((scene.set.replicas, scene.marked()), (2, vec!["spare"]));
}

#[test]
fn no_other_machine_goes_for_a_spare_that_an_autoscaler_has_removed() {
    let mut scene = Scene::upgraded();
    scene.boot("added");
    scene.ledger.control = Control::Pause;
    scene.settle();
    scene.remove("spare");
    scene.ledger.control = Control::Abort;
    scene.settle();
    scene.pass(60);
    assert_eq!((scene.settle(), scene.set.replicas, scene.set.surge), (Standing::Aborted, 2, None));
}

#[test]
fn what_an_autoscaler_takes_is_neither_put_back_nor_taken_again() {
    let mut scene = Scene::raised();
    scene.set.replicas = 1;
    scene.assert_waits_for("something else has scaled MachineSet machines/pool down to 1");
    scene.ledger.control = Control::Abort;
    assert_eq!((scene.settle(), scene.set.replicas, scene.set.surge), (Standing::Aborted, 1, None));
}

#[test]
fn a_machine_that_is_yet_to_be_made_is_given_time_to_appear() {
    let mut scene = Scene::raised();
    scene.ledger.control = Control::Abort;
    scene.assert_waits_for("about to make a machine");
    scene.pass(31);
    assert_eq!((scene.settle(), scene.set.replicas), (Standing::Aborted, 1));
}

#[test]
fn a_spare_stays_cordoned_through_its_drain_though_another_never_came() {
    let mut scene = Scene::new();
    scene.policy.surge = 2;
    scene.settle();
    scene.boot("spare");
    scene.place_pod("spare", true);
    scene.ledger.control = Control::Abort;
    scene.assert_waits_for("about to make a machine");
    scene.pass(31);
    scene.assert_waits_for("draining spare");
    assert!(scene.node("spare").unschedulable);
}

#[test]
fn a_spare_that_its_set_has_passed_over_stays_in_service() {
    let mut scene = Scene::upgraded();
    scene.settle();
    scene.set.machines.remove("old");
    assert_eq!(scene.settle(), Standing::Finished);
    assert!(scene.node("spare").in_service() && scene.marked().is_empty() && scene.set.surge.is_none());
}
