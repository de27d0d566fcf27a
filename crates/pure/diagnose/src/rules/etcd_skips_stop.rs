//! etcd moves one minor at a time, and from a late enough patch: before 3.5.26, removed members can return in 3.6.

use refit_distro::releases::etcd_stop_before_next_minor;
use refit_model::finding::Family;

use crate::{
    Context, Rule,
    report::{Report, cluster},
};

pub(super) const RULE: Rule =
    Rule { name: "etcd-skips-stop", family: Family::EtcdVersion, waivable: true, watched: false, check };

fn check(context: &Context<'_>) -> Vec<Report> {
    let running = context.snapshot.etcd.iter().flat_map(|etcd| etcd.answers()).map(|(_, member)| &member.version).min();
    let (Some(running), Some(wanted)) = (running, context.etcd_to_install()) else { return Vec::new() };
    let stop = match wanted.version().minors_ahead_of(running) {
        ..=0 => None,
        1 => etcd_stop_before_next_minor(running).filter(|stop| running < stop).map(|stop| stop.to_string()),
        _ => Some(format!("v{}.{}", running.major, running.minor.saturating_add(1))),
    };
    let report = stop.map(|stop| {
        Report::blocker(cluster(), format!("etcd {running} must reach {stop} before it moves to {wanted}")).remedy(format!(
            "set etcd.local.imageTag in ConfigMap kube-system/kubeadm-config to a tag of {stop} for this upgrade, and remove it for the next"
        ))
    });
    report.into_iter().collect()
}
