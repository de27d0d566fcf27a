//! The ledger, as JSON in a ConfigMap.

use k8s_openapi::api::core::v1::ConfigMap;
use refit_engine::world::{ReadError, Refusal, Stored, Versioned, Write};
use refit_model::{ledger::Ledger, node::Revision};
use serde_json::json;

use super::{CONFIG_MAPS, put, saved, versioned};
use crate::Kube;

const NAME: &str = "refit-ledger";
const KEY: &str = "ledger.json";
const SUBJECT: &str = "ConfigMap kube-system/refit-ledger";

impl Stored<Ledger> for Kube {
    async fn load(&self) -> Result<Option<Versioned<Ledger>>, ReadError> {
        let doing = format!("reading {SUBJECT}");
        let found = self.api.get::<ConfigMap>(CONFIG_MAPS, NAME).await.map_err(|failure| failure.of_read(&doing))?;
        let Some(found) = found else { return Ok(None) };
        let text = found.data.and_then(|mut data| data.remove(KEY)).unwrap_or_default();
        let ledger = serde_json::from_str(&text).map_err(|error| {
            ReadError::Refused(format!(
                "{doing}: its {KEY} cannot be understood: {error}; if a newer refit wrote it, use that one"
            ))
        })?;
        Ok(Some(versioned(ledger, found.metadata.resource_version)))
    }

    async fn save(&self, ledger: &Ledger, expected: Option<&Revision>) -> Write<Revision> {
        let text = match serde_json::to_string(ledger) {
            Ok(text) => text,
            Err(error) => return Write::Refused(Refusal::Denied(format!("saving {SUBJECT}: {error}"))),
        };
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {KEY: text}});
        saved(put(&self.api, CONFIG_MAPS, NAME, object, expected).await, SUBJECT)
    }
}
