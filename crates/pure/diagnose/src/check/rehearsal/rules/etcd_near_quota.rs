use refit_model::{
    finding::{Family, Severity},
    text::size,
};

use crate::check::{
    rehearsal::{Rule, Scene, Source},
    report::{Report, node},
};

pub(super) const RULE: Rule = Rule {
    name: "etcd-near-quota",
    about: "etcd's database has reached 80% of its quota, or as a blocker 95%. An upgrade writes much, and at the quota \
        etcd takes no more writes.",
    family: Family::EtcdHealth,
    reads: &[Source::Hosts, Source::Etcd],
    check,
};

fn check(scene: &Scene<'_>) -> Vec<Report> {
    let members = scene.snapshot.etcd.iter().flat_map(|etcd| etcd.answers());
    let reports = members.filter_map(|(host, member)| {
        let quota = scene.seen.hosts.get(host)?.asked.etcd_quota?;
        let severity = match member.db_bytes.saturating_mul(100).checked_div(quota)? {
            80..95 => Severity::Warning,
            95..=100 => Severity::Blocker,
            // Beyond it there is either an alarm, which has its own finding, or a larger quota than is known here.
            _ => return None,
        };
        let summary = format!("etcd on {host} holds {} of its {}", size(member.db_bytes), size(quota));
        Some(
            Report::graded(severity, node(host), summary)
                .remedy("run `refit etcd defrag`, or raise --quota-backend-bytes"),
        )
    });
    reports.collect()
}
