//! What the `refit etcd` commands work on: a cluster, or an etcd that is reached with no kubeconfig.

mod survey;

use std::sync::Arc;

use anyhow::{Result, ensure};
use refit_cluster::ConnectError;
use refit_etcd::EtcdClient;
use refit_model::backup::ClusterIdentity;
use refit_remote::{Login, Route, Ssh};
use refit_store::Backups;
pub use survey::{Hints, Known, Survey};

use crate::{
    cli::{ClusterArgs, Reach, Via},
    live::{Live, open_ssh, open_store},
};

const ETCD_GROUP: &str = "etcd";

pub enum Site {
    Cluster(Box<Live>),
    Etcd { identity: ClusterIdentity, ssh: Arc<Ssh>, etcd: EtcdClient, store: Box<Backups> },
}

impl Site {
    /// Reads local files only.
    pub async fn connect(cluster: &ClusterArgs, reach: &Reach) -> Result<Self> {
        let is_named = cluster.kubeconfig.is_some() || !cluster.context.is_empty();
        match refit_cluster::identify(cluster.options()) {
            Err(missing @ ConnectError::NoKubeconfig { .. }) if !is_named && reach.hosts.inventory.is_some() => {
                Self::of_etcd(reach).map_err(|error| error.context(missing))
            }
            _ => Ok(Self::Cluster(Box::new(Live::connect(cluster, reach).await?))),
        }
    }

    pub fn of_etcd(reach: &Reach) -> Result<Self> {
        ensure!(reach.hosts.via != Some(Via::Pod), "etcd's own hosts run no pods; give --via ssh");
        let (ssh, _) = open_ssh(&reach.hosts, None)?;
        let hosts = etcd_group(&ssh);
        ensure!(!hosts.is_empty(), "etcd's hosts are not known; give an --inventory with a group `{ETCD_GROUP}`");
        // Inventories of different clusters often have the same names.
        let address = |name: &String| match ssh.inventory().map(|inventory| inventory.login(name)) {
            Some(Ok(Login { route: Route::Ssh(target), .. })) => {
                format!("{}:{}", target.address, target.port.unwrap_or(22))
            }
            _ => name.clone(),
        };
        let identity = ClusterIdentity::of_bare_etcd(&Vec::from_iter(hosts.iter().map(address)));
        Ok(Self::Etcd {
            store: Box::new(open_store(&reach.backups, &identity)?),
            identity,
            etcd: EtcdClient::new(ssh.clone()),
            ssh,
        })
    }

    pub fn etcd_group(&self) -> Vec<String> {
        etcd_group(self.ssh())
    }

    pub fn live(&self) -> Option<&Live> {
        if let Self::Cluster(live) = self { Some(live) } else { None }
    }

    pub fn identity(&self) -> ClusterIdentity {
        match self {
            Self::Cluster(live) => live.cluster.identity(),
            Self::Etcd { identity, .. } => identity.clone(),
        }
    }

    pub fn ssh(&self) -> &Ssh {
        match self {
            Self::Cluster(live) => &live.ssh,
            Self::Etcd { ssh, .. } => ssh,
        }
    }

    pub fn etcd(&self) -> &EtcdClient {
        match self {
            Self::Cluster(live) => &live.etcd,
            Self::Etcd { etcd, .. } => etcd,
        }
    }

    pub fn store(&self) -> &Backups {
        match self {
            Self::Cluster(live) => &live.store,
            Self::Etcd { store, .. } => store,
        }
    }
}

fn etcd_group(ssh: &Ssh) -> Vec<String> {
    ssh.inventory().map(|inventory| inventory.group(ETCD_GROUP)).unwrap_or_default()
}
