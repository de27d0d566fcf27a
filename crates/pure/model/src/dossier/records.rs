//! From a dossier to the records that planning and `refit status` work with.

use std::sync::Arc;

use serde::Deserialize;

use super::{Doc, Dossier, Object, ObjectId, selector, time::instant};
use crate::{
    Snapshot,
    goal::ClusterVersion,
    launch::Launch,
    ledger::{Lease, Ledger},
    node::{Arch, CLAIM_ANNOTATION, ConfigMarks, Node},
    pod::{Budget, Controller, ControllerKind, ObjectName, Pod, PodPhase, Workload},
    surge::Backing,
};

impl Dossier {
    /// What the API shows. Nothing is known of hosts, API servers and etcd.
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot {
            nodes: self.all("Node").map(|object| (object.id.name.clone(), Arc::new(node(object)))).collect(),
            budgets: Arc::new(self.all("PodDisruptionBudget").map(|it| (name_of(it), budget(it))).collect()),
            kubeadm: self.config_map("kubeadm-config", "ClusterConfiguration").text().parse().ok().map(Arc::new),
            ..Snapshot::default()
        };
        for object in self.all("Pod") {
            let pods = snapshot.pods.entry(object.at("spec.nodeName").text().into()).or_default();
            Arc::make_mut(pods).insert(name_of(object), pod(object));
        }
        let workloads = ["DaemonSet", "ReplicaSet", "StatefulSet"].into_iter().flat_map(|kind| self.all(kind));
        let workloads = workloads.map(|object| {
            let controller = Controller { kind: ControllerKind::of("apps/", &object.id.kind), name: name_of(object) };
            (controller, Workload { desired: object.desired_pods().unwrap_or(0) })
        });
        Snapshot { workloads: Arc::new(workloads.collect()), ..snapshot }
    }

    /// Where the dump lacks DaemonSets, their pods in `snapshot` would otherwise be orphans.
    pub fn assume_daemon_sets(&self, snapshot: &mut Snapshot) {
        if self.complete.contains("DaemonSet") {
            return;
        }
        for owner in Vec::from_iter(snapshot.all_pods().filter_map(Pod::daemon_set).cloned()) {
            Arc::make_mut(&mut snapshot.workloads).entry(owner).or_insert(Workload { desired: 0 });
        }
    }

    /// refit's own goal and history.
    pub fn cluster_version(&self) -> Option<ClusterVersion> {
        let own = self.own_status()?;
        Some(ClusterVersion { goal: parsed(own.get("goal"))?, history: parsed(own.get("upgrades"))? })
    }

    /// If the ClusterVersion is refit's, which it may be in OpenShift's group too.
    pub fn own_status(&self) -> Option<&Doc> {
        Some(self.find(&ObjectId::cluster_version())?.at("status.refit")).filter(|own| own.exists())
    }

    /// With the field that holds it.
    pub fn ledger(&self) -> Option<(Ledger, &Doc)> {
        let field = self.config_map("refit-ledger", "ledger.json");
        Some((serde_json::from_str(field.text()).ok()?, field))
    }

    pub fn lease(&self) -> Option<Lease> {
        let spec = self.find(&ObjectId::new("Lease", "kube-system", "refit"))?.at("spec");
        Some(Lease {
            holder: Some(spec.get("holderIdentity").text().to_owned()).filter(|holder| !holder.is_empty()),
            renewed: instant(spec.get("renewTime").text()).unwrap_or_default(),
            duration_seconds: spec.get("leaseDurationSeconds").count().unwrap_or(0),
        })
    }

    fn config_map(&self, name: &str, key: &str) -> &Doc {
        let found = self.find(&ObjectId::new("ConfigMap", "kube-system", name));
        found.map_or(Doc::absent(), |object| object.at("data").get(key))
    }
}

impl Object {
    /// Of a Node.
    pub fn launch(&self) -> Launch {
        let either = |name| self.annotation(&format!("k3s.io/{name}")).or(self.annotation(&format!("rke2.io/{name}")));
        Launch::parse(either("node-args").text(), either("node-env").text())
    }
}

fn parsed<T: for<'a> Deserialize<'a>>(doc: &Doc) -> Option<T> {
    serde_json::from_value(doc.to_json()).ok()
}

pub(super) fn name_of(object: &Object) -> ObjectName {
    ObjectName::new(&*object.id.namespace, &*object.id.name)
}

fn node(object: &Object) -> Node {
    let info = |key| object.at("status.nodeInfo").get(key).text();
    let mut addresses: Vec<_> = object.at("status.addresses").items().iter().collect();
    addresses.sort_by_key(|it| ["InternalIP", "InternalDNS"].map(|kind| it.get("type").text() != kind));
    let taints = object.at("spec.taints").items().iter().filter(|it| it.get("effect").text() != "PreferNoSchedule");
    let mark = |key| object.annotation(&format!("machineconfiguration.openshift.io/{key}")).text().to_owned();
    let [desired, state, reason] = ["desiredConfig", "state", "reason"].map(mark);
    let claim = object.annotation(CLAIM_ANNOTATION);
    Node {
        name: object.id.name.clone(),
        labels: object.labels(),
        addresses: addresses.into_iter().map(|it| it.get("address").text().to_owned()).collect(),
        kubelet: info("kubeletVersion").parse().ok(),
        arch: Arch::new(info("architecture")),
        os: info("operatingSystem").to_owned(),
        ready: object.holds("Ready"),
        ready_message: object.condition("Ready").map(|it| it.message().text().to_owned()).unwrap_or_default(),
        unschedulable: object.at("spec.unschedulable").is_true(),
        claim: claim.exists().then(|| claim.text().to_owned()),
        taints: taints.map(|taint| taint.get("key").text().to_owned()).collect(),
        launch: object.launch(),
        backing: Backing::of(|key| Some(object.annotation(key).text()).filter(|text| !text.is_empty())),
        config: ConfigMarks { desired, state, reason, ..ConfigMarks::default() },
        ..Node::default()
    }
}

pub(super) fn pod(object: &Object) -> Pod {
    let controller = object.controller().map(|owner| Controller {
        kind: ControllerKind::of(owner.get("apiVersion").text(), owner.get("kind").text()),
        name: ObjectName::new(&*object.id.namespace, owner.get("name").text()),
    });
    let mirror = object.annotation("kubernetes.io/config.mirror").exists();
    let container = object.at("spec.containers").items().first().filter(|_| mirror);
    Pod {
        name: name_of(object),
        uid: object.id.path().into(),
        created: instant(object.at("metadata.creationTimestamp").text()).unwrap_or_default(),
        labels: object.labels(),
        controller,
        phase: PodPhase::of(super::Pod(object).phase()),
        ready: object.holds("Ready"),
        terminating: super::Pod(object).is_terminating(),
        mirror,
        static_image: container.map(|container| container.get("image").text().into()),
        has_empty_dir: object.at("spec.volumes").items().iter().any(|volume| volume.get("emptyDir").exists()),
        requests: Default::default(),
    }
}

fn budget(object: &Object) -> Budget {
    let count = |key| object.at("status").get(key).count().unwrap_or(0);
    Budget {
        selector: selector(object.at("spec.selector")),
        disruptions_allowed: count("disruptionsAllowed"),
        current_healthy: count("currentHealthy"),
        desired_healthy: count("desiredHealthy"),
        always_evicts_unhealthy: object.at("spec.unhealthyPodEvictionPolicy").text() == "AlwaysAllow",
    }
}
