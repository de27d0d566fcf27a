//! Tells the distribution from what the API shows.

use refit_model::Snapshot;

use crate::{Distribution, kubeadm};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("this cluster runs {distribution} (node {node}), and this refit upgrades only kubeadm clusters")]
    Other { distribution: &'static str, node: String },
    #[error(
        "unknown distribution: there is no ClusterConfiguration in ConfigMap kube-system/kubeadm-config, and no \
         kubelet's version names one. refit upgrades kubeadm clusters; check --context"
    )]
    Unknown,
    #[error(
        "this kubeadm cluster uses an external etcd, which this refit cannot back up, and it upgrades nothing \
         without a backup"
    )]
    ExternalEtcd,
}

/// What a distribution puts after the numbers of its kubelet's version.
const MARKS: [(&str, &str); 5] =
    [("k3s", "k3s"), ("rke2", "RKE2"), ("k0s", "k0s"), ("eks", "Amazon EKS"), ("gke", "Google GKE")];

pub fn detect(snapshot: &Snapshot) -> Result<&'static dyn Distribution, Unsupported> {
    for (node, version) in snapshot.kubelet_versions() {
        let marked = |mark| version.pre.iter().chain(&version.build).any(|suffix| suffix.starts_with(mark));
        if let Some((_, distribution)) = MARKS.into_iter().find(|(mark, _)| marked(*mark)) {
            return Err(Unsupported::Other { distribution, node: node.to_owned() });
        }
    }
    match kubeadm::Config::of(snapshot) {
        None => Err(Unsupported::Unknown),
        Some(config) if config.has_external_etcd() => Err(Unsupported::ExternalEtcd),
        Some(_) => Ok(&kubeadm::Kubeadm),
    }
}
