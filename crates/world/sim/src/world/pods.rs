//! The eviction API, disruption budgets, and the controllers and scheduler that replace an evicted pod.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use refit_engine::world::{Refusal, Write};
use refit_model::{
    Snapshot,
    labels::Shared,
    node::{Node, mirrors_a_condition},
    pod::{Budget, Controller, ControllerKind, ObjectName, Pod, PodPhase},
};

use super::{World, objects::API_DOWN};
use crate::trace::Fact;

const UNSCHEDULED: &str = "";

pub struct Pods {
    /// Each pod's node.
    places: BTreeMap<ObjectName, Shared>,
    available: BTreeMap<Controller, u32>,
    /// Replacements that have found no node, each with the node of the pod that it replaces.
    pending: Vec<(ObjectName, Option<Arc<Node>>)>,
    pub(super) node_names: Vec<String>,
    created: u64,
}

impl Pods {
    pub fn new(snapshot: &Snapshot) -> Self {
        let places = snapshot.pods.iter().flat_map(|(node, pods)| pods.keys().map(|name| (name.clone(), node.clone())));
        let mut available = BTreeMap::new();
        for workload in snapshot.all_pods().filter(|pod| pod.is_available()).filter_map(|pod| pod.controller.clone()) {
            *available.entry(workload).or_default() += 1;
        }
        let node_names = snapshot.nodes.keys().cloned().collect();
        Self { places: places.collect(), available, pending: Vec::new(), node_names, created: 0 }
    }
}

impl World {
    pub fn evict(&mut self, name: &ObjectName, uid: &str) -> Write {
        if !self.api_is_up() {
            return Write::Unknown(API_DOWN.to_owned());
        }
        let Some((node, pod)) = self.pod(name).filter(|(_, pod)| *pod.uid == *uid && !pod.terminating) else {
            return Write::Done(());
        };
        let (node, pod) = (node.clone(), pod.clone());
        if let Some(refusal) = self.objection(&pod) {
            return Write::Refused(refusal);
        }
        let lacking =
            |(_, budget): (_, &Budget)| budget.desired_healthy.saturating_add(1).saturating_sub(budget.current_healthy);
        let shortfall = self.budgets_of(&pod).filter(|_| pod.ready).map(lacking).max().unwrap_or(0);
        let workload = pod.controller.clone().filter(|_| pod.is_available());
        self.note(Fact::Evicted { node: node.to_string(), workload, shortfall });
        self.evictions += 1;
        self.change_pod(name, |pod| pod.terminating = true);
        self.let_go(pod.clone(), &node);
        if !is_replaced_in_place(&pod) {
            self.replace(&pod, &node);
        }
        Write::Done(())
    }

    /// Goes on with what was under way at the origin: pods that were leaving, and those of the `evicted` workloads.
    pub(super) fn resume_pods(&mut self, evicted: &BTreeSet<&Controller>) {
        for (node, pods) in self.api.pods.clone() {
            for pod in pods.values().filter(|pod| !pod.is_available()) {
                if pod.terminating {
                    self.let_go(pod.clone(), &node);
                } else if pod.is_finished() || pod.controller.as_ref().is_none_or(|owner| !evicted.contains(owner)) {
                    continue;
                } else if *node == *UNSCHEDULED {
                    self.pods.pending.push((pod.name.clone(), None));
                } else {
                    self.start_pod(pod.name.clone());
                }
            }
        }
        self.schedule_pending();
    }

    /// As the garbage collector does with those of a node that is gone.
    pub(super) fn collect_pods(&mut self, node: &str) {
        for pod in Vec::from_iter(self.api.pods_on(node).cloned()) {
            self.change_pod(&pod.name, |pod| pod.terminating = true);
            self.take(&pod.name);
            if !pod.terminating {
                self.replace(&pod, node);
            }
        }
    }

    /// Marks the node's DaemonSet and static pods, and returns those that this has changed.
    pub(super) fn set_own_pods_ready(&mut self, node: &str, ready: bool) -> Vec<ObjectName> {
        let changing = self.own_pods(node).filter(|pod| pod.ready != ready);
        let names: Vec<_> = changing.map(|pod| pod.name.clone()).collect();
        names.iter().for_each(|name| self.change_pod(name, |pod| pod.ready = ready));
        names
    }

    pub(super) fn own_pods(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.api.pods_on(node).filter(|pod| (pod.mirror || pod.daemon_set().is_some()) && !pod.is_finished())
    }

    pub(super) fn schedule_pending(&mut self) {
        for (name, origin) in std::mem::take(&mut self.pods.pending) {
            self.schedule(name, origin);
        }
    }

    pub(super) fn note_workloads(&mut self) {
        for (workload, pods) in self.pods.available.clone() {
            self.note(Fact::Available { workload, pods });
        }
    }

    /// Keeps the pod's budgets and workload in step with it.
    pub(super) fn change_pod(&mut self, name: &ObjectName, change: impl FnOnce(&mut Pod)) {
        let pods = self.pods.places.get(name).and_then(|node| self.api.pods.get_mut(node));
        let Some(pod) = pods.and_then(|pods| Arc::make_mut(pods).get_mut(name)) else { return };
        let was_available = pod.is_available();
        change(pod);
        let gain = i32::from(pod.is_available()) - i32::from(was_available);
        if gain == 0 {
            return;
        }
        let pod = pod.clone();
        for name in self.budgets_of(&pod).map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            if let Some(budget) = Arc::make_mut(&mut self.api.budgets).get_mut(&name) {
                budget.current_healthy = budget.current_healthy.saturating_add_signed(gain);
                budget.disruptions_allowed = budget.current_healthy.saturating_sub(budget.desired_healthy);
            }
        }
        if let Some(workload) = pod.controller {
            let available = self.pods.available.entry(workload.clone()).or_default();
            *available = available.saturating_add_signed(gain);
            let pods = *available;
            self.emptied.extend(
                (pods == 0 && !pod.mirror).then(|| workload.clone()).filter(|it| it.kind != ControllerKind::DaemonSet),
            );
            self.note(Fact::Available { workload, pods });
        }
    }

    fn pod(&self, name: &ObjectName) -> Option<(&Shared, &Pod)> {
        let node = self.pods.places.get(name)?;
        Some((node, self.api.pods.get(node)?.get(name)?))
    }

    fn budgets_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a ObjectName, &'a Budget)> {
        let namespace = &pod.name.namespace;
        let onwards = self.api.budgets.range(ObjectName::new(namespace.clone(), "")..);
        let in_namespace = onwards.take_while(move |(name, _)| name.namespace == *namespace);
        in_namespace.filter(|(_, budget)| budget.selector.as_ref().is_some_and(|it| it.matches(&pod.labels)))
    }

    /// The API server's rules, from `pkg/registry/core/pod/storage/eviction.go`.
    fn objection(&self, pod: &Pod) -> Option<Refusal> {
        if pod.is_finished() || pod.phase == PodPhase::Pending {
            return None;
        }
        let mut budgets = self.budgets_of(pod);
        let (_, budget) = budgets.next()?;
        if budgets.next().is_some() {
            return Some(Refusal::Denied("this pod has more than one PodDisruptionBudget".to_owned()));
        }
        let is_met = budget.desired_healthy > 0 && budget.current_healthy >= budget.desired_healthy;
        let is_exempt = !pod.ready && (budget.always_evicts_unhealthy || is_met);
        let message = "Cannot evict pod as it would violate the pod's disruption budget.";
        (!is_exempt && budget.disruptions_allowed == 0).then(|| Refusal::NotNow(message.to_owned()))
    }

    /// Only a kubelet that is there can finish a deletion.
    fn let_go(&mut self, pod: Pod, node: &str) {
        let (node, time) = (node.to_owned(), self.timings.pod_stop.draw(&mut self.random));
        self.through_api(time, move |world| {
            if world.api.nodes.get(&node).is_some_and(|node| !node.ready) {
                return world.let_go(pod, &node);
            }
            world.take(&pod.name);
            if is_replaced_in_place(&pod) {
                world.replace(&pod, &node);
            }
        });
    }

    fn replace(&mut self, old: &Pod, node: &str) {
        let Some(owner) = old.controller.as_ref().filter(|_| !old.is_finished() && old.daemon_set().is_none()) else {
            return;
        };
        self.pods.created += 1;
        // With the time, since the origin may hold an earlier simulation's pods.
        let uid = format!("{:x}-{}", self.now().as_millisecond(), self.pods.created);
        let mut name = old.name.clone();
        if !is_replaced_in_place(old) {
            name.name = format!("{}-{uid}", owner.name.name).into();
        }
        let (created, phase) = (self.now(), PodPhase::Pending);
        let pod = Pod {
            name: name.clone(),
            uid: uid.into(),
            created,
            phase,
            ready: false,
            terminating: false,
            ..old.clone()
        };
        self.put(pod, UNSCHEDULED.into());
        self.schedule(name, self.api.nodes.get(node).cloned());
    }

    fn schedule(&mut self, name: ObjectName, origin: Option<Arc<Node>>) {
        let is_tolerated = |taint: &String| {
            mirrors_a_condition(taint) || origin.as_ref().is_some_and(|node| node.taints.contains(taint))
        };
        let os = origin.as_ref().map_or("linux", |node| &node.os);
        let (last, first) = self.pods.node_names.split_at(self.random.usize(..=self.pods.node_names.len()));
        let nodes = first.iter().chain(last).filter_map(|name| self.api.nodes.get(name));
        let mut open = nodes.filter(|node| node.in_service() && node.os == os && node.taints.iter().all(is_tolerated));
        let requests = self.pod(&name).map(|(_, pod)| pod.requests).unwrap_or_default();
        let fits = |node: &&Arc<Node>| {
            let taken = self.api.pods_on(&node.name).filter(|pod| !pod.is_finished()).map(|pod| pod.requests).sum();
            requests.fits_in(node.allocatable - taken)
        };
        // Where it fits nowhere, a real cluster may still preempt or grow.
        let welcome = open.clone().filter(|node| !node.is_shunned).find(fits);
        let chosen = welcome.or_else(|| open.clone().find(fits)).or_else(|| open.next());
        let Some(node) = chosen.map(|node| Shared::from(node.name.as_str())) else {
            return self.pods.pending.push((name, origin));
        };
        if let Some(pod) = self.take(&name) {
            self.put(pod, node);
            self.start_pod(name);
        }
    }

    fn start_pod(&mut self, name: ObjectName) {
        let time = self.timings.pod_start.draw(&mut self.random);
        self.through_api(time, move |world| {
            world.change_pod(&name, |pod| (pod.phase, pod.ready) = (PodPhase::Running, true));
        });
    }

    /// Like [`Self::put`], only for pods that are not available, and so count for nothing.
    fn take(&mut self, name: &ObjectName) -> Option<Pod> {
        let node = self.pods.places.remove(name)?;
        Arc::make_mut(self.api.pods.get_mut(&node)?).remove(name)
    }

    fn put(&mut self, pod: Pod, node: Shared) {
        self.pods.places.insert(pod.name.clone(), node.clone());
        Arc::make_mut(self.api.pods.entry(node).or_default()).insert(pod.name.clone(), pod);
    }
}

/// A StatefulSet's pod keeps its name, so its successor must wait until it is gone.
fn is_replaced_in_place(pod: &Pod) -> bool {
    pod.controller.as_ref().is_some_and(|owner| owner.kind == ControllerKind::StatefulSet)
}
