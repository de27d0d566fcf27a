//! `refit status`.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use refit_dumps::Purpose;
use refit_engine::{read_journals, world::ReadError};
use refit_model::{
    goal::ClusterVersion,
    ledger::{Lease, Ledger},
};

use crate::{
    cli::{ClusterArgs, Output, StatusArgs},
    evidence,
    exit::Exit,
    live::Live,
    version::Versions,
    view::{
        self,
        status::{State, Status},
    },
};

pub async fn run(args: &StatusArgs, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    let live = Live::connect(cluster, &args.reach).await?;
    let mut shown = None;
    loop {
        let status = match (read(&live).await, &shown) {
            (Ok(status), _) => Some(status),
            // An upgrade takes the API away now and then.
            (Err(_), Some(_)) => None,
            (Err(error), None) => return Err(error),
        };
        if let Some(status) = status.filter(|status| shown.as_ref() != Some(status)) {
            if shown.is_some() {
                view::between_results(output);
            }
            view::result(output, &status)?;
            if !args.watch || !matches!(status.state, State::Upgrading | State::Paused | State::ApiUnavailable) {
                return Ok(Exit::problem_if(status.state == State::Halted));
            }
            shown = Some(status);
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

pub fn of_files(paths: &[PathBuf], output: Option<Output>) -> Result<Exit> {
    let (cluster, dossier) = evidence::cluster_from_files(paths, Purpose::Why)?;
    let status = Status::from_dossier(cluster, &dossier);
    view::result(output, &status)?;
    Ok(Exit::problem_if(status.state == State::Halted))
}

async fn read(live: &Live) -> Result<Status> {
    let from_api = futures::try_join!(
        live.cluster.observe_nodes(),
        live.load::<ClusterVersion>(),
        live.load::<Ledger>(),
        live.load::<Lease>(),
        Versions::leading(&live.cluster)
    );
    let error = match from_api {
        Ok((nodes, version, ledger, lease, leading)) => {
            let status =
                Status::from_cluster(live.cluster.identity(), &nodes, version, ledger, lease, Timestamp::now());
            return Ok(leading.iter().fold(status, |status, (_, version)| status.with_release(version)));
        }
        Err(error @ ReadError::Unavailable(_)) => error,
        Err(error) => return Err(error.into()),
    };
    let Some(record) = live.recall().await?.filter(|record| !record.completed) else { return Err(error.into()) };
    let journals = read_journals(&*live.ssh, record.hosts.keys()).await;
    Ok(Status::from_hosts(&record, journals, error.to_string()))
}
