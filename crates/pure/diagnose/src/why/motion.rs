//! Whether an upgrade is under way.

use std::collections::BTreeSet;

use refit_model::{
    dossier::{Dossier, Object, ObjectId, Pod},
    version::VersionRequest,
};

use super::{links::is_upgrade_job, wordings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
    /// One was asked for, and has not ended.
    Moving,
    Still,
    Unknown,
}

pub(super) fn motion(dossier: &Dossier) -> Motion {
    let version = dossier.find(&ObjectId::cluster_version());
    let nodes = || dossier.all("Node");
    let distinct = |kind, path| {
        dossier.all(kind).map(|it| it.at(path).text()).filter(|it| !it.is_empty()).collect::<BTreeSet<_>>().len()
    };
    let operator_versions: BTreeSet<_> = dossier.all("ClusterOperator").filter_map(operator_version).collect();
    let by_nodes = distinct("Node", "status.nodeInfo.kubeletVersion") > 1
        || nodes().any(|node| node.at("spec.unschedulable").is_true());
    let is_moving = version.is_some_and(is_updating)
        || dossier.all("MachineConfigPool").any(|pool| pool.holds("Updating") || pool.holds("Degraded"))
        || nodes().any(|node| node.machine_config_fault().is_some())
        || dossier.all("Plan").any(is_applying)
        || dossier.all("Pod").any(|pod| is_upgrade_job(&pod.id) && !matches!(Pod(pod).phase(), "Succeeded" | "Unknown"))
        || version.is_none() && operator_versions.len() > 1
        // OpenShift says by itself when it is at work.
        || by_nodes && (version.is_none() || dossier.own_status().is_some());

    let shows_state = version.is_some_and(|it| it.at("status").exists())
        || nodes().any(|node| node.condition("Ready").is_some())
        || ["ClusterOperator", "MachineConfigPool", "Plan"]
            .iter()
            .any(|kind| dossier.all(kind).any(|it| it.at("status").exists()));
    match last_milestone(dossier) {
        _ if is_moving => Motion::Moving,
        Some(reading) if !reading.success && version.is_none() => Motion::Moving,
        Some(_) => Motion::Still,
        None if shows_state => Motion::Still,
        None => Motion::Unknown,
    }
}

fn last_milestone(dossier: &Dossier) -> Option<wordings::Reading> {
    let chosen = dossier.logs.iter().filter(|log| dossier.source(log.source).chosen && log.related);
    let readings = chosen.flat_map(|log| &log.excerpts).map(|excerpt| wordings::read(&excerpt.text));
    readings.rev().find(|reading| reading.progress || reading.success)
}

/// Whether an update is young enough for the benefit of the doubt. Workers go on after the version has finished.
pub(super) fn is_in_good_time(dossier: &Dossier) -> bool {
    let Some(progressing) = dossier.find(&ObjectId::cluster_version()).and_then(|it| it.condition("Progressing"))
    else {
        return false;
    };
    let is_at_work = progressing.holds() || dossier.all("MachineConfigPool").any(|pool| pool.holds("Updating"));
    is_at_work && dossier.age_of(progressing.since()).is_some_and(|age| age.as_hours() < 2)
}

/// Then the errors in its logs are those of an upgrade's restarts.
pub(super) fn has_just_ended(dossier: &Dossier) -> bool {
    let progressing = dossier.find(&ObjectId::cluster_version()).and_then(|version| version.condition("Progressing"));
    progressing.and_then(|it| dossier.age_of(it.since())).is_some_and(|age| !age.is_zero() && age.as_hours() < 24)
        || last_milestone(dossier).is_some_and(|reading| reading.success)
        || dossier.all("Plan").any(|plan| has_reached_every_node(dossier, plan))
}

pub(super) fn has_reached_every_node(dossier: &Dossier, plan: &Object) -> bool {
    let target = plan.at("status.latestVersion").or(plan.at("spec.version")).text().replace('+', "-");
    let mut versions = dossier.all("Node").map(|node| node.at("status.nodeInfo.kubeletVersion").text()).peekable();
    versions.peek().is_some() && versions.all(|version| version.replace('+', "-") == target)
}

/// Also where the update was asked for and has not been accepted.
pub(super) fn is_updating(version: &Object) -> bool {
    let last = version.at("status.history").items().first();
    let is_unfinished =
        last.is_some_and(|it| it.get("state").text() == "Partial" && !it.get("completionTime").exists());
    version.holds("Progressing") || is_unfinished || is_requested(version)
}

pub(super) fn is_requested(version: &Object) -> bool {
    let differs = |key| {
        let (asked, accepted) = (version.at("spec.desiredUpdate").get(key), version.at("status.desired").get(key));
        let covers = asked.text().parse::<VersionRequest>().ok().zip(accepted.text().parse().ok());
        (!asked.text().is_empty() && (accepted.exists() || !version.at("status").exists())).then(|| {
            asked.text() != accepted.text() && !covers.is_some_and(|(asked, accepted)| asked.admits(&accepted))
        })
    };
    differs("version").or_else(|| differs("image")).unwrap_or(false)
        // Older releases have no condition of their own for a refusal.
        || version.condition("Progressing").is_some_and(|it| it.message().text().contains("may not be safe to apply"))
        || version.condition("ReleaseAccepted").is_some_and(|accepted| accepted.is_bad())
}

pub(super) fn is_applying(plan: &Object) -> bool {
    !plan.at("status.applying").items().is_empty() || plan.condition("Complete").is_some_and(|it| !it.holds())
}

fn operator_version(operator: &Object) -> Option<&str> {
    let own = operator.at("status.versions").items().iter().find(|it| it.get("name").text() == "operator")?;
    Some(own.get("version").text())
}
