//! k3s and RKE2, which differ in little but their names. One program runs a whole node, so a server's kubelet, API
//! server and etcd move in one restart.

mod archives;
mod install;
mod launch;
mod layout;
mod ops;
mod rollouts;

use std::{collections::BTreeMap, time::Duration};

pub use layout::Layout;
use refit_model::{
    Flavor, Snapshot, Version,
    etcd::EtcdEndpoint,
    goal::{Choices, Goal, Release},
    host::{HostFacts, Probe, Program},
    inspection::Inspection,
    launch::Launch,
    node::Node,
    policy::Policy,
    rollout::Rollout,
};

use crate::{CannotPlan, Datastore, Distribution, NodeProof, TargetEtcd, releases, restore::Part};

pub const K3S: Rancher = Rancher(Flavor::K3s);
pub const RKE2: Rancher = Rancher(Flavor::Rke2);

/// RKE2's flags that hold a part of Kubernetes at one image, whatever the release.
pub const PINNING_FLAGS: [&str; 5] = [
    "kube-apiserver-image",
    "kube-controller-manager-image",
    "kube-proxy-image",
    "kube-scheduler-image",
    "runtime-image",
];

#[derive(Clone, Copy)]
pub struct Rancher(Flavor);

impl Rancher {
    pub fn of(flavor: Flavor) -> Option<&'static Self> {
        [&K3S, &RKE2].into_iter().find(|it| it.0 == flavor)
    }

    pub fn layout<'a>(&self, node: &'a Node) -> Layout<'a> {
        Layout::new(self.0, node)
    }
}

impl Distribution for Rancher {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn flavor(&self) -> Flavor {
        self.0
    }

    fn probe(&self, node: &Node) -> Probe {
        Probe { services: vec![self.0.program().to_owned()], folders: self.layout(node).folders(), ..Probe::default() }
    }

    fn inspection(&self, node: &Node, _: &HostFacts, _: &Snapshot) -> Inspection {
        self.layout(node).inspection()
    }

    fn programs<'a>(&self, node: &Node, host: &'a HostFacts) -> Result<BTreeMap<&'static str, &'a Program>, String> {
        let install = install::find(self.0, node, host)?;
        if node.is_control_plane() {
            self.layout(node).require_token(host)?;
            self.layout(node).require_kubectl(host)?;
        }
        Ok([(self.0.program(), &install.service.program)].into())
    }

    fn image_archives(&self, node: &Node, host: &HostFacts) -> Vec<String> {
        archives::to_renew(&self.layout(node), host)
    }

    fn api_server(&self, node: &Node, _: &HostFacts) -> Option<(String, u16)> {
        Some(self.layout(node).api_server())
    }

    fn etcd_member(&self, node: &Node, _: &HostFacts) -> Option<EtcdEndpoint> {
        Some(self.layout(node).etcd_member())
    }

    fn datastore(&self, snapshot: &Snapshot) -> Datastore {
        let servers: Vec<_> = snapshot.control_plane().collect();
        // With the API down no label tells, and every server is taken to run etcd.
        let runs_etcd = |node: &&Node| {
            node.runs_etcd() && !snapshot.host(&node.name).is_some_and(|host| self.layout(node).has_only_sqlite(host))
        };
        match servers[..] {
            // Embedded etcd that exists is used, whatever the flags say.
            _ if servers.iter().any(runs_etcd) => Datastore::Etcd,
            [only] if only.launch.get("datastore-endpoint").is_none() => {
                Datastore::Sqlite { host: only.name.clone(), path: self.layout(only).database() }
            }
            _ => Datastore::External,
        }
    }

    fn backup_paths(&self, node: &Node, host: &HostFacts) -> Result<Vec<String>, String> {
        self.layout(node).backup_paths(host)
    }

    /// A node that runs only etcd has no API server to ask, and its kubelet says the same.
    fn control_plane_version(&self, snapshot: &Snapshot) -> Option<Version> {
        let oldest = snapshot.api_server_versions().map(|(_, version)| version).min()?;
        Some(snapshot.control_plane().flat_map(|node| &node.kubelet).fold(oldest, Ord::min).clone())
    }

    fn target_etcd(&self, snapshot: &Snapshot, target: &Version, release: Option<&Release>) -> Option<TargetEtcd> {
        let members: Vec<_> = snapshot.control_plane().filter(|node| node.runs_etcd()).collect();
        members.first()?;
        if let Some(image) = members.iter().find_map(|node| node.launch.get("etcd-image")) {
            return Version::of_image(image).map(|version| TargetEtcd::Pinned(version.core()));
        }
        let exact = release.and_then(|release| release.etcd.clone()).or_else(|| releases::bundled_etcd(target));
        exact.map(TargetEtcd::Shipped).or_else(|| releases::bundled_etcd_at_least(target).map(TargetEtcd::AtLeast))
    }

    fn choices(&self, asked: Choices, _: &Snapshot, _: &Version) -> Result<Choices, String> {
        if asked != (Choices { reboot_if_required: asked.reboot_if_required, ..Choices::default() }) {
            let name = self.name();
            return Err(format!("--keep-etcd and the --kubeadm options are for kubeadm, and this cluster runs {name}"));
        }
        Ok(asked)
    }

    fn rollouts(&self, goal: &Goal, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan> {
        rollouts::for_goal(self, goal, snapshot, policy)
    }

    fn node_proof(&self, node: &Node, host: &HostFacts, within: Duration) -> Result<NodeProof, String> {
        ops::node_proof(&self.layout(node), node, host, within)
    }

    fn launch_probe(&self, host: &HostFacts) -> Probe {
        launch::probe(self.0, host)
    }

    fn launch(&self, host: &HostFacts) -> Result<Launch, String> {
        launch::of(self.0, host)
    }

    fn part(&self, node: &Node, host: &HostFacts) -> Result<Part, String> {
        self.layout(node).part(install::service(self.0, node.is_control_plane(), host)?, host)
    }
}
