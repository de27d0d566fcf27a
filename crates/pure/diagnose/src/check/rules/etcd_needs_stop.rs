use refit_distro::releases::{etcd_stop_before_next_minor, first_with_etcd};
use refit_model::finding::Family;

use crate::check::{
    Context, EtcdMove, Rule,
    report::{Report, cluster},
};

pub(super) const RULE: Rule = Rule {
    name: "etcd-needs-stop",
    about: "etcd's next minor counts on repairs that a late patch of this one makes, such as 3.5.26 before 3.6. On \
        kubeadm refit plans that stop by itself. k3s and RKE2 get it only with a release that has it.",
    family: Family::EtcdVersion,
    waivable: true,
    watched: false,
    check,
};

fn check(context: &Context<'_>) -> Vec<Report> {
    context.etcd_moves().iter().filter(|_| !context.is_kubeadm()).find_map(report).into_iter().collect()
}

fn report(EtcdMove { from, oldest: running, wanted, .. }: &EtcdMove<'_>) -> Option<Report> {
    let moves_on = wanted.version().minors_ahead_of(running) == 1;
    let stop = etcd_stop_before_next_minor(running).filter(|stop| moves_on && running.core() < *stop)?;
    let report = Report::blocker(cluster(), format!("etcd {running} must reach {stop} before it moves on to {wanted}"));
    Some(match first_with_etcd(from, &stop) {
        Some(release) => report.command("go there first", ["refit", "upgrade", "--to", &release.to_string()]),
        None => report.remedy(format!("first upgrade to a release that has etcd {stop}")),
    })
}
