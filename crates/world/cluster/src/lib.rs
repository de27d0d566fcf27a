//! The Kubernetes API: all of refit's use of kube.
//!
//! ```text
//! Kube ─┬─ observe   mirrors of six kinds, and consistent reads on top ─┐
//!       ├─ objects   whatever a gate names, found by discovery          │
//!       ├─ browse    whole objects and logs, for a diagnosis            │
//!       ├─ raw       whole objects to write, and wakeups at changes     │
//!       ├─ managed   a release's objects, of any kind                   │
//!       ├─ machines  Machines and their sets, here or elsewhere         │
//!       ├─ access    privileged pods, as a way to the hosts             │
//!       ├─ reports   each API server's version and metrics              │
//!       ├─ stored    Lease, Ledger, ClusterVersion                      ├─► api ─► routes ─► session
//!       ├─ disrupt   cordon, uncordon, evict                           ─┘                       ▲
//!       └─ direct    one API server, past the load balancer ────────────────────────────────────┘
//! ```

mod access;
mod api;
mod browse;
mod direct;
mod discovery;
mod disrupt;
mod failure;
mod kubeconfig;
mod machines;
mod managed;
mod no_way_in;
mod objects;
mod observe;
mod raw;
mod reports;
mod route;
mod routes;
mod session;
mod stored;
mod wakeups;

use std::{collections::BTreeSet, sync::Arc};

pub use access::{ACCESS_SELECTOR, AccessPods, PodSetup};
pub use kubeconfig::{ConnectError, Options, context_of};
pub use managed::Rejection;
pub use objects::Listing;
use refit_engine::world::{Cluster, ReadError, Write};
use refit_model::{
    Snapshot,
    backup::ClusterIdentity,
    gate::Objects,
    jobs::Removal,
    node::Node,
    pod::Pod,
    snapshot::ApiServer,
    surge::{MachineOrder, MachineSet, SetName},
};
use refit_remote::WayIn;
pub use reports::{ServerReport, ServerReports};
pub use stored::{CLUSTER_VERSION, DEFINITIONS, Group, define};

use crate::{
    api::Api,
    direct::{Direct, Endpoint},
    discovery::Discovery,
    observe::Observer,
    routes::Routes,
};

/// Which cluster the kubeconfig names. Runs no credential plugin, and asks the cluster nothing.
pub fn identify(options: Options) -> Result<ClusterIdentity, ConnectError> {
    kubeconfig::load(options).map(|(_, identity)| identity)
}

/// A live cluster. Dropping it ends its watches.
pub struct Kube {
    identity: ClusterIdentity,
    api: Arc<Api>,
    observer: Observer,
    discovery: Discovery,
    direct: Direct,
    management: Option<Box<machines::Management>>,
}

impl Kube {
    /// Reads the kubeconfig and obtains its credentials. Asks the cluster nothing, and so works while that is down.
    pub async fn connect(options: Options, way_in: Arc<dyn WayIn>) -> Result<Self, ConnectError> {
        let (config, identity) = kubeconfig::load(options)?;
        let routes = Routes::new(config.clone(), way_in.clone());
        let api = Api::open(routes).await.map_err(|failure| ConnectError::Login(failure.to_string()))?;
        Ok(Self {
            identity,
            api: Arc::new(api),
            observer: Observer::default(),
            discovery: Discovery::default(),
            direct: Direct::new(config, way_in),
            management: None,
        })
    }

    /// For work that has no way into the hosts.
    pub async fn connect_directly(options: Options) -> Result<Self, ConnectError> {
        Self::connect(options, Arc::new(no_way_in::NoWayIn)).await
    }

    pub fn identity(&self) -> ClusterIdentity {
        self.identity.clone()
    }

    /// Names hosts from which the kubeconfig's address can be dialled, for when it cannot be from here. Every API server
    /// that [`Cluster::ask_api_server`] finds ready becomes a detour by itself.
    pub fn add_detours(&self, hosts: impl IntoIterator<Item = impl Into<String>>) {
        hosts.into_iter().for_each(|host| self.api.routes.add_host(host.into()));
    }

    /// That of refit's own kinds in this cluster.
    pub async fn group(&self) -> Result<Group, ReadError> {
        stored::group(&self.api).await.map_err(|failure| failure.of_read("looking for the ClusterVersion's definition"))
    }

    /// As [`Cluster::evict`], with the options of a Plan's drain.
    pub async fn remove(&self, pod: &Pod, removal: Removal) -> Write {
        let options =
            serde_json::json!({"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": removal.grace_seconds});
        let pods = format!("/api/v1/namespaces/{}/pods", pod.name.namespace);
        match removal.bypasses_budgets {
            true => self.delete(&pods, &pod.name.name, &options).await,
            false => disrupt::evict(&self.api, &pods, pod, &options).await,
        }
    }

    /// The nodes and kubeadm's configuration alone, at least as new as this call. Starts no watch.
    pub async fn observe_nodes(&self) -> Result<Snapshot, ReadError> {
        observe::nodes(&self.api).await
    }

    /// The nodes alone, from a watch that the first call starts. They may be stale.
    pub async fn watch_nodes(&self) -> Result<Snapshot, ReadError> {
        self.observer.watch_nodes(&self.api).await
    }
}

impl Cluster for Kube {
    async fn observe(&self, focus: &[String]) -> Result<Snapshot, ReadError> {
        self.observer.observe(&self.api, focus).await
    }

    async fn ask_api_server(&self, host: &str, address: &str, port: u16) -> Result<ApiServer, String> {
        let server = self.direct.ask(host, address, port).await?;
        if server.ready {
            self.api.routes.add_api_server(Endpoint { host: host.to_owned(), address: address.to_owned(), port });
        }
        Ok(server)
    }

    async fn read_objects(&self, objects: &Objects) -> Result<Vec<serde_json::Value>, ReadError> {
        objects::read(&self.api, &self.discovery, objects).await
    }

    async fn install(&self) -> Write {
        stored::install(&self.api).await
    }

    async fn cordon(&self, node: &Node, claim: &str) -> Write {
        disrupt::cordon(&self.api, node, claim).await
    }

    async fn uncordon(&self, node: &Node) -> Write {
        disrupt::uncordon(&self.api, node).await
    }

    async fn shun(&self, node: &Node, shunned: bool) -> Write {
        disrupt::shun(&self.api, node, shunned).await
    }

    async fn evict(&self, pod: &Pod) -> Write {
        self.remove(pod, Removal::default()).await
    }

    async fn machine_sets(&self, snapshot: &Snapshot, also: &BTreeSet<SetName>) -> Result<Vec<MachineSet>, ReadError> {
        self.read_machine_sets(snapshot, also).await
    }

    async fn order_machines(&self, order: &MachineOrder) -> Write {
        self.write_machines(order).await
    }
}
