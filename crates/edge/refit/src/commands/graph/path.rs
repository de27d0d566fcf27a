//! `refit graph path`

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use refit_graph::{DEFAULT_ARCHITECTURE, Graph};

use super::files;
use crate::{
    cli::{GraphPathArgs, Output},
    exit::Exit,
    view::{self, graph::Route},
};

pub async fn run(args: &GraphPathArgs, output: Option<Output>) -> Result<Exit> {
    let graph = if args.graph.contains("://") { ask(args).await? } else { read(args)? };
    let GraphPathArgs { from, to, .. } = args;
    let route = match (graph.find(from), graph.find(to)) {
        (Some(start), Some(end)) => match graph.way(start, end) {
            Some(way) => Route::along(way),
            None => Route::none(format!("No updates lead from {from} to {to}, with or without risks.")),
        },
        _ if graph.nodes().is_empty() => Route::none("The graph is empty; check --channel and --arch.".to_owned()),
        (start, _) => {
            let absent = if start.is_none() { from } else { to };
            Route::none(format!("{absent} is not in the graph; give a channel that has both versions."))
        }
    };
    view::result(output, &route)?;
    Ok(Exit::problem_if(!route.is_open()))
}

async fn ask(args: &GraphPathArgs) -> Result<Graph> {
    let given = [("arch", &args.arch), ("channel", &args.channel)];
    let parameters: Vec<_> = given.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?))).collect();
    refit_fetch::updates::graph(&args.graph, &parameters).await.map_err(|failure| {
        let advice = match (failure.reason, &args.channel) {
            ("ResponseFailed", None) => "; check the URL, and give --channel",
            ("ResponseFailed", Some(_)) => "; check the URL, which as a rule ends in /graph",
            _ => "",
        };
        anyhow!("cannot get the graph: {}{advice}", failure.cause())
    })
}

fn read(args: &GraphPathArgs) -> Result<Graph> {
    let parse = || Graph::parse(&files::text(Path::new(&args.graph), Graph::MAX_BYTES)?).map_err(anyhow::Error::msg);
    // What was meant as a URL may have a login.
    let shown = args.graph.rsplit_once('@').map_or(args.graph.clone(), |(_, rest)| format!("…@{rest}"));
    let graph = parse().with_context(|| format!("cannot read {shown}"))?;
    Ok(graph.narrowed(args.channel.as_deref(), args.arch.as_deref().unwrap_or(DEFAULT_ARCHITECTURE)))
}
