//! The answer to `pause`, `resume`, `retry`, `skip` and `abort`.

use refit_model::{Format, control::Intervention, ledger::Ledger, text::some_of};
use serde::Serialize;

use super::page::{GOOD, Page, Render};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    format: Format<1>,
    recorded: &'static str,
    node: Option<String>,
    /// The engine that will act on it.
    holder: Option<String>,
    in_progress: Vec<String>,
    /// The hosts that were told directly, since the API was down.
    held_on: Vec<String>,
    /// The control-plane hosts whose hold was lifted, with no upgrade under way.
    released: Vec<String>,
    #[serde(skip)]
    has_lifted: bool,
}

impl Receipt {
    pub fn new(wish: &Intervention, ledger: &Ledger, holder: Option<String>) -> Self {
        let (recorded, node) = match wish {
            Intervention::Pause => ("pause", None),
            Intervention::Resume => ("resume", None),
            Intervention::Retry(node) => ("retry", node.clone()),
            Intervention::Skip(node) => ("skip", Some(node.clone())),
            Intervention::Abort => ("abort", None),
        };
        Self {
            format: Format,
            recorded,
            node,
            holder,
            in_progress: ledger.slots.keys().cloned().collect(),
            held_on: Vec::new(),
            released: Vec::new(),
            has_lifted: false,
        }
    }

    pub fn of_lifted_hold(released: Vec<String>) -> Self {
        Self { released, has_lifted: true, ..Self::new(&Intervention::Resume, &Ledger::default(), None) }
    }

    pub fn of_hold(held_on: Vec<String>) -> Self {
        Self { held_on, ..Self::new(&Intervention::Pause, &Ledger::default(), None) }
    }
}

impl Render for Receipt {
    fn render(&self, page: &mut Page) {
        let node = self.node.as_ref().map(|node| format!(" {node}")).unwrap_or_default();
        page.styled(GOOD, "Recorded:").line(format!(" {}{node}.", self.recorded));
        if !self.in_progress.is_empty() {
            page.line(format!("In progress: {}. A step that has begun runs to its end.", some_of(&self.in_progress)));
        }
        match &self.holder {
            Some(holder) => page.line(format!("{holder} is running the upgrade; `refit status --watch` follows it.")),
            None if self.has_lifted => page.line("The hold is lifted. No upgrade is under way, and one may start again."),
            None if !self.held_on.is_empty() => {
                page.line(format!("The API is down, so the pause is held on {}, until `refit resume`.", some_of(&self.held_on)))
            }
            None => page.line("Nothing is running the upgrade. Go on with `refit resume` where it was started, or with `refit upgrade` anywhere."),
        };
    }
}
