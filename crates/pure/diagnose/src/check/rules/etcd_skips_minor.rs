use refit_model::finding::Family;

use crate::check::{
    Context, EtcdMove, Rule,
    report::{Report, cluster},
};

pub(super) const RULE: Rule = Rule {
    name: "etcd-skips-minor",
    about: "etcd moves one minor at a time: a member will not start beside a cluster that is further behind.",
    family: Family::EtcdVersion,
    waivable: false,
    watched: false,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    let skip = context.etcd_moves().into_iter().find(|it| it.wanted.version().minors_ahead_of(&it.oldest) > 1);
    let report = skip.map(|EtcdMove { from, oldest: running, wanted, .. }| {
        let report = Report::blocker(cluster(), format!("etcd would skip a minor, from {running} to {wanted}"));
        if context.is_kubeadm() && context.on_the_way.iter().any(|hop| hop.version == from) {
            return report.command("go there first", ["refit", "upgrade", "--to", &from.to_string()]);
        }
        if !context.is_kubeadm() {
            return report.remedy("first upgrade to a release that has etcd's next minor");
        }
        report
            .remedy("keep the running etcd with --keep-etcd")
            .remedy("or pin the next minor as etcd.local.imageTag in ConfigMap kube-system/kubeadm-config")
    });
    report.into_iter().collect()
}
