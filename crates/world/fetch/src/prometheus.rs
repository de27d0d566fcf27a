//! Instant queries to Prometheus, or to anything with its HTTP API.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::Value;
use tokio::{fs::File, io::AsyncReadExt};

use crate::{
    address::Address,
    document::{Document, Request},
    http::Http,
};

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 4 << 20;
const MAX_TOKEN_BYTES: u64 = 64 << 10;

pub struct Prometheus {
    root: Address,
    token_file: Option<PathBuf>,
    http: Http,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PrometheusError {
    /// Any other query would fare the same.
    #[error("cannot ask Prometheus: {0}")]
    Unavailable(String),
    #[error("the query failed: {0}")]
    Query(String),
}

impl Prometheus {
    /// `url` is what comes before `/api/v1`. The token is read for each query, since a service account's is rotated.
    pub fn new(url: &str, token_file: Option<PathBuf>) -> Result<Self, PrometheusError> {
        let root = Address::parse(url)
            .map_err(|cause| PrometheusError::Unavailable(format!("{cause}; give an http or https URL")))?;
        let http = Http::new(&root).map_err(|error| PrometheusError::Unavailable(error.to_string()))?;
        Ok(Self { root, token_file, http })
    }

    /// The samples of an instant vector, now. Any other type of result is an error.
    pub async fn query(&self, promql: &str) -> Result<Vec<Sample>, PrometheusError> {
        let Document { status, text } = self.ask(promql).await.map_err(PrometheusError::Unavailable)?;
        let answer: Value = serde_json::from_str(&text.map_err(PrometheusError::Query)?).unwrap_or_default();
        match (answer["status"].as_str(), answer["error"].as_str()) {
            (Some("success"), _) if status.is_success() => samples(&answer["data"]).map_err(PrometheusError::Query),
            (Some("error"), Some(cause)) => Err(PrometheusError::Query(cause.to_owned())),
            _ => Err(PrometheusError::Unavailable(format!(
                "{} answers {status}, with no result; check the URL and the token",
                self.root
            ))),
        }
    }

    async fn ask(&self, promql: &str) -> Result<Document, String> {
        let mut address = self.root.join(["api", "v1", "query"]);
        address.0.query_pairs_mut().append_pair("query", promql);
        let token = match &self.token_file {
            Some(path) => Some(read_token(path).await?),
            None => None,
        };
        let request = Request {
            address: &address,
            bearer_token: token.as_deref(),
            max_bytes: MAX_ANSWER_BYTES,
            deadline: DEADLINE,
        };
        request.json(&self.http).await
    }
}

impl fmt::Debug for Prometheus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Prometheus").field(&self.root).finish()
    }
}

async fn read_token(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = async { File::open(path).await?.take(MAX_TOKEN_BYTES).read_to_end(&mut bytes).await };
    read.await.map_err(|error| format!("cannot read the file of --prometheus-token: {error}"))?;
    let token = refit_model::text::decode(&bytes).trim().to_owned();
    if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
        return Err("the file of --prometheus-token should hold a bearer token, and nothing else".to_owned());
    }
    Ok(token)
}

fn samples(data: &Value) -> Result<Vec<Sample>, String> {
    let kind = data["resultType"].as_str().unwrap_or("blank");
    let Some(vector) = data["result"].as_array().filter(|_| kind == "vector") else {
        return Err(format!("its result is a {kind}, and not an instant vector"));
    };
    let sample = |item: &Value| {
        let value = item["value"][1].as_str()?.parse().ok()?;
        Some(Sample { labels: serde_json::from_value(item["metric"].clone()).ok()?, value })
    };
    vector.iter().map(sample).collect::<Option<_>>().ok_or_else(|| "a sample of its result is no number".to_owned())
}
