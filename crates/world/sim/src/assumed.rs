//! What a simulation needs and a dump does not show: hosts, API servers, etcd and artifacts, as on a healthy cluster
//! that was installed from plain files.

use std::{collections::BTreeSet, sync::Arc};

use refit_distro::{
    kubeadm::ETCD_MANIFEST,
    rancher::Rancher,
    releases::{bundled_etcd, etcd_stop_before_next_minor, kubeadm_etcd},
};
use refit_model::{
    Digest, Flavor, Snapshot, Version,
    dossier::{Dossier, ObjectId},
    etcd::{EtcdView, Member, MemberStatus},
    goal::{Artifact, ArtifactKind, Release},
    host::{HostFacts, Init, Program, Service, StaticPod},
    node::{Arch, Node},
    snapshot::ApiServer,
};

const PROGRAMS: [&str; 3] = ["kubeadm", "kubelet", "kubectl"];
pub(crate) const STATIC_PODS: [&str; 2] = ["etcd", "kube-apiserver"];

/// Versions are taken from the static pods' images where the dump has them.
pub fn snapshot(dossier: &Dossier) -> Snapshot {
    let mut snapshot = dossier.snapshot();
    dossier.assume_daemon_sets(&mut snapshot);
    let image = |pod: &str, node: &str| {
        let pod = dossier.find(&ObjectId::new("Pod", "kube-system", &format!("{pod}-{node}")))?;
        Some(pod.at("spec.containers").items().first()?.get("image").text())
    };
    let version = |pod, node| Version::of_image(image(pod, node)?).map(|version| version.core());
    let servers: Vec<_> = snapshot.control_plane().cloned().collect();

    for node in snapshot.nodes.values_mut().map(Arc::make_mut) {
        if node.arch == Arch::default() {
            node.arch = Arch::new("amd64");
        }
        snapshot.hosts.insert(node.name.clone(), Ok(Arc::new(host(node))));
    }
    for node in &servers {
        let built = node.kubelet.clone().filter(|kubelet| kubelet.flavor() != Flavor::Kubernetes);
        let Some(api) = built.or(version("kube-apiserver", &node.name)).or(node.kubelet.clone()) else { continue };
        let etcd = version("etcd", &node.name).or_else(|| bundled_etcd(&api)).unwrap_or_else(|| {
            // One that is not known is taken to be of its release's minor, and to need no stop on the way.
            let usual = kubeadm_etcd(&api).unwrap_or(Version::new(3, 5, 0));
            etcd_stop_before_next_minor(&usual).unwrap_or(usual)
        });
        let facts = snapshot.hosts.get_mut(&node.name).and_then(|facts| facts.as_mut().ok()).map(Arc::make_mut);
        if let Some(manifest) = facts.and_then(|facts| facts.manifests.get_mut(ETCD_MANIFEST)) {
            manifest.image = image("etcd", &node.name).map_or_else(|| format!("etcd:{etcd}"), str::to_owned);
        }
        add_server(&mut snapshot, node, api, etcd);
    }
    let has_kubeadms_mark =
        dossier.all("Node").any(|node| node.annotation("kubeadm.alpha.kubernetes.io/cri-socket").exists());
    if snapshot.kubeadm.is_none()
        && (has_kubeadms_mark || servers.iter().any(|node| image("kube-apiserver", &node.name).is_some()))
    {
        snapshot.kubeadm = Some(Arc::new(serde_json::json!({"kind": "ClusterConfiguration"})));
    }
    snapshot
}

/// With the programs for each of the nodes' architectures.
pub fn release<'a>(version: &Version, archs: impl IntoIterator<Item = &'a Arch>) -> Release {
    let artifact = |arch: &Arch, name: &str| Artifact {
        kind: ArtifactKind::Program { arch: arch.clone() },
        name: name.to_owned(),
        digest: Digest::of(format!("{name} {version}").as_bytes()),
        bytes: 64 << 20,
    };
    let names = if version.flavor() == Flavor::Kubernetes { &PROGRAMS[..] } else { &[version.flavor().program()] };
    let artifacts =
        BTreeSet::from_iter(archs).into_iter().flat_map(|arch| names.iter().map(|name| artifact(arch, name)));
    Release { version: version.clone(), artifacts: artifacts.collect(), etcd: None, images: Vec::new() }
}

pub(crate) fn host(node: &Node) -> HostFacts {
    let program = |folder: &str, name: &str| Program { path: format!("{folder}/{name}"), package: None };
    let facts =
        HostFacts { arch: node.arch.clone(), init: Init::Systemd, free_bytes: 50 << 30, ..HostFacts::default() };
    let flavor = node.kubelet.as_ref().map_or(Flavor::Kubernetes, Version::flavor);
    let Some(distribution) = Rancher::of(flavor) else {
        let manifest = |pod: &str| (format!("/etc/kubernetes/manifests/{pod}.yaml"), StaticPod::default());
        return HostFacts {
            programs: PROGRAMS.map(|name| (name.to_owned(), program("/usr/bin", name))).into(),
            manifests: STATIC_PODS.into_iter().filter(|_| node.is_control_plane()).map(manifest).collect(),
            ..facts
        };
    };
    let (name, role) = (flavor.program(), if node.is_control_plane() { "server" } else { "agent" });
    let service = Service {
        name: name.to_owned(),
        unit: if (name, role) == ("k3s", "server") {
            "k3s.service".to_owned()
        } else {
            format!("{name}-{role}.service")
        },
        program: program("/usr/local/bin", name),
        role: role.to_owned(),
        running: true,
        enabled: true,
    };
    let layout = distribution.layout(node);
    let files =
        [(layout.tools(), "kubectl")].into_iter().chain(node.is_control_plane().then(|| (layout.server(), "token")));
    let folders = files.map(|(folder, name)| (folder, vec![name.to_owned()])).collect();
    HostFacts { services: vec![service], folders, ..facts }
}

/// A healthy API server and etcd member on `node`, as far as it runs them.
pub(crate) fn add_server(snapshot: &mut Snapshot, node: &Node, api: Version, etcd: Version) {
    let hosts = snapshot.control_plane().filter(|node| node.runs_etcd());
    let members: Vec<_> =
        hosts.zip(1..).map(|(host, id)| Member { id, name: host.name.clone(), ..Member::default() }).collect();
    let status = MemberStatus {
        id: members.iter().find(|member| member.name == node.name).map_or(0, |member| member.id),
        cluster_id: 1,
        version: etcd,
        leader: Some(1),
        revision: 1000,
        db_bytes: 4 << 20,
        db_bytes_in_use: None,
        read_error: None,
        alarms: Vec::new(),
        members,
    };
    if node.runs_etcd() {
        snapshot.etcd.get_or_insert_with(EtcdView::default).0.insert(node.name.clone(), Ok(status));
    }
    if node.runs_api_server() {
        snapshot.api_servers.insert(node.name.clone(), Ok(ApiServer { version: api, ready: true }));
    }
}
