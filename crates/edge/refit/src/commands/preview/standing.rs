//! Reads a live cluster's pools, configs, nodes and policy.

use anyhow::{Result, anyhow, bail, ensure};
use refit_cluster::{Kube, Listing};
use refit_machine::{DisruptionPolicy, Pool, Standing, is_rendered};
use refit_model::json::name_of;
use serde_json::{Value, json};

const CONFIGURATIONS: &str = "/apis/operator.openshift.io/v1/machineconfigurations";

/// In the first of the API versions that is served, which it also returns.
pub async fn read<'a>(api: &Kube, versions: [&'a str; 2]) -> Result<(&'a str, Standing)> {
    for version in versions {
        if let Some(pools) = list(api, &format!("/apis/{version}/machineconfigpools"), false, Some).await? {
            let read = |it| Pool::read(it).map_err(|cause| anyhow!("cannot read pool {}: {cause}", name_of(it)));
            let pools = pools.iter().map(read).collect::<Result<_>>()?;
            return Ok((version, around(api, version, pools).await?));
        }
    }
    bail!("this cluster has no MachineConfigPools; `refit install` defines them")
}

async fn around(api: &Kube, version: &str, pools: Vec<Pool>) -> Result<Standing> {
    // Old rendered configs are never deleted.
    let is_target = |config: &Value| pools.iter().any(|pool| pool.target.as_deref() == Some(name_of(config)));
    let in_use = |config: Value| (!is_rendered(&config) || is_target(&config)).then_some(config);
    let Some(configs) = list(api, &format!("/apis/{version}/machineconfigs"), true, in_use).await? else {
        bail!("this cluster has pools but no MachineConfigs; `refit install` defines them")
    };
    let metadata = |node: Value| {
        let [name, labels, annotations] = ["name", "labels", "annotations"].map(|key| &node["metadata"][key]);
        Some(json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}}))
    };
    let nodes = list(api, "/api/v1/nodes", false, metadata).await?.unwrap_or_default();
    let configuration = api.get(CONFIGURATIONS, "cluster").await?.unwrap_or_default();
    let policy = DisruptionPolicy::read(&configuration["spec"]["nodeDisruptionPolicy"])
        .map_err(|cause| anyhow!("cannot read MachineConfiguration cluster: {cause}"))?;
    Ok(Standing { pools, configs, nodes, policy })
}

/// `None` if it is not served.
async fn list(
    api: &Kube,
    collection: &str,
    is_bulky: bool,
    keep: impl Fn(Value) -> Option<Value>,
) -> Result<Option<Vec<Value>>> {
    let (mut objects, mut is_whole) = (Vec::new(), true);
    let visit = |text: &str| match serde_json::from_str(text) {
        Ok(object) => objects.extend(keep(object)),
        Err(_) => is_whole = false,
    };
    let is_served = api.browse(Listing { collection, is_bulky, ..Listing::default() }, visit).await?;
    ensure!(is_whole, "an object in {collection} is nested too deeply to read; find it with kubectl, and mend it");
    Ok(is_served.then_some(objects))
}
