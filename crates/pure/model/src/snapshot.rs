//! Everything known about a cluster at one moment.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    Version,
    etcd::EtcdView,
    host::{HostError, HostFacts},
    labels::Shared,
    node::Node,
    pod::{Budget, Controller, ObjectName, Pod, Workload},
    surge::Spares,
};

pub type PodSet = BTreeMap<ObjectName, Pod>;

/// Cheap to clone: the large parts are shared, and copied only where they change.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub nodes: BTreeMap<String, Arc<Node>>,
    /// By node name. Pods that wait to be scheduled are under the empty name.
    pub pods: BTreeMap<Shared, Arc<PodSet>>,
    pub workloads: Arc<BTreeMap<Controller, Workload>>,
    pub budgets: Arc<BTreeMap<ObjectName, Budget>>,
    /// The `ClusterConfiguration` in kubeadm's ConfigMap, if the cluster has one.
    pub kubeadm: Option<Arc<serde_json::Value>>,
    /// What each API server said when asked directly, or why it did not answer, by node name.
    pub api_servers: BTreeMap<String, Result<ApiServer, String>>,
    /// `None` if etcd was not asked, or the cluster is kept in another datastore.
    pub etcd: Option<EtcdView>,
    /// By node name. A host that was not probed has no entry.
    pub hosts: BTreeMap<String, Result<Arc<HostFacts>, HostError>>,
    /// The nodes that a person has taken out of the upgrade. They still count in the skew and in the budget.
    pub skipped: BTreeSet<String>,
    pub spares: Spares,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiServer {
    pub version: Version,
    pub ready: bool,
}

impl Snapshot {
    pub fn api_server_version(&self, node: &str) -> Option<&Version> {
        Some(&self.api_servers.get(node)?.as_ref().ok()?.version)
    }

    pub fn pods_on<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.pods.get(node).into_iter().flat_map(|pods| pods.values())
    }

    pub fn all_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().flat_map(|pods| pods.values())
    }

    pub fn control_plane(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(Arc::as_ref).filter(|node| node.is_control_plane())
    }

    /// The nodes that an upgrade to `target` would take. It takes no Windows node.
    pub fn nodes_behind<'a>(&'a self, target: &'a Version) -> impl Iterator<Item = &'a Node> {
        self.nodes.values().map(Arc::as_ref).filter(|node| !node.is_windows() && node.kubelet.as_ref() < Some(target))
    }

    /// etcd, if this node runs one of its members.
    pub fn etcd_on(&self, node: &str) -> Option<&EtcdView> {
        self.etcd.as_ref().filter(|etcd| etcd.0.contains_key(node))
    }

    pub fn host(&self, node: &str) -> Option<&HostFacts> {
        self.hosts.get(node)?.as_deref().ok()
    }

    /// The same, or why there are none.
    pub fn facts_of(&self, node: &str) -> Result<&HostFacts, String> {
        self.hosts.get(node).ok_or("it was not probed")?.as_deref().map_err(ToString::to_string)
    }

    /// The versions of the API servers that answered.
    pub fn api_server_versions(&self) -> impl Iterator<Item = (&str, &Version)> {
        self.api_servers.iter().filter_map(|(node, server)| Some((node.as_str(), &server.as_ref().ok()?.version)))
    }

    pub fn kubelet_versions(&self) -> impl Iterator<Item = (&str, &Version)> {
        self.nodes.values().filter_map(|node| Some((node.name.as_str(), node.kubelet.as_ref()?)))
    }
}
