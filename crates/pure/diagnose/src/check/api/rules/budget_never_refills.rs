use refit_drain::forecast::{Drain, Hold, Sequel};
use refit_model::{dossier::Resident, finding::Family};

use crate::check::api::{
    Outlook, Platform, Report, Rule,
    outlook::grouped,
    report::{listed, pod_names},
};

pub(super) const RULE: Rule = Rule {
    name: "budget-never-refills",
    about: "A PodDisruptionBudget lets the first pods go and then waits for replacements that fit on no other node, \
        or that nothing makes. That may begin only once earlier drains have used the room up. It offers \
        `--surge` where a spare machine would take them.",
    family: Family::DrainBlocked,
    on: Platform::ALL,
    needs: &["Pod", "PodDisruptionBudget", "PersistentVolume"],
    check,
};

fn check(outlook: &Outlook<'_>) -> Vec<Report> {
    let mut reports = reports_of(outlook, |drain| &drain.held, "cannot drain");
    reports.extend(reports_of(
        outlook,
        |drain| &drain.held_in_turn,
        "would not drain once earlier drains have moved pods",
    ));
    reports
}

fn reports_of<'a>(
    outlook: &Outlook<'a>,
    held_in: for<'d> fn(&'d Drain<'a>) -> &'d [(&'a Resident, Hold<'a>)],
    effect: &str,
) -> Vec<Report> {
    let holds = outlook.drains.iter().flat_map(|drain| held_in(drain).iter().map(|held| (drain.node, held)));
    let spent = holds.filter_map(|(node, (pod, hold))| match hold {
        Hold::Spent { budget, by, sequel } => Some((*budget, (node, *pod, *by, sequel))),
        _ => None,
    });
    grouped(spent)
        .into_iter()
        .filter_map(|(name, holds)| {
            let (budget, (.., first, sequel)) = (outlook.budget(name)?, holds.first()?);
            let (nodes, pods): (Vec<_>, Vec<_>) = holds.iter().map(|(node, pod, ..)| (*node, *pod)).unzip();
            let (reason, remedy) = match sequel {
                Sequel::Stranded(misfit) => (misfit.to_string(), "make a place for it on another node"),
                _ => ("it has no controller".to_owned(), "put the pods under a controller"),
            };
            let (nodes, held, gone) = (listed(nodes), pod_names(&pods), &first.pod.name.name);
            let summary =
                format!("{nodes} {effect}: budget {name} would hold {held} until {gone} is replaced, and {reason}");
            let allowed = outlook.cite_field(&budget.doc, "status.disruptionsAllowed");
            let report = Report::blocker(budget.id.clone(), summary).citing(allowed).remedy(remedy);
            let report = match sequel {
                Sequel::Stranded(misfit) => report.offering_spares(outlook, first, misfit),
                _ => report,
            };
            Some(report.loosening(budget))
        })
        .collect()
}
