//! `refit etcd`.

mod defrag;
pub mod releases;
mod upgrade;

use std::path::Path;

use anyhow::Result;
use refit_distro::Datastore;
use refit_engine::world::Store;
use refit_model::{backup::Backup, text::chain};
use refit_store::{Backups, Identities, Location, Opened, StoreError};

use super::{Call, restore};
use crate::{
    cli::{EtcdCommand, Output},
    exit::Exit,
    places,
    signals::Signals,
    site::{Site, Survey},
    view::{
        self,
        etcd::{Members, Saved},
    },
};

pub async fn run(command: &EtcdCommand, call: Call<'_>, signals: &mut Signals) -> Result<Exit> {
    let (connect, output) = (|reach| Site::connect(call.cluster, reach), call.output);
    let exit = match command {
        EtcdCommand::Status(reach) => signals.unless_caught(status(&connect(reach).await?, output)).await,
        EtcdCommand::Backup(reach) => signals.unless_caught(backup(&connect(reach).await?, output)).await,
        EtcdCommand::Verify { path, identities } => {
            signals.unless_caught(verify(path, identities.read()?, output)).await
        }
        EtcdCommand::Restore(args) => Ok(restore::run(&connect(&args.reach).await?, args, output, signals).await),
        EtcdCommand::Defrag(args) => Ok(defrag::run(&connect(&args.reach).await?, args, output, signals).await),
        EtcdCommand::Upgrade(args) => Ok(upgrade::run(&Site::of_etcd(&args.reach)?, args, output, signals).await),
    };
    exit.unwrap_or_else(Ok)
}

async fn status(site: &Site, output: Option<Output>) -> Result<Exit> {
    let members = Members::of(&site.survey().await?.require_etcd()?);
    view::result(output, &members)?;
    Ok(Exit::problem_if(!members.healthy))
}

async fn backup(site: &Site, output: Option<Output>) -> Result<Exit> {
    let (survey, store) = (site.survey().await?, site.store());
    if survey.datastore() == Datastore::External {
        view::warning("the cluster is kept in an external database, and this backs up only the servers' files");
    }
    for (host, error) in survey.snapshot.hosts.iter().filter_map(|(host, facts)| Some((host, facts.as_ref().err()?))) {
        view::warning(&format!("the backup will lack the files of {host}: {error}"));
    }
    let backup = match take_backup(site, &survey, store, "manual").await {
        Ok(backup) => backup,
        Err(error) => return Ok(view::problem(&format!("no backup was taken: {error}"))),
    };
    if let Err(error) = store.prune().await {
        view::warning(&format!("old backups were not pruned: {error}"));
    }
    view::result(output, &Saved::new(store.path_of(&backup.name), backup))?;
    Ok(Exit::Fine)
}

pub async fn take_backup(site: &Site, survey: &Survey, store: &Backups, label: &str) -> Result<Backup, String> {
    let (info, stream, files) = site.begin_backup(survey, label).await?;
    store.keep(info, stream, files).await
}

async fn verify(path: &Path, identities: Identities, output: Option<Output>) -> Result<Exit> {
    match open_backup(Location::parse(path)?, identities).await? {
        Ok(opened) => view::result(output, &opened.verified).map(|()| Exit::Fine),
        Err(error) if error.is_damage() => Ok(view::problem(&chain(&error))),
        Err(error) => Err(error.into()),
    }
}

pub async fn open_backup(place: Location, identities: Identities) -> Result<Result<Opened, StoreError>> {
    let state = places::state()?;
    Ok(tokio::task::spawn_blocking(move || refit_store::open(&place, &identities, &state)).await?)
}
