//! Tells the distribution from what the API shows, or without the API from a host.

use refit_model::{
    Flavor, Snapshot, Version,
    host::{HostFacts, Probe},
};

use crate::{
    Distribution, Managed, kubeadm,
    rancher::{K3S, RKE2, Rancher},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("this cluster runs {distribution} (node {node}), and refit upgrades kubeadm, k3s and RKE2")]
    Other { distribution: &'static str, node: String },
    #[error("{0}; upgrade it there")]
    Managed(Managed),
    #[error(
        "this cluster mixes distributions: {} runs {}, and {} runs {}. No one release fits both; reinstall or remove \
         the nodes of one kind",
        .0[0].0, .0[0].1, .0[1].0, .0[1].1
    )]
    Mixed(Box<[(String, Version); 2]>),
    #[error(
        "unknown distribution: there is no ClusterConfiguration in ConfigMap kube-system/kubeadm-config, and no \
         kubelet's version names one. refit upgrades kubeadm, k3s and RKE2; check --context"
    )]
    Unknown,
}

/// What other distributions put after the numbers of their kubelet's version.
const MARKS: [(&str, &str); 3] = [("k0s", "k0s"), ("eks", "Amazon EKS"), ("gke", "Google GKE")];

pub fn detect(snapshot: &Snapshot) -> Result<&'static dyn Distribution, Unsupported> {
    // RKE2's Windows nodes run upstream's own kubelet.
    let linux = snapshot.nodes.values().filter(|node| !node.is_windows());
    let versions: Vec<_> = linux.filter_map(|node| Some((&node.name, node.kubelet.as_ref()?))).collect();
    let flavor = versions.first().map_or(Flavor::Kubernetes, |(_, version)| version.flavor());
    if let Some(&other) = versions.iter().find(|(_, version)| version.flavor() != flavor) {
        let both = [versions[0], other].map(|(node, version)| (node.clone(), version.clone()));
        return Err(Unsupported::Mixed(both.into()));
    }
    if let Some(distribution) = Rancher::of(flavor) {
        return Ok(distribution);
    }
    for (node, version) in versions {
        let marked = |mark| version.pre.iter().chain(&version.build).any(|suffix| suffix.starts_with(mark));
        if let Some((_, distribution)) = MARKS.into_iter().find(|(mark, _)| marked(*mark)) {
            return Err(Unsupported::Other { distribution, node: node.clone() });
        }
    }
    match kubeadm::Config::of(snapshot) {
        None => Err(Managed::of(snapshot).map_or(Unsupported::Unknown, Unsupported::Managed)),
        Some(_) => Ok(&kubeadm::Kubeadm),
    }
}

/// What [`detect_on_host`] needs to know.
pub fn detection_probe() -> Probe {
    Probe { services: [K3S, RKE2].map(|it| it.flavor().program().to_owned()).into(), ..Probe::default() }
}

pub fn detect_on_host(host: &HostFacts) -> &'static dyn Distribution {
    let in_use = || host.services.iter().filter(|service| service.running || service.enabled);
    match [&K3S, &RKE2].into_iter().find(|it| in_use().any(|service| service.name == it.flavor().program())) {
        Some(distribution) => distribution,
        None => &kubeadm::Kubeadm,
    }
}
