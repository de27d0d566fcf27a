//! The Kubernetes API: all of refit's use of kube.
//!
//! ```text
//! Kube ─┬─ observe   mirrors of six kinds, and consistent reads on top ─┐
//!       ├─ stored    Lease, Ledger, ClusterVersion                      ├─► api ─► session
//!       ├─ disrupt   cordon, uncordon, evict                           ─┘             ▲
//!       └─ direct    one API server, past the load balancer ──────────────────────────┘
//! ```

mod api;
mod direct;
mod disrupt;
mod failure;
mod kubeconfig;
mod observe;
mod session;
mod stored;

use std::sync::Arc;

use refit_engine::world::{Cluster, ReadError, Write};
use refit_model::{Snapshot, backup::ClusterIdentity, node::Node, pod::Pod, snapshot::ApiServer};
use refit_remote::WayIn;

use crate::{api::Api, direct::Direct, observe::Observer};
pub use kubeconfig::{ConnectError, Options};

/// A live cluster. Dropping it ends its watches.
pub struct Kube {
    identity: ClusterIdentity,
    api: Arc<Api>,
    observer: Observer,
    direct: Direct,
}

impl Kube {
    /// Reads the kubeconfig and obtains its credentials. Asks the cluster nothing, and so works while that is down.
    pub async fn connect(options: Options, way_in: Arc<dyn WayIn>) -> Result<Self, ConnectError> {
        let (config, identity) = kubeconfig::load(options)?;
        let api = Api::open(config.clone()).await.map_err(|failure| ConnectError::Login(failure.to_string()))?;
        Ok(Self { identity, api: Arc::new(api), observer: Observer::default(), direct: Direct::new(config, way_in) })
    }

    pub fn identity(&self) -> ClusterIdentity {
        self.identity.clone()
    }

    /// The nodes and kubeadm's configuration alone, at least as new as this call. Starts no watch.
    pub async fn observe_nodes(&self) -> Result<Snapshot, ReadError> {
        observe::nodes(&self.api).await
    }
}

impl Cluster for Kube {
    async fn observe(&self, focus: &[String]) -> Result<Snapshot, ReadError> {
        self.observer.observe(&self.api, focus).await
    }

    async fn ask_api_server(&self, host: &str, address: &str, port: u16) -> Result<ApiServer, String> {
        self.direct.ask(host, address, port).await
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

    async fn evict(&self, pod: &Pod) -> Write {
        disrupt::evict(&self.api, pod).await
    }
}
