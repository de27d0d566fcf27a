use refit_model::{
    dossier::Object,
    finding::Family,
    node::mirrors_a_condition,
    placement::{Reach, Taint, Toleration},
};

use crate::check::api::{
    Outlook, Report, Rule,
    plans::{PLATFORMS, fault, plans, selected},
    report::listed,
};

pub(super) const RULE: Rule = Rule {
    name: "plan-job-unschedulable",
    about: "A Plan's Job is bound to its node, so it waits for ever if it does not tolerate that node's taints.",
    family: Family::PlanMisconfigured,
    on: PLATFORMS,
    needs: &["Plan"],
    check,
};

fn check(outlook: &Outlook<'_>) -> Vec<Report> {
    let report = |plan: &Object| {
        let reach = Reach { tolerations: Toleration::all_in(plan.at("spec.tolerations")), ..Reach::default() };
        // The Job tolerates a cordon, and a node's passing states have rules of their own.
        let repels = |taint: &&Taint| !mirrors_a_condition(&taint.key) && !reach.tolerates(taint);
        let machines = selected(outlook, plan)?.into_iter();
        let repelling: Vec<_> = machines.filter_map(|it| Some((&it.name, it.taints.iter().find(repels)?))).collect();
        let (nodes, taints) = (
            listed(repelling.iter().map(|it| it.0)),
            listed(repelling.iter().map(|(_, it)| format!("{}:{}", it.key, it.effect))),
        );
        (!repelling.is_empty()).then(|| {
            fault(outlook, plan, &format!("selects {nodes}, and its Job does not tolerate {taints}")).kubectl(
                "add the toleration, or narrow the selector",
                "edit",
                &plan.id,
                &[],
            )
        })
    };
    plans(outlook).filter_map(report).collect()
}
