//! Where kubeadm puts things on a host. Whatever can be moved is read from the static pods' flags.

use std::collections::BTreeSet;

use refit_model::{
    Version,
    etcd::{ClientFiles, EtcdEndpoint, address_in},
    host::HostFacts,
    step::{Images, Op},
};

pub const API_SERVER_MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
pub const ETCD_MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";

pub(super) const MANIFESTS: &str = "/etc/kubernetes/manifests";
/// Of etcd's data and the old manifests. kubeadm leaves folders there in a dry run too.
pub(super) const KUBEADM_BACKUPS: &str = "/etc/kubernetes/tmp";

pub(crate) const KUBELET_UNIT: &str = "kubelet.service";
pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
/// The kubelet's flags that are kubeadm's own.
pub const KUBEADM_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
/// The kubelet's own credentials.
pub(super) const KUBELET_KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";

/// The files that `kubeadm upgrade node` writes on a worker. 1.34 adds the second, moves the runtime's socket there
/// from an annotation of the Node, and cannot run again if it finds neither.
pub(super) const KUBELET_FILES: [&str; 3] = [KUBELET_CONFIG, "/var/lib/kubelet/instance-config.yaml", KUBEADM_FLAGS];

const CONTROL_PLANE_FILES: [&str; 8] = [
    "/etc/kubernetes/pki",
    MANIFESTS,
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/super-admin.conf",
    "/etc/kubernetes/controller-manager.conf",
    "/etc/kubernetes/scheduler.conf",
    KUBELET_KUBECONFIG,
    "/var/lib/kubelet/pki",
];

/// Flags that name a file without which the API server would not start, or could not read its own data.
const FILE_FLAG_ENDINGS: [&str; 7] =
    ["-file", "-config", "-cafile", "-certfile", "-keyfile", "-certificate", "-client-key"];

/// With the ports that they listen on unless they are told. etcd comes last, since the others use it.
const COMPONENTS: [(&str, u16); 4] =
    [("kube-scheduler", 10259), ("kube-controller-manager", 10257), ("kube-apiserver", 6443), ("etcd", 2379)];

pub(super) fn manifests() -> [String; 4] {
    COMPONENTS.map(|(name, _)| format!("{MANIFESTS}/{name}.yaml"))
}

/// The programs of the host's static pods, and their ports.
pub(super) fn listeners(host: &HostFacts) -> Vec<(String, u16)> {
    let present = COMPONENTS.into_iter().zip(manifests()).filter_map(|((name, usual), manifest)| {
        let moved = host.manifests.get(&manifest)?.flags.get("secure-port").and_then(|port| port.parse().ok());
        let of_etcd = etcd_member("", host).filter(|_| name == "etcd").map(|member| member.port);
        Some((name.to_owned(), of_etcd.or(moved).unwrap_or(usual)))
    });
    present.collect()
}

pub(super) fn api_server(host: &HostFacts) -> Option<(String, u16)> {
    let flags = &host.manifests.get(API_SERVER_MANIFEST)?.flags;
    let port = flags.get("secure-port").and_then(|port| port.parse().ok()).unwrap_or(6443);
    let bound = flags.get("bind-address").filter(|address| !is_wildcard(address));
    let address = bound.or(flags.get("advertise-address")).map_or("127.0.0.1", String::as_str);
    Some((address.to_owned(), port))
}

pub(crate) fn etcd_member(name: &str, host: &HostFacts) -> Option<EtcdEndpoint> {
    let flags = &host.manifests.get(ETCD_MANIFEST)?.flags;
    let listed =
        flags.get("listen-client-urls").and_then(|urls| urls.split(',').find_map(|url| address_of(url, "https://")));
    let (address, port) = listed.unwrap_or(("127.0.0.1", 2379));
    let ca_file = flags.get("trusted-ca-file").map_or("/etc/kubernetes/pki/etcd/ca.crt", String::as_str);
    let folder = folder_of(ca_file);
    Some(EtcdEndpoint {
        host: name.to_owned(),
        address: if is_wildcard(address) { "127.0.0.1" } else { address }.to_owned(),
        port,
        tls: Some(ClientFiles {
            ca: ca_file.to_owned(),
            certificate: format!("{folder}/healthcheck-client.crt"),
            key: format!("{folder}/healthcheck-client.key"),
        }),
    })
}

pub(crate) struct EtcdImage<'a> {
    pub reference: &'a str,
    pub repository: &'a str,
    pub tag: &'a str,
    pub version: Version,
}

impl EtcdImage<'_> {
    pub fn edit_to(&self, version: &Version) -> [Op; 2] {
        let (from, to) = (self.reference.to_owned(), self.at(version));
        [
            Op::PullImages { images: Images::Named(vec![to.clone()]), through: None },
            Op::EditFile { path: ETCD_MANIFEST.to_owned(), from, to },
        ]
    }

    /// etcd's own registries tag a release as `v3.5.26`, and that of Kubernetes as `3.5.26-0`.
    pub fn at(&self, version: &Version) -> String {
        let tag = version.core().to_string();
        match self.tag.starts_with('v') {
            true => format!("{}:{tag}", self.repository),
            false => format!("{}:{}-0", self.repository, tag.trim_start_matches('v')),
        }
    }
}

pub(crate) fn etcd_image(host: &HostFacts) -> Option<EtcdImage<'_>> {
    let reference = &host.manifests.get(ETCD_MANIFEST)?.image;
    let (repository, tag) = reference.split('@').next()?.rsplit_once(':')?;
    Some(EtcdImage { reference, repository, tag, version: tag.parse::<Version>().ok()?.core() })
}

/// Where etcd answers on loopback without TLS.
pub(super) fn etcd_metrics_port(host: &HostFacts) -> Option<u16> {
    let urls = host.manifests.get(ETCD_MANIFEST)?.flags.get("listen-metrics-urls")?;
    let mut addresses = urls.split(',').filter_map(|url| address_of(url, "http://"));
    addresses.find(|(address, _)| covers_loopback(address)).map(|(_, port)| port)
}

/// kubeadm writes both settings out, at the top level. `None` if they are absent, or say that there is no such port.
pub(super) fn kubelet_health_port(host: &HostFacts) -> Option<u16> {
    let config = host.files.get(KUBELET_CONFIG)?;
    let setting =
        |key: &str| Some(config.lines().find_map(|line| line.strip_prefix(key))?.trim().trim_matches(['"', '\'']));
    setting("healthzBindAddress:").filter(|address| covers_loopback(address))?;
    setting("healthzPort:")?.parse().ok().filter(|port| *port != 0)
}

/// What an upgrade writes on a control-plane host, and a rollback puts back.
pub(super) fn versioned_files() -> Vec<String> {
    manifests().into_iter().chain(KUBELET_FILES.map(String::from)).collect()
}

/// What else it writes there. Renewed certificates serve the old version as well.
pub(super) fn also_written(host: &HostFacts, renews_certificates: bool) -> Vec<String> {
    let mut paths = vec![KUBEADM_BACKUPS.to_owned()];
    if renews_certificates {
        let flag = |manifest, name| host.manifests.get(manifest)?.flags.get(name);
        let certificates =
            flag(API_SERVER_MANIFEST, "tls-cert-file").into_iter().chain(flag(ETCD_MANIFEST, "cert-file"));
        // One whose authority's key is kept elsewhere is not renewed, and may well be on a read-only mount.
        paths.extend(certificates.filter(|path| path.starts_with("/etc/kubernetes/pki/")).cloned());
        paths.push("/etc/kubernetes/admin.conf".to_owned());
    }
    paths
}

fn covers_loopback(address: &str) -> bool {
    is_wildcard(address) || matches!(address, "127.0.0.1" | "::1" | "localhost")
}

pub(super) fn backup_paths(host: &HostFacts) -> Vec<String> {
    let mut paths: BTreeSet<&str> = CONTROL_PLANE_FILES.into_iter().chain(KUBELET_FILES).collect();
    for (flag, value) in host.manifests.values().flat_map(|pod| &pod.flags) {
        if !value.starts_with('/') || !FILE_FLAG_ENDINGS.iter().any(|ending| flag.ends_with(ending)) {
            continue;
        }
        // The CAs' keys lie beside their certificates, and no flag here names them.
        let holds_a_ca = matches!(flag.as_str(), "client-ca-file" | "trusted-ca-file") && value.ends_with("/ca.crt");
        paths.insert(Some(folder_of(value)).filter(|folder| holds_a_ca && is_own_folder(folder)).unwrap_or(value));
    }
    let covered = |path: &str| path.match_indices('/').any(|(slash, _)| paths.contains(&path[..slash]));
    paths.iter().filter(|path| !covered(path)).map(|path| (*path).to_owned()).collect()
}

/// Rules out folders that hold much else, such as `/etc` or `/etc/kubernetes` with its copies of etcd's data.
fn is_own_folder(folder: &str) -> bool {
    folder.matches('/').count() >= 2 && folder != "/etc/kubernetes"
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn is_wildcard(address: &str) -> bool {
    matches!(address, "0.0.0.0" | "::" | "")
}

pub(super) fn address_of<'a>(url: &'a str, scheme: &str) -> Option<(&'a str, u16)> {
    address_in(url.trim().strip_prefix(scheme)?)
}

#[cfg(test)]
mod tests {
    use refit_model::host::StaticPod;

    use super::*;

    fn host(manifest: &str, flags: &[(&str, &str)]) -> HostFacts {
        let flags = flags.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        HostFacts {
            manifests: [(manifest.to_owned(), StaticPod { flags, ..StaticPod::default() })].into(),
            ..HostFacts::default()
        }
    }

    #[test]
    fn etcd_is_found_on_ipv6_with_moved_certificates() {
        let flags = [
            ("listen-client-urls", "https://[::1]:12379,https://[fd00::5]:12379"),
            ("trusted-ca-file", "/srv/pki/etcd/ca.crt"),
        ];
        let member = etcd_member("cp1", &host(ETCD_MANIFEST, &flags)).unwrap();
        assert_eq!((member.address.as_str(), member.port), ("::1", 12379));
        assert_eq!(member.tls.unwrap().key, "/srv/pki/etcd/healthcheck-client.key");
    }

    #[test]
    fn a_backup_takes_the_encryption_key_and_a_moved_pki_but_no_log() {
        let flags = [
            ("encryption-provider-config", "/etc/secrets/encryption.yaml"),
            ("client-ca-file", "/srv/pki/ca.crt"),
            ("tls-cert-file", "/srv/pki/apiserver.crt"),
            ("audit-log-path", "/var/log/audit.log"),
        ];
        let mut paths = backup_paths(&host(API_SERVER_MANIFEST, &flags));
        paths.retain(|path| !path.contains("kube"));
        assert_eq!(paths, ["/etc/secrets/encryption.yaml", "/srv/pki"]);
    }
}
