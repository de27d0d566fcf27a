use refit_model::{
    dossier::{Doc, Fidelity, Object, ObjectId, Pod, Tone, selector},
    finding::{Evidence, Family},
    node::HOSTNAME_LABEL,
};

use crate::why::{
    case::Case,
    clue::Clue,
    links,
    motion::has_reached_every_node,
    remedy::run,
    rule::{BLANK, Cause, Strength},
};

pub(super) static CAUSE: Cause = Cause {
    name: "plan-cannot-work",
    family: Family::PlanMisconfigured,
    about: "A Plan of system-upgrade-controller selects no node, has no concurrency, waits for a Plan that does not \
        exist, or has given its turn to a node that its Job can never run on. The controller reports none of \
        these.",
    headlines: &["Plan {plan} cannot work"],
    culprit: "plan",
    inspect,
    remedies: &[
        run("compare its selector and tolerations with the nodes", "kubectl get nodes --show-labels"),
        run("correct it", "kubectl -n {namespace} edit plan {plan}"),
        run(
            "then delete its Job, which keeps the turn",
            "kubectl -n {namespace} delete jobs -l upgrade.cattle.io/plan={plan}",
        )
        .disruptive(),
    ],
    ..BLANK
};

fn inspect(case: &Case<'_>) -> Vec<Clue> {
    let plans = case.all("Plan").filter(|plan| plan.at("spec.upgrade").exists() && plan.fidelity > Fidelity::Row);
    let faults = [has_no_turns, selects_no_node, waits_for_no_plan, is_on_the_wrong_node];
    plans.filter_map(|plan| faults.iter().find_map(|fault| fault(case, plan))).collect()
}

fn clue(case: &Case<'_>, plan: &Object, detail: String) -> Clue {
    case.clue(&CAUSE, Strength::Certain, plan, Doc::absent()).saying(detail)
}

fn has_no_turns(case: &Case<'_>, plan: &Object) -> Option<Clue> {
    let concurrency = plan.at("spec.concurrency");
    (concurrency.count().unwrap_or(0) == 0
        && plan.at("spec.upgrade.image").exists()
        && plan.at("status.applying").items().is_empty())
    .then(|| {
        let clue = clue(case, plan, "its concurrency is 0 or not set, so it starts no node".to_owned());
        clue.in_tone(Tone::Plain).citing(case.cite(concurrency.or(plan.at("metadata.name")), "concurrency: 0"))
    })
}

fn selects_no_node(case: &Case<'_>, plan: &Object) -> Option<Clue> {
    let wanted = selector(plan.at("spec.nodeSelector"))?;
    let labelled = |node: &Object| node.label(HOSTNAME_LABEL).exists();
    let is_known = case.all("Node").next().is_some() && case.all("Node").all(labelled);
    // A Plan for agents in a cluster of servers selects nothing, and is right to.
    let is_unmet = !has_reached_every_node(case.dossier, plan)
        && !case.all("Plan").any(|other| !other.at("status.applying").items().is_empty());
    (is_known && is_unmet && !case.all("Node").any(|node| wanted.matches(&node.labels())))
        .then(|| clue(case, plan, "its nodeSelector matches no node".to_owned()).citing(cite_selector(case, plan)))
}

fn waits_for_no_plan(case: &Case<'_>, plan: &Object) -> Option<Clue> {
    let [verb, other] = plan.at("spec.prepare.args").items() else { return None };
    let is_missing = !case.all("Plan").any(|it| it.id.name == other.text())
        && (case.all("Plan").count() > 1 || case.dossier.complete.contains("Plan"));
    let which = if other.text() == plan.id.name { "itself" } else { "a Plan that does not exist" };
    (verb.text() == "prepare" && (is_missing || other.text() == plan.id.name)).then(|| {
        let fact = format!("its prepare step waits for {}, {which}", other.text());
        clue(case, plan, fact.clone()).citing(case.cite(other, fact))
    })
}

/// A Job is pinned to its node, so one that the scheduler refuses for a taint will wait for ever.
fn is_on_the_wrong_node(case: &Case<'_>, plan: &Object) -> Option<Clue> {
    let is_own = |pod: &Pod<'_>| links::workload_name(&pod.0.id).strip_prefix("apply-") == Some(&plan.id.name);
    case.troubled_pods().filter(is_own).filter(|pod| pod.phase() == "Pending").find_map(|pod| {
        let said =
            pod.0.conditions().map(|it| it.message()).chain(case.events_of(&pod.0.id).map(|it| it.at("message")));
        let refusal = said
            .into_iter()
            .find(|message| message.text().contains("taint") && !message.text().contains("node.kubernetes.io/"))?;
        let node = links::node_of(case.dossier, &pod.0.id).unwrap_or("a node");
        let object = case.dossier.find(&ObjectId::node(node));
        let is_server = object.is_some_and(|node| node.label("node-role.kubernetes.io/control-plane").exists());
        let role = if is_server && plan.at("spec.prepare").exists() { ", a server," } else { "," };
        let mut clue = clue(case, plan, format!("it selects {node}{role} whose taints its Job does not tolerate"));
        clue.subject = Some(plan.id.clone());
        clue.chain = case.chain(&pod.0.id);
        Some(clue.citing(cite_selector(case, plan)).citing(case.cite(refusal, refusal.text())))
    })
}

fn cite_selector(case: &Case<'_>, plan: &Object) -> Vec<Evidence> {
    let selector = plan.at("spec.nodeSelector");
    let labels = selector
        .get("matchLabels")
        .entries()
        .map(|(key, value)| case.cite(value, format!("nodeSelector: {key} = {}", value.text())));
    let expressions = selector.get("matchExpressions").items().iter().map(|it| {
        let values: Vec<_> = it.get("values").items().iter().map(Doc::text).collect();
        case.cite(
            it,
            format!("nodeSelector: {} {} {}", it.get("key").text(), it.get("operator").text(), values.join(", ")),
        )
    });
    labels.chain(expressions).flatten().collect()
}
