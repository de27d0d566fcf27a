//! The Plans of system-upgrade-controller, and the nodes that each selects.

use refit_model::{
    dossier::{Fidelity, Object, selector},
    finding::Severity,
    node::HOSTNAME_LABEL,
    placement::Machine,
};

use super::{Outlook, Platform, Report};

/// Where a dump without Plans is worth a mention.
pub(super) const PLATFORMS: &[Platform] = &[Platform::K3s, Platform::Rke2];

pub(super) fn plans<'a>(outlook: &Outlook<'a>) -> impl Iterator<Item = &'a Object> + use<'a> {
    outlook.all("Plan").filter(|plan| plan.fidelity == Fidelity::Whole && plan.at("spec.upgrade").exists())
}

/// `None` if the nodes' labels were not seen.
pub(super) fn selected<'a>(outlook: &Outlook<'a>, plan: &Object) -> Option<Vec<&'a Machine>> {
    let (machines, wanted) = (&outlook.layout.machines, selector(plan.at("spec.nodeSelector")));
    let opt_out = format!("plan.upgrade.cattle.io/{}", plan.id.name);
    let is_selected = |machine: &&Machine| {
        wanted.as_ref().is_some_and(|it| it.matches(&machine.labels))
            && machine.labels.get(&opt_out) != Some("disabled")
    };
    let are_labelled = !machines.is_empty() && machines.iter().all(|it| it.labels.get(HOSTNAME_LABEL).is_some());
    are_labelled.then(|| machines.iter().filter(is_selected).collect())
}

/// The name of the Plan that its prepare step waits for.
pub(super) fn awaited(plan: &Object) -> Option<&str> {
    let [verb, other] = plan.at("spec.prepare.args").items() else { return None };
    (verb.text() == "prepare").then(|| other.text())
}

/// It stops an upgrade by Plans, and no upgrade by refit.
pub(super) fn fault(outlook: &Outlook<'_>, plan: &Object, what: &str) -> Report {
    let severity = if outlook.is_refits { Severity::Note } else { Severity::Blocker };
    Report::graded(severity, plan.id.clone(), format!("Plan {} {what}", plan.id.path()))
}
