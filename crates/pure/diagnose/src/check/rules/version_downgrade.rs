use refit_model::finding::Family;

use crate::check::{
    Context, Rule,
    report::{Report, cluster},
};

pub(super) const RULE: Rule = Rule {
    name: "version-downgrade",
    about: "Kubernetes has no downgrade: a newer API server has written data that an older one may not read.",
    family: Family::VersionSkew,
    waivable: false,
    watched: false,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    let (snapshot, target) = (context.snapshot, context.target);
    let api_server = snapshot.api_server_versions().find(|(_, version)| version.release() > target.release());
    let kubelet = snapshot.kubelet_versions().find(|(_, version)| version.minors_ahead_of(target) > 0);
    let newer = api_server.map(|found| ("API server", found)).or(kubelet.map(|found| ("kubelet", found)));
    let report = newer.map(|(what, (node, running))| {
        Report::blocker(cluster(), format!("{target} would be a downgrade: the {what} on {node} runs {running}"))
            .remedy(format!("ask for {running} or later; `refit rollback` undoes refit's last upgrade, and else only a backup leads back"))
    });
    report.into_iter().collect()
}
