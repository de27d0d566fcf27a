//! The operator's own pod, and those that it makes after it.

use anyhow::{Context, Result};
use refit_cluster::{ACCESS_SELECTOR, Kube, PodSetup};
use refit_model::json::name_of;
use serde_json::Value;
use tokio::time::sleep;

use super::{Operator, RETRY_AFTER};
use crate::{
    cli::{ClusterArgs, OperatorArgs},
    commands::IMAGE_PROGRAM,
    view,
};

/// The API may well be down when this pod starts.
pub(super) async fn own_pod(args: &OperatorArgs, cluster: &ClusterArgs) -> Result<Option<Value>> {
    let Some(name) = &args.own_pod else { return Ok(None) };
    let cluster = Kube::connect_directly(cluster.options()).await?;
    loop {
        match cluster.get(&format!("/api/v1/namespaces/{}/pods", args.place.namespace), name).await {
            Ok(pod) => return pod.context("the operator's pod is not in its --namespace").map(Some),
            Err(error) => view::warning(&error.to_string()),
        }
        sleep(RETRY_AFTER).await;
    }
}

pub(super) fn access_like(pod: &Value, args: &OperatorArgs) -> PodSetup {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    let own = containers.max_by_key(|container| container["name"] == "operator").unwrap_or(&Value::Null);
    PodSetup {
        namespace: args.place.namespace.clone(),
        image: text(&own["image"]),
        enter: [IMAGE_PROGRAM, "host", "enter"].map(String::from).into(),
        sleep: [IMAGE_PROGRAM, "host", "sleep"].map(String::from).into(),
        pull_secrets: pod["spec"]["imagePullSecrets"].clone(),
        owner: Some((name_of(pod).to_owned(), text(&pod["metadata"]["uid"]))),
    }
}

impl Operator<'_> {
    /// Those of an earlier container in this pod, or of a leader that was killed.
    pub(super) async fn remove_stray_pods(&self) {
        let (cluster, pods) = (&self.live.cluster, self.in_namespace("api/v1", "pods"));
        for pod in cluster.list(&pods, Some(ACCESS_SELECTOR)).await.unwrap_or_default() {
            // They also end by themselves.
            let _ = cluster.delete_now(&pods, name_of(&pod)).await;
        }
    }
}
