use refit_model::{finding::Family, text::some_of};

use crate::check::{
    Context, Rule,
    report::{Report, cluster},
};

pub(super) const RULE: Rule = Rule {
    name: "too-many-nodes-out",
    about: "Nodes that are cordoned or not Ready count against `--max-unavailable`. If they use it up, no other \
        node can start.",
    family: Family::NodeNotReady,
    waivable: true,
    watched: true,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    let nodes = || context.snapshot.nodes.values();
    let in_progress = |name: &String| context.resuming.is_some_and(|ledger| ledger.slots.contains_key(name));
    let out = nodes().filter(|node| (node.cordoned_by_others() || !node.ready) && !in_progress(&node.name));
    let out: Vec<_> = out.map(|node| &node.name).collect();
    let limit = context.policy.max_unavailable.of(nodes().filter(|node| !node.is_control_plane()).count());
    let needs_a_slot = context.nodes_to_upgrade().any(|node| node.in_service() && context.is_behind(node));
    if out.len() < limit || !needs_a_slot {
        return Vec::new();
    }
    let summary = format!("no node could start: {} out of service already, and the limit is {limit}", some_of(&out));
    vec![
        Report::blocker(cluster(), summary)
            .remedy(format!("put them back in service, or give --max-unavailable {}", out.len() + 1)),
    ]
}
