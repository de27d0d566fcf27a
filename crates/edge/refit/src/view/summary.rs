//! How `refit upgrade` ended, and what to do next.

use jiff::SignedDuration;
use refit_engine::Outcome;
use refit_model::{
    Format, Version,
    backup::ClusterIdentity,
    finding::Finding,
    ledger::{Failure, FailureKind, Phase},
    progress::NodeProgress,
    text::{counted, some_of},
};
use serde::Serialize;

use super::{
    forecast::Forecast,
    page::{BAD, CAUTION, GOOD, Page, Render},
    plan::Plan,
};
use crate::exit::Exit;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    format: Format<1>,
    pub cluster: ClusterIdentity,
    #[serde(flatten)]
    pub outcome: Ending,
    dry_run: bool,
    /// In a dry run, the simulator's.
    pub seconds: Option<i64>,
    pub forecast: Option<Forecast>,
    pub in_progress: Vec<NodeProgress>,
    pub skipped: Vec<String>,
    pub findings: Vec<Finding>,
    pub plan: Option<Plan>,
    /// What a cluster that updates itself is asked for. It has no plan.
    pub release: Option<Version>,
}

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Ending {
    NothingToDo {
        version: Version,
    },
    AnotherUnderWay {
        target: Version,
    },
    Blocked,
    Declined,
    Completed,
    Aborted,
    Halted {
        failures: Vec<Failure>,
    },
    Displaced,
    Stopped {
        reason: String,
    },
    Interrupted,
    /// These three are of a cluster that updates itself.
    Checked,
    Refused {
        reason: String,
    },
    Stuck {
        reason: String,
    },
}

impl Summary {
    pub fn new(cluster: ClusterIdentity, dry_run: bool) -> Self {
        let (outcome, in_progress, findings) = (Ending::Interrupted, Vec::new(), Vec::new());
        Self {
            format: Format,
            cluster,
            outcome,
            dry_run,
            seconds: None,
            forecast: None,
            in_progress,
            skipped: Vec::new(),
            findings,
            plan: None,
            release: None,
        }
    }
}

impl Ending {
    pub fn exit(&self) -> Exit {
        Exit::problem_if(!matches!(self, Self::NothingToDo { .. } | Self::Completed | Self::Checked))
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Completed => Self::Completed,
            Outcome::Halted(failures) => Self::Halted { failures },
            Outcome::Halfway => Self::Stopped { reason: "the workers are still to do".to_owned() },
            Outcome::Aborted => Self::Aborted,
            Outcome::Displaced => Self::Displaced,
            Outcome::Stopped(reason) => Self::Stopped { reason },
        }
    }
}

impl Render for Summary {
    fn render(&self, page: &mut Page) {
        let took = SignedDuration::from_secs(self.seconds.unwrap_or(0));
        let target = self.plan.as_ref().map(|plan| plan.to.to_string()).unwrap_or_default();
        self.forecast.iter().for_each(|forecast| forecast.render(page));
        match &self.outcome {
            Ending::NothingToDo { version } => {
                page.line(format!("The cluster is at {version}: there is nothing to do."))
            }
            Ending::AnotherUnderWay { target } => page.styled(BAD, "Blocked:").line(format!(
                " an upgrade to {target} is under way. Finish it with `refit resume`, or end it with `refit abort`."
            )),
            Ending::Blocked => {
                let blockers = counted(self.findings.iter().filter(|finding| finding.blocks()).count(), "blocker");
                page.styled(BAD, "Blocked:").line(format!(" {blockers}. Nothing was changed."))
            }
            Ending::Declined => page.line("Nothing was changed."),
            Ending::Completed if self.dry_run => page.styled(GOOD, "Dry run:").line(format!(
                " the simulated upgrade reached {target}, in {took:#} of simulated time. Nothing was changed."
            )),
            Ending::Completed if self.plan.is_none() => page.styled(GOOD, "Completed").line(format!(" in {took:#}.")),
            Ending::Completed => page.styled(GOOD, format!("Upgraded to {target}")).line(match &self.skipped[..] {
                [] => format!(" in {took:#}."),
                skipped => {
                    format!(" in {took:#}, but for {}, which a later `refit upgrade` takes up.", some_of(skipped))
                }
            }),
            Ending::Aborted => page.styled(CAUTION, "Aborted.").line(
                " No node is in progress, and those that were upgraded stay so; `refit rollback` takes them back.",
            ),
            Ending::Halted { failures } => {
                page.styled(
                    BAD,
                    if self.dry_run { "Dry run: the upgrade would halt." } else { "The upgrade has halted." },
                )
                .end();
                failures.iter().for_each(|failure| failure.render(page));
                page.line(if self.dry_run {
                    "Nothing was changed."
                } else {
                    "Mend the cause and run `refit retry`. Or leave a worker out with `refit skip NODE`, or `refit abort`."
                })
            }
            Ending::Displaced => {
                page.styled(CAUTION, "Another refit has taken over.").line(" Follow it with `refit status --watch`.")
            }
            Ending::Checked => page.styled(GOOD, "Dry run:").line(" nothing blocks the update. Nothing was changed."),
            Ending::Refused { reason } => page.styled(BAD, "Refused by the cluster:").line(format!(" {reason}")).line(
                "It begins by itself once that is mended. To withdraw the request, remove the ClusterVersion's spec.desiredUpdate.",
            ),
            Ending::Stuck { reason } => page
                .styled(BAD, "Stuck:")
                .line(format!(" {reason}"))
                .line("The cluster keeps trying. `refit why` says more, and the same command follows it again."),
            Ending::Stopped { reason } => self.how_to_continue(page.styled(BAD, "Stopped:").line(format!(" {reason}"))),
            Ending::Interrupted => self.how_to_continue(page.styled(CAUTION, "Interrupted.").end()),
        };
    }
}

impl Summary {
    fn how_to_continue<'p>(&self, page: &'p mut Page) -> &'p mut Page {
        if self.dry_run {
            return page.line("Nothing was changed.");
        }
        for NodeProgress { node, phase, .. } in &self.in_progress {
            match phase {
                Phase::Applying => page.line(format!("  {node} finishes its step by itself.")),
                phase => {
                    page.line(format!("  {node} was {phase}, and a cordon on it stays until the upgrade goes on."))
                }
            };
        }
        page.line("Run the same command to continue.")
    }
}

impl Render for Failure {
    fn render(&self, page: &mut Page) {
        let aftermath = match self.kind {
            FailureKind::Staging | FailureKind::Backup | FailureKind::CannotStart => "No node was changed by this.",
            FailureKind::AfterHook => "The node is back in service. Another try runs the hook again.",
            FailureKind::BeforeHook | FailureKind::WouldNotDrain => "The node is back in service, at its old version.",
            FailureKind::Reverted => "The node has undone its step, and runs its old version.",
            FailureKind::Stalled => {
                "The step is past its point of no return, or could not be undone. Another try goes on from where it stands; `refit rollback` is the way back."
            }
            FailureKind::OutcomeUnknown => "The step may still end by itself. The node is left as it is.",
            FailureKind::Unproven => "The step is applied. The node is left as it is, with its cordon.",
            FailureKind::WorkloadsUnavailable => "The node is back in service.",
            FailureKind::SparesLeft => "To keep them instead, remove the annotation refit.dev/surge from their set.",
            FailureKind::JobFailed => "The node goes back in service once it is well.",
            FailureKind::StillCordoned => "The node is still cordoned.",
        };
        page.line(format!("  {self}")).line(format!("    {aftermath}"));
    }
}
