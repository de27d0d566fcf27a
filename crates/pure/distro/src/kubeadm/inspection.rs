//! What is worth a closer look on a kubeadm host.

use refit_model::{
    Snapshot,
    etcd::ETCD_LOG_BYTES,
    host::{HostFacts, STATE_DIR},
    inspection::Inspection,
    node::Node,
};

use super::{
    Config,
    layout::{self, API_SERVER_MANIFEST, ETCD_MANIFEST, KUBEADM_BACKUPS, KUBELET_KUBECONFIG, MANIFESTS},
};

const FOLDERS: [&str; 4] = [STATE_DIR, KUBEADM_BACKUPS, "/var/lib/kubelet", "/var/lib/containerd"];
/// The kubelet's serving certificate is left out: as a rule it is self-signed, and nobody checks it.
const KUBELET_CERTIFICATES: [&str; 2] = [KUBELET_KUBECONFIG, "/var/lib/kubelet/pki/kubelet-client-current.pem"];
const KUBECONFIGS: [&str; 3] = ["admin", "controller-manager", "scheduler"];
const CERTIFICATE_FLAGS: [&str; 9] = [
    "cert-file",
    "client-ca-file",
    "etcd-certfile",
    "kubelet-client-certificate",
    "peer-cert-file",
    "proxy-client-cert-file",
    "requestheader-client-ca-file",
    "tls-cert-file",
    "trusted-ca-file",
];

pub(super) fn of(node: &Node, host: &HostFacts, snapshot: &Snapshot) -> Inspection {
    let flag = |manifest: &str, name: &str| host.manifests.get(manifest)?.flags.get(name).map(String::as_str);
    let mut asked = Inspection {
        room: FOLDERS.map(|folder| (folder.to_owned(), 0)).into(),
        certificates: KUBELET_CERTIFICATES.map(|path| (path.to_owned(), Vec::new())).into(),
        static_pods: Some(MANIFESTS.to_owned()),
        kubelet_unit: Some(layout::KUBELET_UNIT.to_owned()),
        ..Inspection::default()
    };
    if !node.is_control_plane() {
        return asked;
    }

    // kubeadm copies etcd's data aside before it replaces the manifest.
    let member = snapshot.etcd.iter().flat_map(|etcd| etcd.answers()).find(|(name, _)| *name == node.name);
    asked.room.extend(member.map(|(_, it)| (KUBEADM_BACKUPS.to_owned(), it.db_bytes.saturating_add(ETCD_LOG_BYTES))));
    asked.room.extend(flag(ETCD_MANIFEST, "data-dir").filter(|it| it.starts_with('/')).map(|it| (it.to_owned(), 0)));
    asked.etcd_quota = host
        .manifests
        .get(ETCD_MANIFEST)
        .map(|_| crate::etcd_quota(flag(ETCD_MANIFEST, "quota-backend-bytes").and_then(|it| it.parse().ok())));

    let named = [API_SERVER_MANIFEST, ETCD_MANIFEST].map(|it| CERTIFICATE_FLAGS.map(|name| flag(it, name)));
    let named = named.into_iter().flatten().flatten().filter(|path| path.starts_with('/')).map(str::to_owned);
    let files = named.chain(KUBECONFIGS.map(|name| format!("/etc/kubernetes/{name}.conf")));
    asked.certificates.extend(files.map(|path| (path, Vec::new())));

    let etcd_host = |urls| layout::address_of(flag(ETCD_MANIFEST, urls)?.split(',').next()?, "https://").map(|it| it.0);
    let hosts = [
        (flag(API_SERVER_MANIFEST, "tls-cert-file"), flag(API_SERVER_MANIFEST, "advertise-address")),
        (flag(API_SERVER_MANIFEST, "tls-cert-file"), Config::of(snapshot).and_then(Config::endpoint_host)),
        (flag(ETCD_MANIFEST, "cert-file"), etcd_host("advertise-client-urls")),
        (flag(ETCD_MANIFEST, "peer-cert-file"), etcd_host("initial-advertise-peer-urls")),
    ];
    for (path, name) in hosts.into_iter().filter_map(|(path, name)| path.zip(name)) {
        asked.certificates.get_mut(path).into_iter().for_each(|names| names.push(name.to_owned()));
    }
    asked
}
