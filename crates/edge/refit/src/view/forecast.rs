//! What a dry run has seen, beside its outcome.

use refit_model::text::{counted, some_of};
use serde::Serialize;

use super::page::{Page, Render};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// As they are through.
    order: Vec<Turn>,
    evictions: usize,
    workloads_at_risk: Vec<String>,
}

#[derive(Serialize)]
struct Turn {
    node: String,
    rollout: String,
}

impl Forecast {
    pub fn of(seen: &refit_sim::Forecast) -> Self {
        Self {
            order: seen.order.iter().cloned().map(|(node, rollout)| Turn { node, rollout }).collect(),
            evictions: seen.evictions,
            workloads_at_risk: seen.at_risk.iter().map(ToString::to_string).collect(),
        }
    }
}

impl Render for Forecast {
    fn render(&self, page: &mut Page) {
        page.line(format!(
            "It takes {} and {}.",
            counted(self.order.len(), "step"),
            counted(self.evictions, "eviction")
        ));
        if !self.workloads_at_risk.is_empty() {
            page.line(format!("With no pod available for a time: {}.", some_of(&self.workloads_at_risk)));
        }
    }
}
