//! Whether the cluster may go from its release to another.

use semver::Version;

use crate::{Objection, Status};

/// The risks that the history records, or why the target is refused. Nothing stands against a cluster's first release.
pub fn judge(
    status: &Status,
    target: &str,
    upgradeable: Option<&Objection>,
    force: bool,
) -> Result<Vec<String>, String> {
    let current = status.accepted().and_then(|it| Version::parse(&it.version).ok());
    let Some((from, to)) = current.zip(Version::parse(target).ok()) else { return Ok(Vec::new()) };
    let is_new_minor = (to.major, to.minor) > (from.major, from.minor);
    let blockers = [
        ("ClusterVersionRollback", rollback(status, &from, &to)),
        ("ClusterVersionGiantHop", giant_hop(&from, &to)),
        ("ClusterVersionUpgradeable", upgradeable.filter(|_| is_new_minor).cloned()),
    ];
    let worded = |(name, objection): (&str, Option<Objection>)| {
        let Objection(reason, message) = objection?;
        Some(Objection(reason.clone(), format!("Precondition {name:?} failed because of {reason:?}: {message}")))
    };
    let blockers = Objection::of_all(
        blockers.into_iter().filter_map(worded).collect(),
        ("", "Multiple precondition checks failed:"),
    );
    let forced = match blockers {
        Some(Objection(_, text)) if !force => return Err(text),
        blockers => blockers.map(|it| format!("Forced through blocking failures: {}", it.1)),
    };
    let warnings = [
        ("ClusterVersionUpgradeable", mid_minor(status, &from)),
        ("ClusterVersionRecommendedUpdate", not_recommended(status, target)),
    ];
    Ok(forced.into_iter().chain(warnings.into_iter().filter_map(worded).map(|it| it.1)).collect())
}

fn rollback(status: &Status, from: &Version, to: &Version) -> Option<Objection> {
    let releases = status.history.0.iter().filter(|it| !it.image.is_empty());
    let previous = releases.map(|it| &it.version).find(|version| **version != from.to_string());
    let is_one_step_back = previous == Some(&to.to_string()) && (to.major, to.minor) == (from.major, from.minor);
    (to.cmp_precedence(from).is_lt() && !is_one_step_back).then(|| {
        let message =
            format!("{to} is less than the current target {from}, and is not the release before it within its minor");
        Objection::new("LowDesiredVersion", message)
    })
}

/// A major is entered at its first minor.
fn giant_hop(from: &Version, to: &Version) -> Option<Objection> {
    let (reason, next) = match to.major.checked_sub(from.major)? {
        0 if to.minor > from.minor.saturating_add(1) => ("MultipleMinorVersionsUpdate", (from.major, from.minor + 1)),
        0 => return None,
        1 if to.minor == 0 => return None,
        _ => ("MajorVersionUpdate", (from.major + 1, 0)),
    };
    Some(Objection::new(reason, format!("{to} is too far from {from}; go to {}.{} first", next.0, next.1)))
}

fn mid_minor(status: &Status, from: &Version) -> Option<Objection> {
    let reached = status.history.last_completed().filter(|it| !it.image.is_empty())?;
    Version::parse(&reached.version).ok().filter(|it| (it.major, it.minor) < (from.major, from.minor)).map(|reached| {
        Objection::new(
            "MinorVersionClusterUpdateInProgress",
            format!("the update from {reached} to {from} has not ended"),
        )
    })
}

fn not_recommended(status: &Status, target: &str) -> Option<Objection> {
    let from = &status.desired.version;
    match (status.warning_against(target), status.conditions.that_is("RetrievedUpdates", false)) {
        (Some((reason, message)), _) => {
            Some(Objection::new(reason, format!("Update from {from} to {target} is not recommended: {message}")))
        }
        _ if status.available_updates.iter().any(|it| it.version == target) => None,
        (None, Some(failure)) => Some(Objection::new(&failure.reason, failure.message.clone())),
        (None, None) => {
            Some(Objection::new("UnknownUpdate", format!("the update from {from} to {target} is not on offer")))
        }
    }
}
