//! How a restore, a rollback or work on etcd ended.

use refit_model::{Format, backup::ClusterIdentity};
use serde::Serialize;

use super::page::{BAD, CAUTION, GOOD, Page, Render};
use crate::{cli::Output, exit::Exit};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<P> {
    format: Format<1>,
    pub cluster: ClusterIdentity,
    #[serde(flatten)]
    pub outcome: Ending,
    /// Whether anything may have been changed, by this run or by one that it continues.
    pub has_begun: bool,
    pub plan: Option<P>,
    /// What a person should know afterwards.
    pub notes: Vec<String>,
    #[serde(skip)]
    output: Option<Output>,
}

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Ending {
    NothingToDo {
        reason: String,
    },
    Refused {
        reason: String,
    },
    /// A dry run.
    Planned,
    Declined,
    Completed {
        summary: String,
    },
    Stopped {
        reason: String,
    },
    Interrupted,
}

impl<P: Render> Report<P> {
    pub fn new(cluster: ClusterIdentity, output: Option<Output>) -> Self {
        Self {
            format: Format,
            cluster,
            outcome: Ending::Interrupted,
            has_begun: false,
            plan: None,
            notes: Vec::new(),
            output,
        }
    }

    pub fn show(&mut self, plan: P) {
        super::preamble(self.output, &self.cluster);
        super::preamble(self.output, self.plan.insert(plan));
    }
}

impl Ending {
    pub fn exit(&self) -> Exit {
        Exit::problem_if(!matches!(self, Self::NothingToDo { .. } | Self::Planned | Self::Completed { .. }))
    }
}

impl Render for ClusterIdentity {
    fn render(&self, page: &mut Page) {
        page.field(
            "Cluster",
            if self.is_bare_etcd() { self.name.clone() } else { format!("{} at {}", self.name, self.server) },
        );
    }
}

impl<P> Render for Report<P> {
    fn render(&self, page: &mut Page) {
        let state = if self.has_begun { "Run the same command to continue." } else { "Nothing was changed." };
        match &self.outcome {
            Ending::NothingToDo { reason } => page.line(format!("There is nothing to do: {reason}.")),
            Ending::Refused { reason } => page.styled(BAD, "Refused:").line(format!(" {reason}")).line(state),
            Ending::Planned => page.styled(GOOD, "Dry run.").line(" Nothing was changed."),
            Ending::Declined => page.line(state),
            Ending::Completed { summary } => page.styled(GOOD, summary).end(),
            Ending::Stopped { reason } => page.styled(BAD, "Stopped:").line(format!(" {reason}")).line(state),
            Ending::Interrupted => page.styled(CAUTION, "Interrupted.").line(format!(" {state}")),
        };
        for note in &self.notes {
            page.line(note);
        }
    }
}
