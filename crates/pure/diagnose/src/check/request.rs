//! What stands against asking a cluster for a release, where its own operator does the update.

use refit_model::finding::{Family, Finding, Waiver};
use refit_release::Status;

use super::report::{Report, cluster};

/// Every one can be waived.
pub struct Rule {
    pub name: &'static str,
    pub about: &'static str,
    pub family: Family,
    check: fn(&Status, &str) -> Option<Report>,
}

pub const RULES: [Rule; 2] = [
    Rule {
        name: "update-not-recommended",
        about: "The update graph knows a risk of this update that applies to the cluster, or that could not be evaluated.",
        family: Family::UpdateGraph,
        check: |status, target| {
            let (reason, message) = status.warning_against(target)?;
            let report = Report::blocker(cluster(), format!("the update to {target} is not recommended: {reason}"));
            Some(report.evidence(cluster().to_string(), message).remedy("choose a recommended update"))
        },
    },
    Rule {
        name: "update-under-way",
        about: "Another update has not ended. A new target cuts it short, which is right only if that target mends it.",
        family: Family::UpgradeGate,
        check: |status, _| {
            let progress = status.conditions.that_is("Progressing", true)?;
            let report = Report::blocker(cluster(), format!("the update to {} is under way", status.desired.version));
            Some(
                report
                    .evidence(cluster().to_string(), &progress.message)
                    .command("see what it waits for", ["refit", "why"]),
            )
        },
    },
];

pub fn judge(status: &Status, target: &str, waivers: &[Waiver]) -> Vec<Finding> {
    let finding = |rule: &Rule| Some((rule.check)(status, target)?.into_finding(rule.name, rule.family, true, waivers));
    RULES.iter().filter_map(finding).collect()
}
