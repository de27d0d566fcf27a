//! What applying MachineConfigs would do to each pool.

mod item;

use item::ItemDiff;
use refit_machine::{Preview, Transition};
use refit_model::{
    Format,
    text::{counted, printable, some_of},
};
use serde::Serialize;

use super::page::{BAD, CAUTION, GOOD, Page, Render, STRONG};

#[derive(Serialize)]
pub struct Previewed {
    format: Format<1>,
    cluster: String,
    pools: Vec<PoolView>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct PoolView {
    name: String,
    paused: bool,
    nodes: Vec<String>,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Refused {
        error: String,
    },
    Renders {
        /// Not on OKD, which names it in its own way.
        rendered: Option<String>,
        disruption: String,
        reboots: bool,
        drains: bool,
        refreshes: Vec<String>,
        changes: Vec<ItemDiff>,
    },
}

impl Previewed {
    pub fn new(cluster: &str, previews: &[Preview], is_okd: bool, mut warnings: Vec<String>) -> Self {
        warnings.extend(previews.iter().flat_map(caveats));
        if is_okd && previews.iter().any(|preview| preview.outcome.is_err()) {
            warnings.push("these are refit's rules, and OKD accepts some of what they refuse".to_owned());
        }
        let pool = |preview: &Preview| PoolView {
            name: preview.pool.name.clone(),
            paused: preview.pool.paused,
            nodes: preview.nodes.iter().map(ToString::to_string).collect(),
            outcome: match &preview.outcome {
                Ok(transition) => Outcome::of(transition, is_okd),
                Err(cause) => Outcome::Refused { error: printable(cause).into() },
            },
        };
        Self {
            format: Format,
            cluster: printable(cluster).into(),
            pools: previews.iter().map(pool).collect(),
            warnings: warnings.iter().map(|warning| printable(warning).into()).collect(),
        }
    }
}

impl Outcome {
    fn of(Transition { from, to, change, okd_changes, .. }: &Transition, is_okd: bool) -> Self {
        let items = change.items.iter().map(|item| ItemDiff::new(item, from.as_ref(), to));
        Self::Renders {
            rendered: (!is_okd).then(|| to.name.clone()),
            disruption: change.to_string(),
            reboots: change.reboots,
            drains: change.drains,
            refreshes: change.refreshes.iter().map(ToString::to_string).collect(),
            changes: items.chain(okd_changes.iter().map(ItemDiff::of_field)).collect(),
        }
    }
}

fn caveats(Preview { pool, behind, outcome, .. }: &Preview) -> Vec<String> {
    let Ok(transition) = outcome else { return Vec::new() };
    let mut caveats = Vec::new();
    if !behind.is_empty() {
        let (pool, nodes) = (&pool.name, some_of(behind));
        caveats.push(format!("pool {pool} has yet to bring {nodes} to its present config, which may disrupt more"));
    }
    let left_out: Vec<_> = transition.left_out.iter().map(|it| format!("{} of {}", it.field, it.config)).collect();
    if !left_out.is_empty() {
        caveats.push(format!("in pool {}, refit does not compare {}", pool.name, some_of(&left_out)));
    }
    caveats
}

impl Render for Previewed {
    fn render(&self, page: &mut Page) {
        page.field("Cluster", &self.cluster);
        for pool in &self.pools {
            pool.render(page.end());
        }
        if !self.warnings.is_empty() {
            page.end();
        }
        for warning in &self.warnings {
            page.styled(CAUTION, "warning:").line(format!(" {warning}"));
        }
    }
}

impl Render for PoolView {
    fn render(&self, page: &mut Page) {
        page.field("Pool", format!("{}{}", self.name, if self.paused { ", which is paused" } else { "" }));
        match self.nodes.len() {
            0 => page.field("Nodes", "none"),
            count => page.field("Nodes", format!("{}: {}", counted(count, "node"), some_of(&self.nodes))),
        };
        page.styled(STRONG, format!("{:<10}", "Effect"));
        match &self.outcome {
            Outcome::Refused { error } => {
                page.styled(BAD, "it would not render, and the nodes would stay as they are").end();
                page.field("Cause", error);
            }
            Outcome::Renders { changes, .. } if changes.is_empty() => {
                page.styled(GOOD, "nothing changes").end();
            }
            Outcome::Renders { disruption, drains, changes, .. } => {
                page.styled(if *drains { CAUTION } else { GOOD }, disruption).end();
                changes.iter().for_each(|change| change.render(page.end()));
            }
        }
    }
}
