//! What the API alone shows of an upgrade's chances: all of `refit check`, and a part of `refit upgrade`'s checks.
//!
//! ```text
//! dossier ─► course (from where, to where) ─► outlook (with the drains' forecast) ─► rules ─► findings
//!        └─► coverage (which rules had what they need) ─────────────────────────────────────► unchecked
//! ```
//!
//! Rules that need hosts or etcd are in [`super::rules`], and read a snapshot.

mod assessment;
mod course;
mod coverage;
mod outlook;
mod plans;
mod report;
mod rules;
mod shared;
mod spares;
mod webhooks;

pub use assessment::{Assessment, DrainSummary, Verdict};
use course::Course;
pub use course::{CannotTell, Platform, running_kubernetes};
pub use coverage::{METRICS, Unchecked};
use outlook::Outlook;
use refit_model::{
    Version,
    dossier::Dossier,
    finding::{Family, Finding, Waiver},
    policy::Policy,
    version::VersionRequest,
};
pub use rules::RULES;
pub use shared::SHARED_RULES;

use super::report::Report;

/// Every one can be waived, since a forecast can be wrong.
pub struct Rule {
    pub name: &'static str,
    pub about: &'static str,
    pub family: Family,
    /// The platforms that it is for.
    on: &'static [Platform],
    /// The kinds without which it has not passed, whatever it reports.
    needs: &'static [&'static str],
    check: fn(&Outlook<'_>) -> Vec<Report>,
}

/// Without `to`, the target is the next minor.
pub fn assess(
    dossier: &Dossier,
    to: Option<&VersionRequest>,
    policy: &Policy,
    waivers: &[Waiver],
) -> Result<Assessment, CannotTell> {
    let course = Course::of(dossier, to)?;
    let (snapshot, layout) = spares::counted_in(dossier, &course, policy);
    let outlook = Outlook::new(dossier, &snapshot, &layout, course, policy, false);
    let mut findings = shared::findings(&outlook, waivers);
    findings.extend(own_findings(&outlook, waivers));
    findings.sort_by_key(|finding| finding.severity);
    Ok(Assessment::new(&outlook, findings))
}

/// For an upgrade that refit is about to begin. The [`SHARED_RULES`] are left to it, since it has asked each server.
pub fn foresee(
    dossier: &Dossier,
    target: &Version,
    policy: &Policy,
    waivers: &[Waiver],
) -> Result<Vec<Finding>, CannotTell> {
    let course = Course::of(dossier, Some(&VersionRequest::Exact(target.clone())))?;
    let (snapshot, layout) = spares::counted_in(dossier, &course, policy);
    Ok(own_findings(&Outlook::new(dossier, &snapshot, &layout, course, policy, true), waivers))
}

fn own_findings(outlook: &Outlook<'_>, waivers: &[Waiver]) -> Vec<Finding> {
    let of_rule = |rule: &'static Rule| {
        (rule.check)(outlook).into_iter().map(move |it| it.into_finding(rule.name, rule.family, true, waivers))
    };
    outlook.rules().flat_map(of_rule).collect()
}
