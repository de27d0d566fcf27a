//! Where k3s and RKE2 put things on a host. Whatever can be moved is read from the options that the Node reports.

use refit_model::{
    Flavor,
    etcd::{ClientFiles, EtcdEndpoint},
    host::{HostFacts, STATE_DIR, Service},
    inspection::Inspection,
    node::Node,
    step::Crictl,
};

use crate::{
    proofs::Kubectl,
    restore::{Data, Embedded, Part},
};

const API_PORT: u16 = 6443;
const KUBELET_HEALTH_PORT: u16 = 10248;
/// At the least.
const UNPACKED_BYTES: u64 = 150 << 20;
const CONTAINERD: &str = "/run/k3s/containerd/containerd.sock";
const TOKEN: &str = "token";

/// Below `server/`. The datastore holds the certificates too, under a key that is derived from the token.
const SERVER_FILES: [&str; 5] = [TOKEN, "agent-token", "cred", "manifests", "tls"];

pub struct Layout<'a> {
    pub(super) flavor: Flavor,
    node: &'a Node,
    data: String,
}

impl<'a> Layout<'a> {
    pub(super) fn new(flavor: Flavor, node: &'a Node) -> Self {
        // A service starts in `/`, so a relative folder counts from there.
        let moved = node.launch.get("data-dir").map(|folder| format!("/{}", folder.trim_matches('/')));
        Self { flavor, node, data: moved.unwrap_or_else(|| format!("/var/lib/rancher/{}", flavor.program())) }
    }

    /// Archives in it are imported at each start.
    pub fn images(&self) -> String {
        format!("{}/agent/images", self.data)
    }

    pub fn server(&self) -> String {
        format!("{}/server", self.data)
    }

    pub(super) fn folders(&self) -> Vec<String> {
        let server = self.server();
        vec![self.images(), self.tools(), format!("{server}/db"), format!("{server}/db/etcd"), server]
    }

    /// Only the authorities' certificates matter, since a restart renews the others.
    pub(super) fn inspection(&self) -> Inspection {
        let authorities = ["server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca"];
        Inspection {
            // Each release unpacks its programs beside the last one's.
            room: [(STATE_DIR.to_owned(), 0), (self.data.clone(), UNPACKED_BYTES)].into(),
            certificates: authorities.map(|name| (format!("{}/tls/{name}.crt", self.server()), Vec::new())).into(),
            static_pods: Some(format!("{}/agent/pod-manifests", self.data)),
            node_program: Some(self.flavor.program().to_owned()),
            etcd_quota: self.node.runs_etcd().then(|| crate::etcd_quota(self.node.launch.etcd_quota())),
            ..Inspection::default()
        }
    }

    pub(super) fn database(&self) -> String {
        format!("{}/db/state.db", self.server())
    }

    /// By its files. A server with SQLite has an `etcd` folder too, with no member in it.
    pub(super) fn has_only_sqlite(&self, host: &HostFacts) -> bool {
        let has = |folder: &str, name| holds(host, &format!("{}/{folder}", self.server()), name);
        has("db", "state.db") && !has("db/etcd", "member")
    }

    /// A server proves its step with it, when there may be no way back.
    pub(super) fn require_kubectl(&self, host: &HostFacts) -> Result<(), String> {
        let tools = self.tools();
        holds(host, &tools, "kubectl").then_some(()).ok_or_else(|| format!("{tools}/kubectl is missing"))
    }

    pub(super) fn require_token(&self, host: &HostFacts) -> Result<(), String> {
        let server = self.server();
        let missing = || format!("{server}/{TOKEN} is missing, and no backup can be restored without it");
        holds(host, &server, TOKEN).then_some(()).ok_or_else(missing)
    }

    pub(super) fn backup_paths(&self, host: &HostFacts) -> Result<Vec<String>, String> {
        self.require_token(host)?;
        let mut paths: Vec<_> = SERVER_FILES.iter().map(|name| format!("{}/{name}", self.server())).collect();
        let settings = format!("/etc/rancher/{}", self.flavor.program());
        let moved = self.node.launch.get("config").filter(|file| file.starts_with('/') && !file.starts_with(&settings));
        paths.extend(moved.into_iter().flat_map(|file| [file.to_owned(), format!("{file}.d")]));
        paths.extend([settings, "/etc/rancher/node".to_owned()]);
        // The installers put flags in the unit, and variables beside it.
        for name in host.services.iter().map(|service| service.unit.trim_end_matches(".service")) {
            paths.extend(
                [".service", ".service.d", ".service.env"].map(|end| format!("/etc/systemd/system/{name}{end}")),
            );
            for folder in ["/usr/lib/systemd/system", "/usr/local/lib/systemd/system"] {
                paths.extend(["service", "env"].map(|end| format!("{folder}/{name}.{end}")));
            }
            paths.extend(["default", "sysconfig", "init.d"].map(|folder| format!("/etc/{folder}/{name}")));
        }
        Ok(paths)
    }

    pub(super) fn api_server(&self) -> (String, u16) {
        let launch = &self.node.launch;
        let bound = launch.get("bind-address").filter(|address| !matches!(*address, "0.0.0.0" | "::"));
        let port = launch.get("https-listen-port").and_then(|port| port.parse().ok());
        (bound.unwrap_or(self.loopback()).to_owned(), port.unwrap_or(API_PORT))
    }

    pub(super) fn etcd_member(&self) -> EtcdEndpoint {
        let file = |name| format!("{}/tls/etcd/{name}", self.server());
        EtcdEndpoint {
            host: self.node.name.clone(),
            address: self.loopback().to_owned(),
            port: 2379,
            tls: Some(ClientFiles {
                ca: file("server-ca.crt"),
                certificate: file("client.crt"),
                key: file("client.key"),
            }),
        }
    }

    pub(super) fn part(&self, service: &Service, host: &HostFacts) -> Result<Part, String> {
        let (launch, part) = (&self.node.launch, Part::new(&self.node.name, &service.unit));
        if !self.node.is_control_plane() {
            return Ok(Part { awaits_servers: true, ..part });
        }
        let (has, db) = (|flag| launch.get(flag).is_some(), format!("{}/db", self.server()));
        let has_member = holds(host, &format!("{db}/etcd"), "member");
        if has("datastore-endpoint") && !has_member {
            return Err("it is kept in an external database; restore that with its own tools".to_owned());
        }
        let (api_server, member) = (self.api_server(), self.etcd_member());
        let pods = [
            ("kube-scheduler", 10259),
            ("kube-controller-manager", 10257),
            ("kube-apiserver", api_server.1),
            ("etcd", member.port),
        ];
        let pods = pods.into_iter().filter(|_| self.flavor == Flavor::Rke2);
        let (program, has_sqlite) = (service.program.path.clone(), self.has_only_sqlite(host));
        Ok(Part {
            outlivers: pods.map(|(name, port)| (name.to_owned(), port)).collect(),
            awaits_servers: has("server"),
            joins: launch.get("server").map(str::to_owned),
            addresses: self.node.addresses.clone(),
            api_server: (!has("disable-apiserver")).then_some(api_server),
            authority: Some(format!("{}/tls/server-ca.crt", self.server())),
            data: (!has("disable-etcd")).then_some(Data::Embedded(Embedded {
                db,
                program,
                member,
                has_member,
                has_sqlite,
            })),
            ..part
        })
    }

    pub(super) fn kubelet_health_port(&self) -> Option<u16> {
        (!self.node.launch.moves_kubelet_health()).then_some(KUBELET_HEALTH_PORT)
    }

    /// Speaks as the node, to whichever server answers.
    pub(super) fn kubectl_as_node(&self) -> Kubectl {
        self.kubectl("agent/kubelet.kubeconfig")
    }

    /// Speaks to this host's own API server.
    pub(super) fn kubectl_as_admin(&self) -> Kubectl {
        self.kubectl("server/cred/admin.kubeconfig")
    }

    fn loopback(&self) -> &'static str {
        if self.node.addresses.first().is_some_and(|address| address.contains(':')) { "::1" } else { "127.0.0.1" }
    }

    pub(super) fn crictl(&self) -> Crictl {
        let socket = self.node.launch.get("container-runtime-endpoint").unwrap_or(CONTAINERD);
        Crictl { path: format!("{}/crictl", self.tools()), socket: socket.trim_start_matches("unix://").to_owned() }
    }

    /// What the running release has unpacked. `k3s kubectl` would unpack once more if the data has moved.
    pub fn tools(&self) -> String {
        format!("{}/{}", self.data, if self.flavor == Flavor::K3s { "data/current/bin" } else { "bin" })
    }

    fn kubectl(&self, kubeconfig: &str) -> Kubectl {
        Kubectl { path: format!("{}/kubectl", self.tools()), kubeconfig: format!("{}/{kubeconfig}", self.data) }
    }
}

fn holds(host: &HostFacts, folder: &str, name: &str) -> bool {
    host.folders.get(folder).is_some_and(|names| names.iter().any(|it| it == name))
}
