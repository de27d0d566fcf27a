//! `refit status`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use refit_dumps::Purpose;

use crate::{
    cli::{ClusterArgs, Output, StatusArgs},
    evidence,
    exit::Exit,
    live::Live,
    sight::Sight,
    view::{self, screen::Screen, status::State},
};

pub async fn run(args: &StatusArgs, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    ensure!(!args.watch || output != Some(Output::Html), "a file cannot be watched; `refit ui` serves a live page");
    let live = Live::connect(cluster, &args.reach).await?;
    let mut shown = None;
    loop {
        let sight = match (Sight::of_cluster(&live, live.cluster.observe_nodes()).await, &shown) {
            (Ok(sight), _) => Some(sight),
            // An upgrade takes the API away now and then.
            (Err(_), Some(_)) => None,
            (Err(error), None) => return Err(error),
        };
        if let Some(mut sight) = sight.filter(|sight| shown.as_ref() != Some(&sight.status)) {
            if shown.is_some() {
                view::between_results(output);
            }
            if output == Some(Output::Html) {
                sight.add_past(&live.cluster).await;
            }
            let exit = report(&sight, output)?;
            if !args.watch || !matches!(sight.status.state, State::Upgrading | State::Paused | State::ApiUnavailable) {
                return Ok(exit);
            }
            shown = Some(sight.status);
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

pub fn of_files(paths: &[PathBuf], output: Option<Output>) -> Result<Exit> {
    let (cluster, dossier) = evidence::cluster_from_files(paths, Purpose::Why)?;
    report(&Sight::of_dossier(cluster, &dossier), output)
}

fn report(sight: &Sight, output: Option<Output>) -> Result<Exit> {
    match output {
        Some(Output::Html) => Screen::of(sight).print(&sight.status)?,
        _ => view::result(output, &sight.status)?,
    }
    Ok(Exit::problem_if(sight.status.state == State::Halted))
}
