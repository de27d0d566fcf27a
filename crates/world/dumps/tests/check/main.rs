//! From objects to an assessment. Each rule is shown its fault, and the near miss that must not alarm.
#![allow(clippy::unwrap_used)]

mod cluster;
mod coverage;
mod drains;
mod large_lists;
mod nodes;
mod okd;
mod plans;
mod real_data;
mod removals;
mod spares;
mod webhooks;

use refit_diagnose::api::Assessment;
use refit_model::finding::Finding;

const NOTHING: [&str; 0] = [];

/// Every finding, as `blocker budget-never-allows`.
fn grades(assessment: &Assessment) -> Vec<String> {
    assessment.findings.iter().map(|it| format!("{:?} {}", it.severity, it.rule).to_lowercase()).collect()
}

/// The one finding, which must have that grade.
#[track_caller]
fn only(assessment: Assessment, grade: &str) -> Finding {
    assert_eq!(grades(&assessment), [grade], "{:#?}", assessment.findings);
    assessment.findings.into_iter().next().unwrap()
}

#[track_caller]
fn assert_quiet(assessment: Assessment) {
    assert_eq!(grades(&assessment), NOTHING, "{:#?}", assessment.findings);
}

#[track_caller]
fn assert_says(finding: &Finding, words: &str) {
    assert!(finding.summary.contains(words), "{}", finding.summary);
}

fn commands(finding: &Finding) -> Vec<&str> {
    finding.remedies.iter().filter_map(|remedy| remedy.command.as_deref()).collect()
}
