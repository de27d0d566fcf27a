//! Snapshots of a live cluster.

mod budget;
mod interner;
mod kind;
mod list;
mod mirror;
mod node;
mod pod;
mod workload;

use std::sync::{Arc, OnceLock};

use futures::{StreamExt, TryStreamExt, future::try_join, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use refit_engine::world::ReadError;
use refit_model::Snapshot;
use serde_json::Value;

use self::{interner::Interner, kind::Kind, list::list, mirror::Mirrors, node::Nodes, pod::Pods};
use crate::{api::Api, stored::CONFIG_MAPS};

/// Each takes two connections.
const FOCUS_NODES_AT_ONCE: usize = 32;

#[derive(Default)]
pub struct Observer {
    mirrors: OnceLock<Mirrors>,
    nodes_alone: OnceLock<Mirrors>,
}

impl Observer {
    pub async fn watch_nodes(&self, api: &Arc<Api>) -> Result<Snapshot, ReadError> {
        self.nodes_alone.get_or_init(|| Mirrors::of_nodes(api)).snapshot().await
    }

    pub async fn observe(&self, api: &Arc<Api>, focus: &[String]) -> Result<Snapshot, ReadError> {
        let fresh = stream::iter(focus).map(|node| read_node(api, node)).buffer_unordered(FOCUS_NODES_AT_ONCE);
        // Reading kubeadm's configuration also shows that the API is up, which a quiet watch does not.
        let (kubeadm, fresh) = try_join(kubeadm_configuration(api), fresh.try_collect::<Vec<_>>()).await?;
        let mut snapshot = self.mirrors.get_or_init(|| Mirrors::start(api)).snapshot().await?;
        for (node, fresh) in fresh {
            overlay(&mut snapshot, node, fresh);
        }
        Ok(Snapshot { kubeadm, ..snapshot })
    }
}

pub async fn nodes(api: &Api) -> Result<Snapshot, ReadError> {
    let nodes = async { list::<Nodes>(api, None).await.map_err(|failure| failure.of_read("listing nodes")) };
    let (kubeadm, listing) = try_join(kubeadm_configuration(api), nodes).await?;
    Ok(Snapshot { kubeadm, ..listing.objects })
}

async fn kubeadm_configuration(api: &Api) -> Result<Option<Arc<Value>>, ReadError> {
    const DOING: &str = "reading ConfigMap kube-system/kubeadm-config";
    let found = api.get::<ConfigMap>(CONFIG_MAPS, "kubeadm-config").await.map_err(|failure| failure.of_read(DOING))?;
    let Some(yaml) = found.and_then(|found| found.data?.remove("ClusterConfiguration")) else { return Ok(None) };
    serde_saphyr::from_str(&yaml).map(|configuration| Some(Arc::new(configuration))).map_err(|error| {
        let place = error.location().map(|at| format!(" (line {})", at.line())).unwrap_or_default();
        ReadError::Refused(format!(
            "{DOING}: its ClusterConfiguration is not valid YAML{place}; mend it with `kubectl edit`"
        ))
    })
}

/// One node and its pods, from consistent reads.
async fn read_node<'a>(api: &Api, name: &'a str) -> Result<(&'a str, Snapshot), ReadError> {
    let on_node = format!("spec.nodeName={name}");
    let (node, pods) = try_join(api.get(Nodes::PATH, name), list::<Pods>(api, Some(&on_node)))
        .await
        .map_err(|failure| failure.of_read(&format!("reading node {name} and its pods")))?;
    let mut fresh = pods.objects;
    if let Some(node) = node {
        Nodes::put(node, &mut fresh, &mut Interner::default());
    }
    Ok((name, fresh))
}

fn overlay(snapshot: &mut Snapshot, node: &str, mut fresh: Snapshot) {
    for pod in fresh.pods_on(node) {
        pod::forget(snapshot, pod::UNSCHEDULED, &pod.name);
    }
    snapshot.nodes.remove(node);
    snapshot.nodes.extend(fresh.nodes.remove_entry(node));
    snapshot.pods.remove(node);
    snapshot.pods.extend(fresh.pods.remove_entry(node));
}
