//! `refit graph serve`

use std::sync::mpsc;

use anyhow::{Context, Result, anyhow, bail};
use refit_graph::{Catalog, Mistake, Severity};
use refit_model::text::{chain, counted};
use refit_web::graph::Reloader;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    task::spawn_blocking,
};

use super::files;
use crate::{cli::GraphServeArgs, exit::Exit, view};

const MISTAKES_LOGGED: usize = 10;

/// Ends well at SIGINT and SIGTERM. Unlike other commands, it takes SIGHUP as an order to reload.
pub async fn run(args: GraphServeArgs) -> Result<Exit> {
    let catch = |kind| signal(kind).context("cannot catch signals");
    let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    let hangups = catch(SignalKind::hangup())?;
    tokio::select! {
        failure = serve(args, hangups) => failure,
        _ = interrupt.recv() => Ok(Exit::Fine),
        _ = terminate.recv() => Ok(Exit::Fine),
    }
}

async fn serve(args: GraphServeArgs, mut hangups: Signal) -> Result<Exit> {
    let (address, data, releases) = (args.listen, args.data.clone(), args.releases.clone());
    let stamp = move || files::stamp(&data, &releases);
    let load = move || load(&args).map_err(|error| chain(error.as_ref()));
    let reloader = spawn_blocking(|| Reloader::start(stamp, load)).await?.map_err(anyhow::Error::msg)?;

    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}; give --listen"))?;
    view::note(&format!("listening on {}", listener.local_addr()?));

    // One order that waits stands for any number.
    let (order, orders) = mpsc::sync_channel(1);
    let pass_on_hangups = async {
        while hangups.recv().await.is_some() {
            let _ = order.try_send(());
        }
    };
    let server = refit_web::graph::serve(listener, reloader.site());
    tokio::select! {
        never = server => match never {},
        // To go on would be to serve a graph that no block can reach.
        _ = spawn_blocking(move || reloader.watch(&orders, report)) => bail!("reloading has stopped; start refit again"),
        () = pass_on_hangups => bail!("signals no longer arrive; start refit again"),
    }
}

fn load(args: &GraphServeArgs) -> Result<Catalog> {
    let (data, releases) = (files::data(&args.data)?, files::releases(&args.releases, &args.repository)?);
    let catalog = Catalog::build(&releases, &data).map_err(|fatal| anyhow!("{}", listed(&fatal)))?;

    let mut errors = refit_graph::lint(&data, Some(&releases));
    errors.retain(|mistake| mistake.severity == Severity::Error);
    if !errors.is_empty() {
        view::warning(&listed(&errors));
    }
    let (versions, channels) =
        (counted(catalog.version_count(), "version"), counted(catalog.channel_count(), "channel"));
    view::event(&format!("read {versions} and {channels}"));
    Ok(catalog)
}

fn listed(mistakes: &[Mistake]) -> String {
    let title = format!("the graph has {}; `refit graph lint` says more", counted(mistakes.len(), "mistake"));
    mistakes.iter().take(MISTAKES_LOGGED).fold(title, |text, mistake| format!("{text}\n{mistake}"))
}

fn report(outcome: Result<(), String>) {
    match outcome {
        Ok(()) => view::event("reloaded"),
        Err(cause) => view::error(&format!("keeping the last good graph: {cause}")),
    }
}
