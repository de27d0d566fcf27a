//! How the pools stand together: for a release that waits for them, and for the ClusterOperator.

use jiff::Timestamp;
use refit_release::{Awaited, Conditions};
use serde_json::{Value, json};

use crate::{Entry, Scene, marks::DEGRADED};

/// The ClusterOperator's name.
pub const OPERATOR: &str = "machine-config";

impl Scene<'_> {
    /// The pools that have not brought their nodes to their target. A paused one counts only if it is required.
    pub fn awaited(&self) -> Vec<Awaited> {
        let crews = self.crews();
        let of_entry = |entry: &Entry| {
            let awaited = |message| Awaited::apart(&format!("pool {}", entry.name()), "UpdatingPool", message);
            if let Some(fault) = &entry.fault {
                return Some(awaited(format!("pool {} cannot be rendered: {fault}", entry.name())).failing_if(true));
            }
            let crew = crews.iter().find(|crew| crew.pool.name == entry.name())?;
            if self.due(crew).is_empty() && crew.members().all(|node| self.bound_for(node).is_none()) {
                return None;
            }
            let fault = crew.members().map(|node| (node, self.marks(crew, node))).find(|(_, it)| it.state == DEGRADED);
            match fault {
                _ if crew.pool.paused => {
                    entry.is_required().then(|| awaited(format!("pool {} is paused", entry.name())).failing_if(true))
                }
                Some((node, marks)) => Some(awaited(format!("{}: {}", node.name, marks.reason)).failing_if(true)),
                None => Some(awaited(self.wait_of(crew).unwrap_or_default())),
            }
        };
        self.board.entries.values().filter_map(of_entry).collect()
    }
}

/// It reports `version` once the required pools are updated, and none is degraded.
pub fn operator_status(old: &Value, pools: &[(&Entry, Value)], version: &str, now: Timestamp) -> Value {
    let read = |status: &Value| serde_json::from_value::<Conditions>(status["conditions"].clone()).unwrap_or_default();
    let said = |(entry, status): &(&Entry, Value), name: &str| {
        read(status).that_is(name, true).map(|it| format!("pool {}: {}", entry.name(), it.message))
    };
    let degraded = pools.iter().find_map(|pool| said(pool, "Degraded"));
    let updating = pools.iter().filter(|(entry, _)| entry.is_required()).find_map(|pool| said(pool, "Updating"));
    let is_through = degraded.is_none() && updating.is_none() || old["versions"].is_null();

    let mut conditions = read(old);
    let mut set = |name, holds, reason: &str, message: &Option<String>| {
        let reason = if message.is_some() { reason } else { "AsExpected" };
        conditions.set(name, Some(holds), reason, message.as_deref().unwrap_or_default(), now)
    };
    set("Available", true, "", &None);
    set("Progressing", updating.is_some(), "PoolUpdating", &updating);
    set("Degraded", degraded.is_some(), "DegradedPool", &degraded);
    set("Upgradeable", degraded.is_none(), "DegradedPool", &degraded);
    let versions = if is_through { json!([{"name": "operator", "version": version}]) } else { old["versions"].clone() };
    json!({"conditions": conditions, "versions": versions})
}
