use refit_model::{finding::Family, text::some_of};

use crate::check::{
    Context, Rule,
    report::{Report, cluster},
};

pub(super) const RULE: Rule = Rule {
    name: "cluster-on-hold",
    about: "A restore or a rollback leaves a hold on the hosts, so that whatever asked for the upgrade does not start it \
        again. A pause without the API leaves one too.",
    family: Family::Paused,
    waivable: false,
    watched: false,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    let is_held = |name: &&String| context.snapshot.host(name).is_some_and(|host| host.held);
    let held: Vec<_> = context.snapshot.control_plane().map(|node| &node.name).filter(is_held).collect();
    // One that has begun waits, and says why.
    if held.is_empty() || context.resuming.is_some() {
        return Vec::new();
    }
    let summary = format!("a restore, a rollback or a pause has left a hold on {}", some_of(&held));
    vec![Report::blocker(cluster(), summary).command("lift it", ["refit", "resume"])]
}
