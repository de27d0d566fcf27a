//! What every rule is given.

use std::collections::{BTreeMap, HashMap};

use refit_drain::{
    forecast::{Drain, Hold, Sequel, forecast},
    has_room_elsewhere,
};
use refit_model::{
    Snapshot,
    dossier::{Doc, Dossier, Object, ObjectId, Place, Resident},
    finding::Evidence,
    placement::Layout,
    pod::{ControllerKind, ObjectName},
    policy::Policy,
};

use super::{Course, Platform, RULES, Rule};
use crate::text::evidence::evidence;

pub(super) struct Outlook<'a> {
    pub dossier: &'a Dossier,
    pub snapshot: &'a Snapshot,
    pub layout: &'a Layout,
    pub course: Course,
    pub policy: &'a Policy,
    /// refit does the upgrade itself, so no Plan has a part in it.
    pub is_refits: bool,
    pub drains: Vec<Drain<'a>>,
    drain_of_node: HashMap<&'a str, usize>,
}

impl<'a> Outlook<'a> {
    pub fn new(
        dossier: &'a Dossier,
        snapshot: &'a Snapshot,
        layout: &'a Layout,
        course: Course,
        policy: &'a Policy,
        is_refits: bool,
    ) -> Self {
        let is_drained = |name: &str| {
            snapshot.nodes.get(name).is_some_and(|node| match course.platform {
                _ if node.is_windows() => false,
                Platform::Okd => snapshot.nodes.len() > 1,
                _ => node.kubelet.as_ref() < Some(&course.target) && has_room_elsewhere(node, snapshot),
            })
        };
        let drains = forecast(layout, &dossier.census, &snapshot.budgets, is_drained);
        let drain_of_node = drains.iter().enumerate().map(|(index, drain)| (drain.node, index)).collect();
        Self { dossier, snapshot, layout, course, policy, is_refits, drains, drain_of_node }
    }

    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        RULES.iter().filter(|rule| rule.on.contains(&self.course.platform))
    }

    pub fn all(&self, kind: &'a str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.dossier.all(kind)
    }

    pub fn cluster_version(&self) -> Option<&'a Object> {
        self.dossier.find(&ObjectId::cluster_version())
    }

    pub fn budget(&self, name: &ObjectName) -> Option<&'a Object> {
        self.dossier.find(&budget_id(name))
    }

    /// The pods that would never leave, grouped by what `key` makes of their hold.
    pub fn held<K: Ord>(&self, key: impl Fn(&Hold<'a>) -> Option<K>) -> BTreeMap<K, Vec<&'a Resident>> {
        let held = self.drains.iter().flat_map(|drain| &drain.held);
        grouped(held.filter_map(|(pod, hold)| Some((key(hold)?, *pod))))
    }

    /// If one node's drain leaves none of `pods` for a time: what becomes of the first to be replaced.
    pub fn loss_of_all(&self, pods: &[&Resident]) -> Option<&Sequel> {
        self.drains.get(*self.drain_of_node.get(&*pods.first()?.node)?)?.takes_all_of(pods)
    }

    /// What OKD ships is its makers' to get right, and not the administrator's.
    pub fn is_shipped(&self, namespace: &str) -> bool {
        self.course.platform == Platform::Okd && namespace.starts_with("openshift-")
    }

    pub fn cite(&self, place: Place, text: &str) -> Evidence {
        evidence(self.dossier, place, text, &(0..0))
    }

    /// As `path: value`. Nothing for a field that is absent.
    pub fn cite_field(&self, doc: &Doc, path: &str) -> Option<Evidence> {
        let field = doc.at(path);
        field.exists().then(|| self.cite(field.place, &format!("{path}: {}", field.text())))
    }
}

pub(super) fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

pub(super) fn budget_id(name: &ObjectName) -> ObjectId {
    ObjectId::new("PodDisruptionBudget", &name.namespace, &name.name)
}

/// The kind and name of the pod's Deployment, ReplicaSet or StatefulSet.
pub(super) fn workload_of(resident: &Resident) -> Option<(&'static str, &str)> {
    let controller = resident.pod.controller.as_ref()?;
    let name = &*controller.name.name;
    let deployment = || name.strip_suffix(resident.pod.labels.get("pod-template-hash")?)?.strip_suffix('-');
    match controller.kind {
        ControllerKind::ReplicaSet => Some(deployment().map_or(("ReplicaSet", name), |name| ("Deployment", name))),
        ControllerKind::StatefulSet => Some(("StatefulSet", name)),
        ControllerKind::DaemonSet | ControllerKind::Other => None,
    }
}

/// That, or else the pod itself.
pub(super) fn owner_id(resident: &Resident) -> ObjectId {
    let (kind, name) = workload_of(resident).unwrap_or(("Pod", &resident.pod.name.name));
    ObjectId::new(kind, &resident.pod.name.namespace, name)
}
