//! What a MachineConfigPool asks for.

use refit_model::{
    labels::{Labels, Selector},
    policy::Unavailable,
};
use serde_json::Value;

use crate::{
    DisruptionPolicy,
    field::Field,
    is_rendered,
    selector::{self, labels_of},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub paused: bool,
    pub max_unavailable: Unavailable,
    pub repairs_drift: bool,
    /// The rendered config that its nodes are to have.
    pub target: Option<String>,
    /// Its own alone.
    pub policy: DisruptionPolicy,
    config_selector: Option<Selector>,
    node_selector: Option<Selector>,
}

impl Pool {
    /// The error names the field, and not the pool.
    pub fn read(object: &Value) -> Result<Self, String> {
        let (metadata, spec) = (Field::new("metadata", &object["metadata"]), Field::new("spec", &object["spec"]));
        let own = spec.get("refit");
        own.only(&["drift", "nodeDisruptionPolicy"])?;
        Ok(Self {
            name: metadata.get("name").required_text()?.to_owned(),
            uid: metadata.get("uid").text()?.unwrap_or_default().to_owned(),
            generation: metadata.value["generation"].as_i64().unwrap_or_default(),
            paused: spec.get("paused").switch()?.unwrap_or_default(),
            max_unavailable: max_unavailable(&spec.get("maxUnavailable"))?,
            repairs_drift: repairs_drift(&own.get("drift"))?,
            target: spec.get("configuration").get("name").filled_text()?.map(str::to_owned),
            policy: DisruptionPolicy::of(&own.get("nodeDisruptionPolicy"))?,
            config_selector: selector::read(&spec.get("machineConfigSelector"))?,
            node_selector: selector::read(&spec.get("nodeSelector"))?,
        })
    }

    pub fn selects_config(&self, config: &Value) -> bool {
        !is_rendered(config) && self.config_selector.as_ref().is_some_and(|it| it.matches(&labels_of(config)))
    }

    /// The node may belong to another pool all the same: see [`crate::pool_of`].
    pub fn selects_node(&self, labels: &Labels) -> bool {
        self.node_selector.as_ref().is_some_and(|it| it.matches(labels))
    }
}

fn max_unavailable(field: &Field) -> Result<Unavailable, String> {
    let text = field.value.as_str().map_or_else(|| field.value.to_string(), str::to_owned);
    if field.value.is_null() || matches!(&*text, "0" | "0%") {
        return Ok(Unavailable::Count(1));
    }
    text.parse().map_err(|_| field.fault("is not valid; give a number of nodes, or a percentage up to 100%"))
}

fn repairs_drift(field: &Field) -> Result<bool, String> {
    match field.filled_text()? {
        None | Some("Report") => Ok(false),
        Some("Repair") => Ok(true),
        Some(_) => Err(field.fault("is not known; give Report or Repair")),
    }
}
