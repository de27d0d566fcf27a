//! Posts JSON to a URL whose path may be its secret.

use std::time::Duration;

use serde_json::Value;

use crate::{address::Address, http::Http};

/// For all attempts together. An upgrade waits for it.
const DEADLINE: Duration = Duration::from_secs(15);

pub struct Webhook {
    address: Address,
    http: Http,
}

impl Webhook {
    pub fn new(url: &str) -> Result<Self, String> {
        let address = Address::parse(url).map_err(|cause| format!("{cause}; give an http or https URL"))?;
        let http = Http::new(&address).map_err(|_| "check this machine's CA certificates".to_owned())?;
        Ok(Self { address, http })
    }

    /// An error names the server alone.
    pub async fn post(&self, body: &Value) -> Result<(), String> {
        let late = |_| format!("no answer came within {} s", DEADLINE.as_secs());
        let posted = tokio::time::timeout(DEADLINE, self.http.post_json(&self.address, body)).await.map_err(late);
        posted.flatten().map_err(|cause| format!("{}: {cause}", self.address.0.origin().ascii_serialization()))
    }
}
