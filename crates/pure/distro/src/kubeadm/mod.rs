//! Clusters made by kubeadm, with etcd as a static pod on each control-plane node, or external.

mod choices;
mod command;
mod config;
mod external;
mod inspection;
mod layout;
mod ops;
mod preview;
mod programs;
mod rollouts;

use std::{collections::BTreeMap, time::Duration};

pub(crate) use config::Config;
pub use external::etcd_servers;
pub use layout::{API_SERVER_MANIFEST, ETCD_MANIFEST, KUBEADM_FLAGS, KUBELET_CONFIG};
pub(crate) use layout::{KUBELET_UNIT, etcd_image, etcd_member};
pub(crate) use ops::etcd_proof;
use refit_model::{
    Flavor, Snapshot, Version,
    etcd::{Endpoints, EtcdEndpoint},
    goal::{Choices, Goal, Release},
    host::{HostFacts, Probe, Program},
    inspection::Inspection,
    node::Node,
    policy::Policy,
    request::{Trial, TrialOutput},
    rollout::Rollout,
    step::Op,
};

use crate::{
    CannotPlan, Distribution, FileChange, NodeProof, TargetEtcd,
    etcd_host::EtcdHost,
    releases,
    restore::{Data, Part},
};

pub struct Kubeadm;

impl Distribution for Kubeadm {
    fn name(&self) -> &'static str {
        "kubeadm"
    }

    fn flavor(&self) -> Flavor {
        Flavor::Kubernetes
    }

    fn probe(&self, _: &Node) -> Probe {
        Probe {
            programs: programs::NAMES.map(String::from).into(),
            files: vec![layout::KUBELET_CONFIG.to_owned()],
            manifests: layout::manifests().into(),
            ..Probe::default()
        }
    }

    fn inspection(&self, node: &Node, host: &HostFacts, snapshot: &Snapshot) -> Inspection {
        inspection::of(node, host, snapshot)
    }

    fn programs<'a>(&self, _: &Node, host: &'a HostFacts) -> Result<BTreeMap<&'static str, &'a Program>, String> {
        programs::of(host)
    }

    fn api_server(&self, _: &Node, host: &HostFacts) -> Option<(String, u16)> {
        layout::api_server(host)
    }

    fn etcd_member(&self, node: &Node, host: &HostFacts) -> Option<EtcdEndpoint> {
        layout::etcd_member(&node.name, host)
    }

    fn etcd_members(&self, snapshot: &Snapshot) -> Endpoints {
        external::members(snapshot).unwrap_or_else(|| crate::members_on_nodes(self, snapshot))
    }

    fn backup_paths(&self, _: &Node, host: &HostFacts) -> Result<Vec<String>, String> {
        Ok(layout::backup_paths(host))
    }

    fn control_plane_version(&self, snapshot: &Snapshot) -> Option<Version> {
        let oldest = snapshot.api_server_versions().map(|(_, version)| version.clone()).min()?;
        // kubeadm records the version last, so an older one there means that an upgrade by hand stopped halfway.
        let recorded = Config::of(snapshot).and_then(|config| config.kubernetes_version());
        Some(recorded.filter(|recorded| *recorded < oldest).unwrap_or(oldest))
    }

    fn target_etcd(&self, snapshot: &Snapshot, target: &Version, _: Option<&Release>) -> Option<TargetEtcd> {
        match Config::of(snapshot).filter(|config| !config.has_external_etcd())?.etcd_image_tag() {
            Some(tag) => tag.parse().ok().map(|version: Version| TargetEtcd::Pinned(version.core())),
            None => releases::kubeadm_etcd(target).map(TargetEtcd::Bundled),
        }
    }

    fn choices(&self, asked: Choices, snapshot: &Snapshot, target: &Version) -> Result<Choices, String> {
        choices::complete(asked, snapshot, target)
    }

    fn preview(&self, goal: &Goal, snapshot: &Snapshot) -> Option<(String, Trial)> {
        preview::trial(goal, snapshot)
    }

    fn regeneration(&self, goal: &Goal, host: &HostFacts) -> Option<Trial> {
        preview::regeneration(goal, host)
    }

    fn previewed_changes(&self, output: &TrialOutput) -> Vec<FileChange> {
        preview::changes(output)
    }

    fn rollouts(&self, goal: &Goal, snapshot: &Snapshot, policy: &Policy) -> Result<Vec<Rollout>, CannotPlan> {
        rollouts::for_goal(goal, snapshot, policy)
    }

    fn node_proof(&self, node: &Node, host: &HostFacts, within: Duration) -> Result<NodeProof, String> {
        ops::node_proof(node, host, within)
    }

    fn part(&self, node: &Node, host: &HostFacts) -> Result<Part, String> {
        let part = Part::new(&node.name, KUBELET_UNIT);
        if !node.is_control_plane() {
            return Ok(part);
        }
        let lost = || format!("{API_SERVER_MANIFEST} is missing; put the host's files back from the backup first");
        let api_server = host.manifests.get(API_SERVER_MANIFEST).ok_or_else(lost)?;
        let stacked = host.manifests.contains_key(ETCD_MANIFEST).then(|| EtcdHost::of(&node.name, host)).transpose()?;
        Ok(Part {
            outlivers: layout::listeners(host),
            api_server: layout::api_server(host),
            authority: api_server.flags.get("client-ca-file").cloned(),
            data: stacked.map(|member| Data::Member(Box::new(member))),
            ..part
        })
    }

    fn installed_etcd(&self, host: &HostFacts) -> Option<Version> {
        layout::etcd_image(host).map(|image| image.version)
    }

    fn reconfiguration(&self, version: &Version, choices: &Choices, host: &HostFacts) -> Vec<Op> {
        ops::reconfiguration(version, choices, host).into_iter().collect()
    }
}
