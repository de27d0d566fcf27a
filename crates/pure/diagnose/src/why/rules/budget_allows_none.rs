use refit_drain::Budgets;
use refit_model::{
    dossier::{Doc, Object, ObjectId, Tone},
    finding::{Family, Severity},
    pod::Pod,
};

use crate::why::{
    case::Case,
    clue::Clue,
    remedy::{run, say},
    rule::{BLANK, Cause, Strength},
};

pub(super) static CAUSE: Cause = Cause {
    name: "budget-allows-none",
    family: Family::DrainBlocked,
    about: "A PodDisruptionBudget refuses to let a pod be evicted, so its node never finishes draining. Either the \
        budget leaves no room even with every replica healthy, or another replica is down.",
    headlines: &["{node} cannot drain", "pod {pod} cannot be evicted", "a node cannot drain"],
    certain: &[
        "would violate the pod's disruption budget",
        "is held by budget",
        "has more than one PodDisruptionBudget",
        "The disruption budget * needs",
        "PodDisruptionBudgetAtLimit",
        "PodDisruptionBudgetLimit",
    ],
    cleared_by: &[
        " drained$",
        "drain succeeded",
        "successfully drained",
        "drain complete",
        "operation successful; applying completion",
        "Drain successful",
    ],
    culprit: "budget",
    passes: true,
    inspect,
    remedies: &[
        run("see the budgets there, and what each allows", "kubectl -n {namespace} get poddisruptionbudgets")
            .only_with("pod"),
        run("add a replica, so that one can go", "kubectl -n {namespace} scale {scalable} --replicas={more}")
            .undo("kubectl -n {namespace} scale {scalable} --replicas={replicas}"),
        say("if another replica is down, mend that one first"),
        run(
            "or loosen the budget for the upgrade",
            "kubectl -n {namespace} patch poddisruptionbudget {budget} --type=merge -p {loose}",
        )
        .undo("kubectl -n {namespace} patch poddisruptionbudget {budget} --type=merge -p {strict}")
        .disruptive(),
        run("or accept the outage, and delete the pod", "kubectl -n {namespace} delete pod {pod}").disruptive(),
    ],
    ..BLANK
};

fn inspect(case: &Case<'_>) -> Vec<Clue> {
    let cordoned: Vec<_> = case.all("Node").filter(|node| node.at("spec.unschedulable").is_true()).collect();
    let exhausted =
        || case.all("PodDisruptionBudget").filter(|it| it.at("status.disruptionsAllowed").count() == Some(0));
    if exhausted().next().is_none() {
        return Vec::new();
    }
    let put_back = case.dossier.ledger().into_iter().flat_map(|(ledger, _)| ledger.failures).filter(|it| !it.halts());
    let put_back = put_back.filter_map(|failure| case.dossier.find(&ObjectId::node(&failure.host?)));
    let (budgets, mut clues) = (Budgets::new(case.snapshot()), Vec::new());
    for node in cordoned.iter().copied().chain(put_back) {
        let leaving = case.snapshot().pods_on(&node.id.name).filter(|pod| !pod.mirror && pod.daemon_set().is_none());
        clues.extend(leaving.filter_map(|pod| held(case, &budgets, node, pod)));
    }
    // A pasted table of budgets shows no selectors, so it can only back up what a drain has said.
    let pasted = exhausted().filter(|budget| case.is_chosen(&budget.doc) && clues.is_empty() && !cordoned.is_empty());
    let suspects: Vec<_> = pasted.map(|budget| suspect(case, budget)).collect();
    clues.into_iter().chain(suspects).collect()
}

fn held<'a>(case: &Case<'_>, budgets: &Budgets<'a>, node: &Object, pod: &'a Pod) -> Option<Clue> {
    let (name, state) = budgets.holding(pod)?;
    let budget = case.dossier.find(&ObjectId::new("PodDisruptionBudget", &name.namespace, &name.name))?;
    let expected = budget.at("status.expectedPods").count().unwrap_or(state.current_healthy);
    let taints = node.at("spec.taints").items();
    let cordon = taints.iter().find(|taint| taint.get("key").text() == "node.kubernetes.io/unschedulable");
    let mut clue = case.clue(&CAUSE, Strength::Certain, node, cordon.map_or(Doc::absent(), |it| it.get("timeAdded")));
    if state.desired_healthy >= expected {
        // No waiting will help.
        clue.severity = Severity::Blocker;
    }
    let held = ObjectId::new("Pod", &pod.name.namespace, &pod.name.name);
    let owner = case.chain(&held).into_iter().find(|id| matches!(&*id.kind, "Deployment" | "StatefulSet"));
    let scalable =
        owner.filter(|_| state.current_healthy >= expected && budget.at("spec.minAvailable").count() == Some(expected));
    clue.names.learn_object(&held);
    clue.chain.push(held);

    let spec = |key| budget.at("spec").get(key);
    let limit = ["minAvailable", "maxUnavailable"].into_iter().find(|key| spec(key).exists()).unwrap_or("minAvailable");
    let strict = serde_json::json!({"spec": {"minAvailable": spec("minAvailable").to_json(), "maxUnavailable": spec("maxUnavailable").to_json()}});
    let numbers = format!("{} of {expected} pods healthy, {limit} {}", state.current_healthy, spec(limit).text());
    let clue = Clue { subject: Some(budget.id.clone()), ..clue }
        .in_tone(Tone::Fatal)
        .saying(format!("budget {name} allows no disruption of pod {} ({numbers})", pod.name.name))
        .naming("budget", &name.name)
        .naming("scalable", &scalable.map(|id| format!("{}/{}", id.kind.to_lowercase(), id.name)).unwrap_or_default())
        .naming("replicas", &expected.to_string())
        .naming("more", &expected.saturating_add(1).to_string())
        .naming("loose", r#"{"spec":{"minAvailable":null,"maxUnavailable":"100%"}}"#)
        .naming("strict", &strict.to_string());
    Some(
        clue.citing(case.cite_field(&budget.doc, "status.disruptionsAllowed"))
            .citing(case.cite_field(&node.doc, "spec.unschedulable")),
    )
}

fn suspect(case: &Case<'_>, budget: &Object) -> Clue {
    let severity = if case.is_on_course { Severity::Note } else { Severity::Warning };
    Clue::new(&CAUSE, Strength::Likely, severity, Vec::new())
        .in_tone(Tone::Error)
        .saying(format!(
            "budget {} allows no disruption; whether it guards a pod on a cordoned node is not shown",
            budget.id.path()
        ))
        .citing(case.cite(budget.at("status.disruptionsAllowed"), format!("{} allows 0 disruptions", budget.id)))
}
