//! The API group that an installation uses, and the move to OpenShift's.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use refit_cluster::{CLUSTER_VERSION, DEFINITIONS, Group, Kube};
use refit_engine::world::Stored;
use refit_model::{goal::ClusterVersion, json::name_of};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{operator::pool_definitions, version::Versions};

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
    for collection in [group.versions(), group.pools(), group.machine_configs()] {
        while let Err(error) = cluster.list(&collection, None).await {
            ensure!(Instant::now() < deadline, error);
            sleep(Duration::from_millis(100)).await;
        }
    }
    Ok(())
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
    copy_machines(cluster).await?;
    let of_versions = from.definitions().map_err(anyhow::Error::msg)?;
    for definition in of_versions.iter().chain(&pool_definitions(from)?).rev() {
        cluster.delete(DEFINITIONS, name_of(definition), &json!({})).await.done().map_err(failed)?;
    }
    Ok(old.map(|_| {
        format!(
            "The ClusterVersion has moved to {}, with its history. `kubectl api-resources` tells kubectl so.",
            to.name()
        )
    }))
}

/// With the rendered ones, which the nodes are at.
async fn copy_machines(cluster: &Kube) -> Result<()> {
    let (from, to) = (Group::Refit, Group::OpenShift);
    for definition in pool_definitions(from)? {
        // An earlier run has got as far as deleting it.
        if !cluster.is_defined(name_of(&definition)).await? {
            return Ok(());
        }
    }
    let api_version = format!("{}/v1", to.machines());
    for (old, new) in [(from.pools(), to.pools()), (from.machine_configs(), to.machine_configs())] {
        let pools = cluster.list(&to.pools(), None).await?;
        let owner = |old: &Value| {
            let pool = pools.iter().find(|pool| old["kind"] == "MachineConfigPool" && old["name"] == name_of(pool))?;
            Some(
                json!({"apiVersion": api_version, "kind": old["kind"], "name": old["name"], "uid": pool["metadata"]["uid"], "controller": true}),
            )
        };
        for object in cluster.list(&old, None).await? {
            let metadata = &object["metadata"];
            let owners = Vec::from_iter(metadata["ownerReferences"].as_array().into_iter().flatten().filter_map(owner));
            let mut copy = json!({"apiVersion": api_version, "kind": object["kind"], "metadata": {"name": metadata["name"], "ownerReferences": owners}});
            for field in ["labels", "annotations"].into_iter().filter(|field| metadata[field].is_object()) {
                copy["metadata"][field] = metadata[field].clone();
            }
            copy["spec"] = object.get("spec").cloned().unwrap_or(json!({}));
            cluster.apply(&new, &copy).await.done().map_err(|error| anyhow!("{error}; run this again"))?;
        }
    }
    Ok(())
}
