use refit_distro::TargetEtcd;
use refit_model::finding::Family;

use crate::check::{
    Context, EtcdMove, Rule,
    report::{Report, cluster},
};

pub(super) const RULE: Rule = Rule {
    name: "etcd-downgrade",
    about: "etcd refuses to start on the data of a later minor, and by then the member has been stopped. \
        k3s and RKE2 build their etcd in, so a later minor's early patch can carry an older one.",
    family: Family::EtcdVersion,
    waivable: false,
    watched: false,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    let reports = context.etcd_moves().into_iter().filter_map(|it| report(it, context));
    reports.min_by_key(|report| report.severity).into_iter().collect()
}

fn report(EtcdMove { hop, newest: running, wanted, .. }: EtcdMove<'_>, context: &Context<'_>) -> Option<Report> {
    let summary = format!("the upgrade would replace etcd {running} with {wanted}");
    let report = match wanted.version() {
        _ if matches!(wanted, TargetEtcd::AtLeast(_)) => return None,
        version if version.minors_ahead_of(&running) < 0 => {
            Report::blocker(cluster(), format!("{summary}, which cannot read its data"))
        }
        version if matches!(wanted, TargetEtcd::Shipped(_)) && *version < running.core() => {
            Report::blocker(cluster(), format!("{summary}: {hop} is an older build than the one before it"))
        }
        version if wanted.is_exact() && *version < running.core() => {
            Report::warning(cluster(), format!("{summary}, an older patch"))
        }
        _ => return None,
    };
    let newest = format!("{}.{}", hop.major, hop.minor);
    Some(match wanted {
        _ if context.is_kubeadm() => report.remedy("keep the running etcd with --keep-etcd"),
        TargetEtcd::Pinned(_) => report.remedy("raise or remove etcd-image in the servers' configuration"),
        _ if hop != context.target => report.remedy(format!("pass a later release of {newest}, with --through")),
        _ => report.command("take that minor's newest release", ["refit", "upgrade", "--to", &newest]),
    })
}
