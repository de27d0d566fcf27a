use refit_model::finding::Family;

use crate::check::{
    Context, Rule,
    report::{Report, cluster, node},
};

pub(super) const RULE: Rule = Rule {
    name: "etcd-unhealthy",
    about: "The upgrade restarts each etcd member. That keeps quorum only if all the others are well.",
    family: Family::EtcdHealth,
    waivable: false,
    watched: true,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    let Some(etcd) = &context.snapshot.etcd else { return Vec::new() };
    let sick: Vec<_> = etcd.0.keys().filter_map(|host| Some((host, etcd.member_problem(host)?))).collect();
    let reports: Vec<_> = if sick.is_empty() {
        etcd.problems().into_iter().map(|problem| Report::blocker(cluster(), problem)).collect()
    } else {
        // A host that cannot be reached has a finding of its own.
        let reports = sick.into_iter().filter_map(|(name, problem)| match context.snapshot.nodes.contains_key(name) {
            true => context.snapshot.host(name).map(|_| Report::blocker(node(name), problem)),
            false => Some(Report::blocker(cluster(), problem)),
        });
        reports.collect()
    };
    reports.into_iter().map(|report| report.command("look at every member", ["refit", "etcd", "status"])).collect()
}
