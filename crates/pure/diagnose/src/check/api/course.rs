//! What a cluster is, what it runs, and where the upgrade would take it.

use std::fmt;

use refit_distro::releases::kubernetes_of_okd;
use refit_model::{
    Version,
    dossier::{
        Dossier, Object, ObjectId,
        distilled::{API_SERVER_REPORT, Fact},
    },
    node::CONTROL_PLANE_LABEL,
    version::VersionRequest,
};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Kubeadm,
    K3s,
    Rke2,
    /// Or OpenShift.
    Okd,
    /// Any other, or kubeadm in a dump that does not show it.
    Kubernetes,
}

#[derive(Debug, thiserror::Error)]
pub enum CannotTell {
    #[error("it shows no node with a version; give a dump with the nodes, or allow `kubectl get nodes`")]
    NoVersion,
    #[error("the cluster runs OKD or OpenShift {running}; give --to one of its versions, such as {next}")]
    NotOkd { running: String, next: String },
    #[error("a check does not ask a channel what it offers; give --to that version")]
    Channel,
}

pub(super) struct Course {
    pub platform: Platform,
    /// In the platform's own numbers, like `to`.
    pub from: Version,
    /// Where only a minor was asked for, its first patch that is an upgrade.
    pub to: Version,
    pub request: VersionRequest,
    /// Of Kubernetes, like `target`.
    pub running: Version,
    pub target: Version,
}

impl Platform {
    pub(super) const ALL: &[Self] = &[Self::Kubeadm, Self::K3s, Self::Rke2, Self::Okd, Self::Kubernetes];
    /// On OKD, operators write the arguments of Kubernetes' programs.
    pub(super) const BUT_OKD: &[Self] = &[Self::Kubeadm, Self::K3s, Self::Rke2, Self::Kubernetes];
    pub(super) const OKD: &[Self] = &[Self::Okd];
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kubeadm => "kubeadm",
            Self::K3s => "k3s",
            Self::Rke2 => "RKE2",
            Self::Okd => "OKD",
            Self::Kubernetes => "Kubernetes",
        })
    }
}

impl Course {
    pub fn of(dossier: &Dossier, request: Option<&VersionRequest>) -> Result<Self, CannotTell> {
        let okd = running_okd(dossier);
        let from = okd.clone().or_else(|| running_kubernetes(dossier)).ok_or(CannotTell::NoVersion)?;
        let next = VersionRequest::NewestPatch { major: from.major, minor: from.minor.saturating_add(1) };
        let request = request.unwrap_or(&next).clone();
        let to = match request {
            // Without its build, the running release of k3s would look like a downgrade.
            VersionRequest::Exact(ref exact) if *exact == from.core() => from.clone(),
            VersionRequest::Exact(ref exact) => exact.clone(),
            VersionRequest::Channel(_) => return Err(CannotTell::Channel),
            VersionRequest::NewestPatch { major, minor } => {
                Version::new(major, minor, first_newer_patch(dossier, &from, [major, minor]))
            }
        };
        let (platform, running, target) = match okd.as_ref().and_then(kubernetes_of_okd) {
            Some(running) => {
                let refusal = || CannotTell::NotOkd { running: from.to_string(), next: next.to_string() };
                (Platform::Okd, running, kubernetes_of_okd(&to).ok_or_else(refusal)?)
            }
            None => (platform(dossier), from.clone(), to.clone()),
        };
        Ok(Self { platform, from, to, request, running, target })
    }

    pub fn changes_minor(&self) -> bool {
        self.target.minors_ahead_of(&self.running) > 0
    }

    /// Whether the upgrade enters that minor of Kubernetes.
    pub fn enters(&self, release: &Version) -> bool {
        release.minors_ahead_of(&self.running) > 0 && self.target.minors_ahead_of(release) >= 0
    }
}

/// Some nodes may be at that minor already.
fn first_newer_patch(dossier: &Dossier, from: &Version, minor: [u32; 2]) -> u32 {
    let servers = api_servers(dossier).into_iter().map(|(_, version)| version);
    let running = servers.chain(dossier.all("Node").filter_map(kubelet)).chain([from.clone()]);
    running.filter(|it| [it.major, it.minor] == minor).map(|it| it.patch.saturating_add(1)).max().unwrap_or(0)
}

/// The last release that was reached. A ClusterVersion of refit's may have any numbers.
fn running_okd(dossier: &Dossier) -> Option<Version> {
    let status = dossier.find(&ObjectId::cluster_version()).filter(|_| dossier.own_status().is_none())?.at("status");
    let completed = status.get("history").items().iter().find(|entry| entry.get("state").text() == "Completed");
    let version = completed.unwrap_or(status.get("desired")).get("version").text().parse().ok()?;
    kubernetes_of_okd(&version).map(|_| version)
}

/// That of the oldest API server.
pub fn running_kubernetes(dossier: &Dossier) -> Option<Version> {
    api_servers(dossier).into_iter().map(|(_, version)| version).min()
}

/// By the best witness that there is: the servers, their pods' images, or the kubelets beside them.
pub(super) fn api_servers(dossier: &Dossier) -> Vec<(&str, Version)> {
    let reported = dossier.all(API_SERVER_REPORT).filter_map(|report| {
        let version =
            report.facts().find_map(|(fact, _)| if let Fact::Version(it) = fact { it.parse().ok() } else { None });
        Some((&*report.id.name, version?))
    });
    let pods = dossier.all("Pod").filter(|pod| pod.label("component").text() == "kube-apiserver");
    let of_images =
        pods.filter_map(|pod| Some((pod.at("spec.nodeName").text(), image_tag(pod)?.parse::<Version>().ok()?.core())));
    let kubelets = || dossier.all("Node").filter_map(|node| Some((node, kubelet(node)?)));
    let beside = kubelets().filter(|(node, _)| node.label(CONTROL_PLANE_LABEL).exists());
    let newest = kubelets().max_by(|a, b| a.1.cmp(&b.1));
    let witnesses: [Vec<_>; 4] = [
        reported.collect(),
        of_images.collect(),
        beside.map(|(node, version)| (&*node.id.name, version)).collect(),
        newest.map(|(node, version)| (&*node.id.name, version)).into_iter().collect(),
    ];
    witnesses.into_iter().find(|servers| !servers.is_empty()).unwrap_or_default()
}

/// Of the pod's first container.
pub(super) fn image_tag(pod: &Object) -> Option<&str> {
    let image = pod.at("spec.containers").items().first()?.get("image").text();
    Some(image.split('@').next()?.rsplit('/').next()?.split_once(':')?.1)
}

fn kubelet(node: &Object) -> Option<Version> {
    node.at("status.nodeInfo.kubeletVersion").text().parse().ok()
}

fn platform(dossier: &Dossier) -> Platform {
    let is_built = |mark| dossier.all("Node").filter_map(|it| kubelet(it)?.build).any(|build| build.starts_with(mark));
    let is_kubeadms = |node: &Object| node.annotation("kubeadm.alpha.kubernetes.io/cri-socket").exists();
    if is_built("k3s") {
        Platform::K3s
    } else if is_built("rke2") {
        Platform::Rke2
    } else if dossier.find(&ObjectId::new("ConfigMap", "kube-system", "kubeadm-config")).is_some()
        || dossier.all("Node").any(is_kubeadms)
    {
        Platform::Kubeadm
    } else {
        Platform::Kubernetes
    }
}
