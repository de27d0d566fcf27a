//! The API group that an installation uses, and the move to OpenShift's.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use refit_cluster::{CLUSTER_VERSION, DEFINITIONS, Group, Kube};
use refit_engine::world::Stored;
use refit_model::goal::ClusterVersion;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::manifests::name_of;
use crate::version::Versions;

const SERVING_DEADLINE: Duration = Duration::from_secs(30);

/// Once it is OpenShift's, it stays so.
pub async fn choose(cluster: &Kube, wants_openshift: bool) -> Result<Group> {
    let theirs = cluster.get(DEFINITIONS, &Group::OpenShift.definition()).await?;
    ensure!(
        theirs.is_none_or(|it| super::is_refits(&it)),
        "this cluster has OpenShift's own ClusterVersion, and updates itself; `refit upgrade` needs nothing installed there"
    );
    let own = Versions::own(cluster).await?;
    if !wants_openshift || own.group == Group::OpenShift {
        return Ok(own.group);
    }
    let is_upgrading = Stored::<ClusterVersion>::load(cluster).await?.is_some_and(|it| !it.value.is_over());
    let is_updating = own.read().await?.is_some_and(|it| it.status.is_updating());
    ensure!(!is_upgrading && !is_updating, "an upgrade is under way; change the API group once it has ended");
    let has_operators = cluster.list(&own.group.operators(), None).await.is_ok_and(|all| !all.is_empty());
    ensure!(
        !has_operators,
        "components report to the ClusterOperators of refit.dev; change that and delete those first"
    );
    Ok(Group::OpenShift)
}

pub async fn await_served(cluster: &Kube, group: Group) -> Result<()> {
    let deadline = Instant::now() + SERVING_DEADLINE;
    loop {
        match cluster.list(&group.versions(), None).await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(100)).await,
            listed => return Ok(listed.map(drop)?),
        }
    }
}

/// refit keeps to its own group until that definition goes, so this can be cut short and run again.
pub async fn move_to_openshift(cluster: &Kube) -> Result<Option<String>> {
    let (from, to, failed) = (Group::Refit, Group::OpenShift, |error| anyhow!("{error}; run this again"));
    let old = cluster.get(&from.versions(), CLUSTER_VERSION).await?;
    if let Some(old) = &old {
        let mut new = to.blank_version();
        for field in ["labels", "annotations"] {
            new["metadata"][field] = old["metadata"][field].clone();
        }
        new["spec"] = old.get("spec").cloned().unwrap_or(json!({}));
        cluster.delete_now(&to.versions(), CLUSTER_VERSION).await.done().map_err(failed)?;
        cluster.create(&to.versions(), &new).await.done().map_err(failed)?;
        let status = json!({"status": old["status"]});
        cluster.merge_status(&to.versions(), CLUSTER_VERSION, &status).await.done().map_err(failed)?;
    }
    for definition in from.definitions().map_err(anyhow::Error::msg)?.iter().rev() {
        cluster.delete(DEFINITIONS, name_of(definition), &json!({})).await.done().map_err(failed)?;
    }
    Ok(old.map(|_| {
        format!(
            "The ClusterVersion has moved to {}, with its history. `kubectl api-resources` tells kubectl so.",
            to.name()
        )
    }))
}
