use refit_distro::hops::is_too_old;
use refit_model::{finding::Family, node::Node};

use crate::check::{
    Context, Rule,
    report::{Report, node},
};

pub(super) const RULE: Rule = Rule {
    name: "kubelet-too-old",
    about: "The API servers go first, so every kubelet must still be within the skew policy once they have taken \
        their first hop, and one that the upgrade leaves out until they are at the target.",
    family: Family::VersionSkew,
    waivable: false,
    watched: true,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    let Context { snapshot, policy, target, .. } = *context;
    // A target that is too far for the control plane as well has a finding of its own.
    let running = context.distribution.control_plane_version(snapshot).filter(|_| context.skips_from().is_none());
    let Some(running) = running else { return Vec::new() };
    let report = |it: &Node| {
        let (name, kubelet) = (&it.name, it.kubelet.as_ref()?);
        let stays = it.is_windows() || snapshot.skipped.contains(name) || !policy.pace.scope.has(it);
        let mut faced = context.hops().map(|(hop, _)| hop).take(if stays { usize::MAX } else { 1 });
        let hop = faced.find(|hop| hop.minors_ahead_of(&running) > 0 && is_too_old(kubelet, hop, snapshot))?;
        let summary = format!("the kubelet on {name} is at {kubelet}, too old for an API server at {hop}");
        let report = Report::blocker(node(name), summary);
        Some(match hop.minors_ahead_of(&running) {
            1 => report.command(
                "first bring the nodes up to the control plane",
                ["refit", "upgrade", "--to", &running.to_string()],
            ),
            _ => report.remedy(format!("the upgrade leaves {name} out; take it along, or ask for less than {target}")),
        })
    };
    snapshot.nodes.values().filter_map(|it| report(it)).collect()
}
