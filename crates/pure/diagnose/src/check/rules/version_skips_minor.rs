use refit_distro::hops::is_too_old;
use refit_model::{finding::Family, host::Immutable, node::Node, text::some_of};

use crate::check::{
    Context, Rule,
    report::{Report, cluster},
};

pub(super) const RULE: Rule = Rule {
    name: "version-skips-minor",
    about: "An API server must pass through every minor, since each migrates what the one before has stored. `refit upgrade` \
        takes each by itself, up to ten, so this blocks only beyond that, for a Plan with a stock image, and where an \
        immutable host would take several steps, since it can go back by only one.",
    family: Family::VersionSkew,
    waivable: false,
    watched: false,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    let target = context.target;
    if let Some(reached) = context.skips_from() {
        let summary = format!("{target} skips a minor: the control plane is at {reached}");
        return vec![go_first_to(reached.major, reached.minor.saturating_add(1), summary)];
    }
    if let Some((node, first)) = takes_several_snapshots(context).zip(context.on_the_way.first()) {
        let summary = format!("{} is immutable, and could not be rolled back over several minors", node.name);
        return vec![go_first_to(first.version.major, first.version.minor, summary)];
    }
    let passed =
        Vec::from_iter(context.on_the_way.iter().map(|it| format!("v{}.{}", it.version.major, it.version.minor)));
    let report = (!passed.is_empty() && context.resuming.is_none()).then(|| {
        Report::note(cluster(), format!("the control plane has to pass {} on its way to {target}", some_of(&passed)))
            .remedy("`refit upgrade` does that by itself; ask any other tool for one minor at a time")
    });
    report.into_iter().collect()
}

fn go_first_to(major: u32, minor: u32, summary: String) -> Report {
    let next = format!("{major}.{minor}");
    Report::blocker(cluster(), summary).command("go to the next minor first", ["refit", "upgrade", "--to", &next])
}

fn takes_several_snapshots<'a>(context: &'a Context<'_>) -> Option<&'a Node> {
    let immutable =
        context.hosts_to_upgrade().filter(|(_, host)| host.immutable.is_some_and(|it| it != Immutable::ReadOnlyUsr));
    let lags = |node: &Node| node.kubelet.as_ref().is_some_and(|it| is_too_old(it, context.target, context.snapshot));
    immutable.map(|(node, _)| node).find(|node| context.resuming.is_none() && (node.is_control_plane() || lags(node)))
}
