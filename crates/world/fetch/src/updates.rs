//! The client of a graph server: which updates there are, and which of their risks apply to this cluster.

use std::{collections::BTreeMap, time::Duration};

use refit_graph::{Failure, Graph, Offer, Successors, parse_version};
use reqwest::StatusCode;

use crate::{
    Prometheus, PrometheusError, Sample,
    address::Address,
    document::{Document, Request},
    http::Http,
};

const GRAPH_DEADLINE: Duration = Duration::from_secs(60);
/// The graph server writes the queries, so it must not be able to keep Prometheus busy. They run one at a time.
const MAX_QUERIES: usize = 100;
const QUERIES_DEADLINE: Duration = Duration::from_secs(60);

pub struct Question<'a> {
    /// The URL of the graph. Its own parameters are kept.
    pub upstream: &'a str,
    pub channel: &'a str,
    pub architecture: &'a str,
    /// A UUID.
    pub cluster_id: &'a str,
    /// The one that the cluster runs.
    pub version: &'a str,
}

/// Ends within two minutes. A risk that cannot be evaluated is no failure: its update is just not recommended.
pub async fn retrieve(question: &Question<'_>, prometheus: Option<&Prometheus>) -> Result<Offer, Failure> {
    let Question { upstream, channel, architecture, cluster_id, version } = *question;
    require(!channel.is_empty(), "NoChannel", "The update channel has not been configured.")?;
    require(is_uuid(cluster_id), "InvalidID", "The cluster's ID is not a UUID.")?;
    require(!architecture.is_empty(), "NoArchitecture", "The cluster's architecture is not known.")?;
    require(!version.is_empty(), "NoCurrentVersion", "The cluster's current version is not known.")?;
    let version = parse_version(version).map_err(|cause| Failure {
        reason: "InvalidCurrentVersion",
        message: format!("The cluster's current version cannot be looked up: {cause}."),
    })?;

    let parameters =
        [("arch", architecture), ("channel", channel), ("id", cluster_id), ("version", &version.to_string())];
    let successors = Successors::of(&graph(upstream, &parameters).await?, &version, channel)?;
    let Some(prometheus) = prometheus else {
        return Ok(successors.offer(|_| Err("there is no Prometheus to ask; give --prometheus URL".to_owned())));
    };
    let (answers, of_the_rest) = evaluate(&successors.queries(), prometheus).await;
    Ok(successors.offer(|query| answers.get(query).cloned().unwrap_or_else(|| Err(of_the_rest.clone()))))
}

/// The graph at `upstream`. `parameters` take the place of its own that have their names.
pub async fn graph(upstream: &str, parameters: &[(&str, &str)]) -> Result<Graph, Failure> {
    let mut address = Address::parse(upstream).map_err(|cause| Failure {
        reason: "InvalidURI",
        message: format!("The graph's address must be an http or https URL, and {cause}."),
    })?;
    let own = address.0.query_pairs().into_owned().filter(|(own, _)| parameters.iter().all(|(name, _)| name != own));
    let own: Vec<_> = own.collect();
    address.0.query_pairs_mut().clear().extend_pairs(own).extend_pairs(parameters);

    let http = Http::new(&address).map_err(Failure::remote_failed)?;
    let request =
        Request { address: &address, bearer_token: None, max_bytes: Graph::MAX_BYTES, deadline: GRAPH_DEADLINE };
    match request.json(&http).await.map_err(Failure::remote_failed)? {
        Document { status: StatusCode::OK, text } => text
            .and_then(|json| Graph::parse(&json))
            .map_err(|cause| Failure::response_invalid(format!("reading from {address}: {cause}"))),
        Document { status, .. } => Err(Failure::response_failed(status)),
    }
}

/// Whether each query matches, and why the rest, if any, were not asked.
async fn evaluate<'a>(
    queries: &[&'a str],
    prometheus: &Prometheus,
) -> (BTreeMap<&'a str, Result<bool, String>>, String) {
    let mut answers = BTreeMap::new();
    let in_turn = async {
        for &query in queries.iter().take(MAX_QUERIES) {
            let samples = match prometheus.query(query).await {
                Err(error @ PrometheusError::Unavailable(_)) => return error.to_string(),
                other => other.map_err(|error| error.to_string()),
            };
            answers.insert(query, samples.and_then(|samples| matches(&samples)));
        }
        format!("the risks have more than {MAX_QUERIES} queries")
    };
    let of_the_rest = tokio::time::timeout(QUERIES_DEADLINE, in_turn).await;
    (answers, of_the_rest.unwrap_or_else(|_| format!("the queries took more than {} s", QUERIES_DEADLINE.as_secs())))
}

fn matches(samples: &[Sample]) -> Result<bool, String> {
    match samples {
        [Sample { value: 1.0, .. }] => Ok(true),
        [Sample { value: 0.0, .. }] => Ok(false),
        [Sample { value, .. }] => Err(format!("the query gives {value}, and must give 0 or 1")),
        _ => Err(format!("the query gives {} samples, and must give one", samples.len())),
    }
}

fn require(holds: bool, reason: &'static str, message: &str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure { reason, message: message.to_owned() }) }
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}
