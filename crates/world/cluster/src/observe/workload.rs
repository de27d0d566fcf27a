//! DaemonSets, ReplicaSets and StatefulSets, from the API's form to refit's.

use std::sync::Arc;

use refit_model::{
    Snapshot,
    pod::{Controller, ControllerKind, Workload},
};
use serde::Deserialize;

use super::{
    interner::Interner,
    kind::{Kind, Object, count},
};

pub struct DaemonSets;
pub struct ReplicaSets;
pub struct StatefulSets;

pub trait WorkloadKind: 'static {
    const KIND: ControllerKind;
    const PATH: &str;
}

impl WorkloadKind for DaemonSets {
    const KIND: ControllerKind = ControllerKind::DaemonSet;
    const PATH: &str = "/apis/apps/v1/daemonsets";
}

impl WorkloadKind for ReplicaSets {
    const KIND: ControllerKind = ControllerKind::ReplicaSet;
    const PATH: &str = "/apis/apps/v1/replicasets";
}

impl WorkloadKind for StatefulSets {
    const KIND: ControllerKind = ControllerKind::StatefulSet;
    const PATH: &str = "/apis/apps/v1/statefulsets";
}

#[derive(Default, Deserialize)]
pub struct Spec {
    /// The server fills it in for all but DaemonSets.
    replicas: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    desired_number_scheduled: i32,
}

impl<W: WorkloadKind> Kind for W {
    const PATH: &str = <W as WorkloadKind>::PATH;
    type Spec = Spec;
    type Status = Status;

    fn put(Object { metadata, spec, status }: Object<Self>, snapshot: &mut Snapshot, interner: &mut Interner) {
        let controller = Controller { kind: W::KIND, name: metadata.interned_name(interner) };
        let workload = Workload { desired: count(spec.replicas.unwrap_or(status.desired_number_scheduled)) };
        if snapshot.workloads.get(&controller) != Some(&workload) {
            Arc::make_mut(&mut snapshot.workloads).insert(controller, workload);
        }
    }

    fn remove(object: Object<Self>, snapshot: &mut Snapshot) {
        let controller = Controller { kind: W::KIND, name: object.metadata.object_name() };
        Arc::make_mut(&mut snapshot.workloads).remove(&controller);
    }

    fn replace_all(listed: Snapshot, snapshot: &mut Snapshot) {
        let workloads = Arc::make_mut(&mut snapshot.workloads);
        workloads.retain(|controller, _| controller.kind != W::KIND);
        workloads.extend(Arc::unwrap_or_clone(listed.workloads));
    }
}
