//! The result of a check.

use refit_drain::forecast::Sequel;
use refit_model::{
    Version,
    finding::{Finding, Severity},
    version::VersionRequest,
};
use serde::Serialize;

use super::{Outlook, Platform, Unchecked, coverage, shared};
use crate::{check::rehearsal::Outcome, text::shell::quote};

#[derive(Clone, Debug, Serialize)]
pub struct Assessment {
    pub distribution: Platform,
    pub version: Version,
    /// As it was asked for.
    pub target: String,
    /// The gravest come first.
    pub findings: Vec<Finding>,
    pub drains: Vec<DrainSummary>,
    /// The rules that had all they need, and found nothing.
    pub passed: Vec<&'static str>,
    pub unchecked: Vec<Unchecked>,
    #[serde(skip)]
    pub request: VersionRequest,
    /// The target's, or where only a minor was asked for its first patch that is an upgrade.
    #[serde(skip)]
    pub kubernetes: Version,
    #[serde(skip)]
    lacks_essentials: bool,
}

/// The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Blocked,
    Unknown,
    AtRisk,
    Ready,
}

/// Counts of pods.
#[derive(Clone, Debug, Serialize)]
pub struct DrainSummary {
    pub node: String,
    pub evicted: usize,
    /// Of those, how many would have no place until the node is back.
    pub stranded: usize,
    /// They would never leave.
    pub held: usize,
}

impl Assessment {
    pub(super) fn new(outlook: &Outlook<'_>, findings: Vec<Finding>) -> Self {
        let (course, unchecked) = (&outlook.course, coverage::gaps(outlook));
        let rules = shared::rules_on(course.platform).iter().copied().chain(outlook.rules().map(|rule| rule.name));
        let has_passed = |rule: &&str| {
            findings.iter().all(|finding| finding.rule != *rule)
                && unchecked.iter().all(|gap| !gap.rules.contains(rule))
        };
        let drains = outlook.drains.iter().map(|drain| DrainSummary {
            node: drain.node.to_owned(),
            evicted: drain.evictions.len(),
            stranded: drain.evictions.iter().filter(|it| matches!(it.sequel, Sequel::Stranded(_))).count(),
            held: drain.held.len() + drain.held_in_turn.len(),
        });
        Self {
            distribution: course.platform,
            version: course.from.clone(),
            target: course.request.to_string(),
            request: course.request.clone(),
            kubernetes: course.target.clone(),
            passed: rules.filter(has_passed).collect(),
            drains: drains.collect(),
            lacks_essentials: coverage::lacks_essentials(outlook.dossier),
            findings,
            unchecked,
        }
    }

    /// Where both have judged by the same rule, the rehearsal has seen more.
    pub fn add(&mut self, rehearsal: Outcome) {
        let judged: Vec<_> = rehearsal.findings.iter().map(|it| it.rule).chain(rehearsal.passed.clone()).collect();
        self.findings.retain(|finding| !judged.contains(&finding.rule));
        self.findings.extend(rehearsal.findings);
        self.findings.sort_by_key(|finding| finding.severity);
        self.passed.retain(|rule| !judged.contains(rule));
        self.passed.extend(rehearsal.passed);
        self.unchecked.retain(|gap| gap.remedy != coverage::REHEARSE);
        self.unchecked.extend(rehearsal.unchecked);
    }

    pub fn verdict(&self) -> Verdict {
        match self.findings.iter().filter(|finding| !finding.waived).map(|finding| finding.severity).min() {
            Some(Severity::Blocker) => Verdict::Blocked,
            _ if self.lacks_essentials => Verdict::Unknown,
            Some(Severity::Warning) => Verdict::AtRisk,
            Some(Severity::Note) | None => Verdict::Ready,
        }
    }

    /// Adds an option such as `--context=NAME` to every command, so that none is pasted into another cluster.
    pub fn aim_commands_with(&mut self, option: &str) {
        let remedies = self.findings.iter_mut().flat_map(|finding| &mut finding.remedies);
        let commands = remedies.flat_map(|remedy| [&mut remedy.command, &mut remedy.undo]);
        // The others run on a host.
        let reach_the_api = |command: &String| ["kubectl ", "oc ", "refit "].iter().any(|it| command.starts_with(it));
        for command in commands.filter(|command| command.as_ref().is_some_and(reach_the_api)) {
            *command = command.take().and_then(|command| Some(format!("{command} {}", quote(option)?)));
        }
    }
}
