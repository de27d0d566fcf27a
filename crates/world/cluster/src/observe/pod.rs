//! Pods, from the API's form to refit's.

use std::sync::Arc;

use refit_model::{
    Snapshot,
    pod::{Controller, ControllerKind, ObjectName, Pod, PodPhase},
};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    interner::Interner,
    kind::{Condition, Kind, Object, Quantities},
};

/// The node name of pods that wait to be scheduled.
pub const UNSCHEDULED: &str = "";

pub struct Pods;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    node_name: String,
    volumes: Vec<Volume>,
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    image: String,
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Quantities,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    empty_dir: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    phase: String,
    conditions: Vec<Condition>,
}

impl Kind for Pods {
    const PATH: &str = "/api/v1/pods";
    type Spec = Spec;
    type Status = Status;

    fn put(Object { metadata, spec, status }: Object<Self>, snapshot: &mut Snapshot, interner: &mut Interner) {
        let name = metadata.interned_name(interner);
        let controller = metadata.owner_references.iter().find(|owner| owner.controller).map(|owner| Controller {
            kind: ControllerKind::of(&owner.api_version, &owner.kind),
            name: ObjectName::new(name.namespace.clone(), interner.text(&owner.name)),
        });
        let mirror = metadata.annotations.mirror.is_some();
        let pod = Pod {
            name,
            uid: metadata.uid.into(),
            created: metadata.creation_timestamp.unwrap_or_default(),
            labels: interner.labels(&metadata.labels),
            controller,
            phase: PodPhase::of(&status.phase),
            ready: Condition::ready(status.conditions).holds(),
            terminating: metadata.deletion_timestamp.is_some(),
            mirror,
            static_image: spec.containers.first().filter(|_| mirror).map(|container| interner.text(&container.image)),
            has_empty_dir: spec.volumes.iter().any(|volume| volume.empty_dir.is_some()),
            requests: spec.containers.iter().map(|container| container.resources.requests.share()).sum(),
        };
        // Being scheduled is the only move that a pod ever makes.
        if spec.node_name != UNSCHEDULED {
            forget(snapshot, UNSCHEDULED, &pod.name);
        }
        let pods = snapshot.pods.entry(interner.text(&spec.node_name)).or_default();
        if pods.get(&pod.name) != Some(&pod) {
            Arc::make_mut(pods).insert(pod.name.clone(), pod);
        }
    }

    fn remove(object: Object<Self>, snapshot: &mut Snapshot) {
        forget(snapshot, &object.spec.node_name, &object.metadata.object_name());
    }

    fn replace_all(listed: Snapshot, snapshot: &mut Snapshot) {
        snapshot.pods = listed.pods;
    }
}

pub fn forget(snapshot: &mut Snapshot, node: &str, pod: &ObjectName) {
    let Some(pods) = snapshot.pods.get_mut(node).filter(|pods| pods.contains_key(pod)) else { return };
    Arc::make_mut(pods).remove(pod);
    if pods.is_empty() {
        snapshot.pods.remove(node);
    }
}
