//! What the page shows, in `refit ui` and with `-o html`. `crates/edge/web/page/view.d.ts` is the other side.

mod overview;
mod tile;

use anyhow::Result;
use jiff::Timestamp;
pub use overview::Overview;
use refit_model::{backup::ClusterIdentity, dossier::Dossier, text::printable};
use serde::Serialize;
use serde_json::Value;

use super::{Page, Render};
use crate::{evidence, sight::Sight};

#[derive(Default, Serialize)]
pub struct Screen {
    pub cluster: String,
    /// Of a saved page.
    pub taken: Option<Timestamp>,
    /// Why the rest is out of date.
    pub trouble: Option<String>,
    pub overview: Option<Overview>,
    /// As those commands print them with `-o json`.
    pub check: Value,
    pub why: Value,
    pub actions: &'static [&'static str],
    pub target: String,
    /// The newest first.
    pub runs: Vec<Run>,
}

/// A command that the console has started.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: u64,
    pub action: &'static str,
    pub title: String,
    /// `None` while it runs.
    pub code: Option<i32>,
    pub log: String,
    /// Of a plan that has passed, and has not been started.
    pub starts_to: Option<String>,
    /// The releases on its way.
    #[serde(skip)]
    pub through: Vec<String>,
}

impl Screen {
    pub fn of(sight: &Sight) -> Self {
        Self { cluster: sight.status.cluster.name.clone(), overview: Some(Overview::of(sight)), ..Self::default() }
    }

    /// A paste may show no cluster at all.
    pub fn of_dossier(cluster: ClusterIdentity, dossier: &Dossier) -> Self {
        match evidence::shows_a_cluster(dossier) {
            true => Self::of(&Sight::of_dossier(cluster, dossier)),
            false => Self { cluster: cluster.name, ..Self::default() },
        }
    }

    pub fn json(&self) -> Result<String> {
        let mut view = serde_json::to_value(self)?;
        reveal_controls(&mut view);
        Ok(view.to_string())
    }

    /// As one file. A reader that runs no scripts sees what a terminal would show of `result`.
    pub fn print(self, result: &impl Render) -> Result<()> {
        let text = anstream::adapter::strip_str(&Page::of(result)).to_string();
        let view = Self { taken: Some(Timestamp::now()), ..self }.json()?;
        super::write(std::io::stdout(), &refit_web::console::document(&view, &text));
        Ok(())
    }
}

/// What is copied from the page may be pasted into a terminal, and must be what it looks like.
fn reveal_controls(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(reveal_controls),
        Value::Object(fields) => fields.values_mut().for_each(reveal_controls),
        _ => {}
    }
}
