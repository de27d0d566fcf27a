//! Reads pools and configs, and stores what they render to.

use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use refit_cluster::{Group, define};
use refit_engine::world::{Cluster, Refusal, Write};
use refit_machine::PREFIX;
use refit_model::{Snapshot, json::name_of, ledger::Ledger};
use refit_pool::Board;
use serde_json::{Value, json};

use crate::operator::Operator;

pub struct Reading {
    pub board: Board,
    /// The names of all MachineConfigs.
    stored: Vec<String>,
}

pub fn definitions(group: Group) -> Result<Vec<Value>> {
    refit_machine::DEFINITIONS.iter().map(|text| define(text, group.machines()).map_err(anyhow::Error::msg)).collect()
}

/// `None` unless both kinds are defined.
pub async fn read(operator: &Operator<'_>, snapshot: &Snapshot, ledger: &Ledger) -> Result<Option<Reading>> {
    let (cluster, group) = (&operator.live.cluster, operator.group.get());
    let (of_pools, of_configs) = (group.pools(), group.machine_configs());
    let listed = futures::try_join!(cluster.list(&of_pools, None), cluster.list(&of_configs, None));
    // Afterwards: a definition that is being deleted takes its objects along, which is no wish to undo them on the hosts.
    for plural in ["machineconfigpools", "machineconfigs"] {
        if !cluster.is_defined(&format!("{plural}.{}", group.machines())).await? {
            return Ok(None);
        }
    }
    let (pools, configs) = listed?;
    let settings = cluster.get("/apis/operator.openshift.io/v1/machineconfigurations", "cluster").await?;
    let in_use = operator.pools.board.borrow().clone().unwrap_or_default().in_use(snapshot, ledger);
    let board = Board::new(pools, &configs, &settings.unwrap_or_default()["spec"]["nodeDisruptionPolicy"], in_use);
    let stored = configs.iter().filter_map(|config| Some(config["metadata"]["name"].as_str()?.to_owned())).collect();
    Ok(Some(Reading { board, stored }))
}

/// Gives the other loops a new board, once the cluster has all that it names.
pub async fn refresh(operator: &Operator<'_>) -> Result<()> {
    let (live, group) = (operator.live, operator.group.get());
    let (snapshot, ledger) = (live.cluster.observe(&[]).await?, live.load::<Ledger>().await?.unwrap_or_default());
    let Some(mut reading) = read(operator, &snapshot, &ledger).await? else {
        operator.pools.board.take();
        return Ok(());
    };
    // The watch rings for what is made here.
    if create_built_in(operator, &reading).await? {
        return Ok(());
    }
    let version = operator.versions().read().await?.unwrap_or_default();
    let annotations = json!({
        format!("{PREFIX}generated-by-controller-version"): format!("refit-{}", env!("CARGO_PKG_VERSION")),
        format!("{PREFIX}release-image-version"): version.status.history.head().map_or("", |it| &it.version),
    });
    for pool in Vec::from_iter(reading.board.entries.keys().cloned()) {
        let Some((entry, fresh)) = reading.board.entries.get(&pool).zip(reading.board.fresh(&pool)) else { continue };
        if !reading.stored.contains(&fresh.name) {
            match live.cluster.create(&group.machine_configs(), &entry.stored_form(fresh, annotations.clone())).await {
                Write::Done(()) | Write::Refused(Refusal::Conflict) => {}
                Write::Refused(Refusal::Denied(reason)) => {
                    reading.board.refuse(&pool, reason);
                    continue;
                }
                Write::Refused(Refusal::NotNow(reason)) | Write::Unknown(reason) => bail!(reason),
            }
        }
        let configuration = entry.configuration(fresh);
        if entry.object["spec"]["configuration"] != configuration {
            let patch = json!({"spec": {"configuration": configuration}});
            live.cluster.merge(&group.pools(), &pool, &patch).await.done().map_err(|error| anyhow!(error))?;
        }
    }
    operator.pools.board.replace(Some(Rc::new(reading.board)));
    operator.bell.notify_one();
    Ok(())
}

/// Returns whether any was missing. The configs come first, since a pool without one is degraded.
async fn create_built_in(operator: &Operator<'_>, Reading { board, stored }: &Reading) -> Result<bool> {
    let (group, mut has_created) = (operator.group.get(), false);
    let mut objects = refit_machine::built_in(&format!("{}/v1", group.machines()));
    objects.sort_by_key(|object| object["kind"] != "MachineConfig");
    for object in objects {
        let name = name_of(&object).to_owned();
        let (collection, exists) = match object["kind"] == "MachineConfig" {
            true => (group.machine_configs(), stored.contains(&name)),
            false => (group.pools(), board.entries.contains_key(&name)),
        };
        if !exists {
            operator.live.cluster.create(&collection, &object).await.done().map_err(|error| anyhow!(error))?;
            has_created = true;
        }
    }
    Ok(has_created)
}
