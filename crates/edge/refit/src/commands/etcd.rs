//! `refit etcd status`, `backup` and `verify`.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail};
use refit_distro::{Distribution, kubeadm::Kubeadm};
use refit_engine::{
    Observer, take_backup,
    world::{ReadError, Store},
};
use refit_model::{
    Snapshot,
    node::{CONTROL_PLANE_LABEL, Node},
};
use refit_store::StoreError;

use crate::{
    cli::{ClusterArgs, EtcdCommand, Output},
    exit::Exit,
    live::Live,
    view::{
        self,
        etcd::{Members, Saved},
    },
};

pub async fn run(command: &EtcdCommand, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    match command {
        EtcdCommand::Status(reach) => status(&Live::connect(cluster, reach).await?, output).await,
        EtcdCommand::Backup(reach) => backup(&Live::connect(cluster, reach).await?, output).await,
        EtcdCommand::Verify { path } => verify(path, output).await,
    }
}

async fn status(live: &Live, output: Option<Output>) -> Result<Exit> {
    let (_, snapshot) = survey_control_plane(live).await?;
    let members = Members::of(&snapshot.etcd.unwrap_or_default());
    view::result(output, &members)?;
    Ok(Exit::problem_if(!members.healthy))
}

async fn backup(live: &Live, output: Option<Output>) -> Result<Exit> {
    let (distribution, snapshot) = survey_control_plane(live).await?;
    for (host, error) in snapshot.hosts.iter().filter_map(|(host, facts)| Some((host, facts.as_ref().err()?))) {
        view::warning(&format!("the backup will lack the files of {host}: {error}"));
    }
    let backup = match take_backup(&live.world(), distribution, &snapshot, "manual").await {
        Ok(backup) => backup,
        Err(error) => return Ok(view::problem(&format!("no backup was taken: {error}"))),
    };
    if let Err(error) = live.store.prune().await {
        view::warning(&format!("old backups were not pruned: {error}"));
    }
    view::result(output, &Saved::new(live.store.path_of(&backup.name), backup))?;
    Ok(Exit::Fine)
}

async fn verify(path: &Path, output: Option<Output>) -> Result<Exit> {
    std::fs::metadata(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    let path = path.to_owned();
    match tokio::task::spawn_blocking(move || refit_store::verify(&path)).await? {
        Ok(verified) => view::result(output, &verified).map(|()| Exit::Fine),
        Err(error @ (StoreError::Io { .. } | StoreError::NotABackup(_))) => Err(error.into()),
        Err(error) => Ok(view::problem(&refit_model::text::chain(&error))),
    }
}

/// etcd matters most when the API is down, so the hosts are then taken from the record or the inventory.
async fn survey_control_plane(live: &Live) -> Result<(&'static dyn Distribution, Snapshot)> {
    let (distribution, mut snapshot) = match live.cluster.observe_nodes().await {
        Ok(snapshot) => (refit_distro::detect(&snapshot)?, snapshot),
        Err(error @ ReadError::Unavailable(_)) => {
            let snapshot = control_plane_without_api(live).await?;
            if snapshot.nodes.is_empty() {
                bail!("{error}; to go on without it, give an --inventory with a group `etcd` or `kube_control_plane`");
            }
            view::warning(&error.to_string());
            (&Kubeadm as &dyn Distribution, snapshot)
        }
        Err(error) => return Err(error.into()),
    };
    snapshot.nodes.retain(|_, node| node.is_control_plane());
    Observer::new(distribution).complete(&live.world(), &mut snapshot).await;
    Ok((distribution, snapshot))
}

async fn control_plane_without_api(live: &Live) -> Result<Snapshot> {
    let hosts = live.known_control_plane().await?;
    let nodes = hosts.into_iter().map(|(name, addresses)| {
        let labels = [(CONTROL_PLANE_LABEL, "")].into_iter().collect();
        (name.clone(), Arc::new(Node { name, addresses, labels, ..Node::default() }))
    });
    Ok(Snapshot { nodes: nodes.collect(), ..Snapshot::default() })
}
