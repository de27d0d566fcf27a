//! `--gate-query`: PromQL that must find nothing before each node starts.

use std::{rc::Rc, time::Duration};

use anyhow::{Context, Result};
use futures::{FutureExt, future::join_all};
use refit_engine::Sentinel;
use refit_fetch::{Prometheus, Sample};
use refit_model::text::{printable, some_of};
use tokio::time::timeout;

use crate::cli::PolicyArgs;

/// The nodes in progress wait meanwhile.
const DEADLINE: Duration = Duration::from_secs(5);
const MAX_QUOTED_CHARS: usize = 300;

pub fn sentinel(args: &PolicyArgs) -> Result<Option<Sentinel>> {
    let queries = args.watch.gate_query.clone();
    let Some(prometheus) = prometheus(args)?.filter(|_| !queries.is_empty()) else { return Ok(None) };
    let shared = Rc::new((prometheus, queries));
    Ok(Some(Box::new(move || {
        let shared = shared.clone();
        async move { join_all(shared.1.iter().map(|query| ask(&shared.0, query))).await.into_iter().collect() }
            .boxed_local()
    })))
}

pub fn prometheus(args: &PolicyArgs) -> Result<Option<Prometheus>> {
    let client = |url: &String| Prometheus::new(url, args.watch.prometheus_token.clone());
    args.watch.prometheus.as_ref().map(client).transpose().context("--prometheus")
}

/// No answer is no proof. Values are left out, since each new one would be a write to the ledger.
async fn ask(prometheus: &Prometheus, query: &str) -> Result<(), String> {
    let name = |Sample { labels, .. }: &Sample| format!("{labels:?}");
    let obstacle = match timeout(DEADLINE, prometheus.query(query)).await {
        Ok(Ok(samples)) if samples.is_empty() => return Ok(()),
        Ok(Ok(samples)) => format!("it finds {}", some_of(&Vec::from_iter(samples.iter().map(name)))),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("Prometheus has not answered within {} s", DEADLINE.as_secs()),
    };
    Err(format!("the gate `{query}` is closed: {:.MAX_QUOTED_CHARS$}", printable(&obstacle)))
}
