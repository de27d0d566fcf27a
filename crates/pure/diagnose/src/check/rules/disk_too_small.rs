use refit_model::{finding::Family, goal::ArtifactKind, host::STATE_DIR, node::Node, text::size};

use crate::check::{
    Context, Rule,
    report::{Report, node},
};

pub(super) const RULE: Rule = Rule {
    name: "disk-too-small",
    about: "A host holds the staged artifacts, the new files and the old ones at once, so it needs \
        three times their size.",
    family: Family::DiskFull,
    waivable: true,
    watched: true,
    check,
};

/// The staged copy, the installed or unpacked one, and the old one.
const COPIES: u64 = 3;

fn check(context: &Context<'_>) -> Vec<Report> {
    let Some(release) = context.release else { return Vec::new() };
    context
        .hosts_to_upgrade()
        .filter_map(|(Node { name, .. }, host)| {
            let own = ArtifactKind::Program { arch: host.arch.clone() };
            let hops = context.on_the_way.iter().chain([release]);
            let artifacts = hops
                .flat_map(|release| &release.artifacts)
                .filter(|artifact| artifact.kind == own || artifact.kind == ArtifactKind::ImageArchive);
            let needed =
                artifacts.fold(0, |sum: u64, artifact| sum.saturating_add(artifact.bytes)).saturating_mul(COPIES);
            (host.free_bytes < needed).then(|| {
                let summary =
                    format!("{name} has {} free for {STATE_DIR}, and may need {}", size(host.free_bytes), size(needed));
                Report::blocker(node(name), summary).remedy(
                    "free some space, such as that of unused images, or with kubeadm of its backups in /etc/kubernetes/tmp",
                )
            })
        })
        .collect()
}
