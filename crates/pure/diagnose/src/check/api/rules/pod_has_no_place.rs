use std::collections::BTreeSet;

use refit_drain::forecast::{Misfit, Sequel};
use refit_model::finding::Family;

use super::workload_goes_down;
use crate::check::api::{
    Outlook, Platform, Report, Rule,
    outlook::{grouped, owner_id},
    report::listed,
};

pub(super) const RULE: Rule = Rule {
    name: "pod-has-no-place",
    about: "An evicted pod fits on no other node, so its workload runs short until the node is back. Replicas that \
        keep apart on purpose are left out. It offers `--surge` where a spare machine would take the pod.",
    family: Family::Unschedulable,
    on: Platform::ALL,
    needs: &["Pod", "PersistentVolume"],
    check,
};

fn check(outlook: &Outlook<'_>) -> Vec<Report> {
    let evictions = outlook.drains.iter().flat_map(|drain| &drain.evictions);
    let stranded = evictions.filter_map(|eviction| match &eviction.sequel {
        _ if outlook.is_shipped(&eviction.pod.pod.name.namespace) => None,
        Sequel::Stranded(Misfit::AntiAffinity | Misfit::Spread) | Sequel::Replaced { .. } | Sequel::Gone => None,
        Sequel::Stranded(misfit) => Some((owner_id(eviction.pod), (eviction.pod, misfit))),
    });
    let down: BTreeSet<_> =
        (workload_goes_down::RULE.check)(outlook).into_iter().map(|report| report.subject).collect();
    grouped(stranded)
        .into_iter()
        .filter(|(owner, _)| !down.contains(owner))
        .filter_map(|(owner, pods)| {
            let ((first, misfit), nodes) = (pods.first()?, listed(pods.iter().map(|(it, _)| &*it.node)));
            Some(
                Report::note(
                    owner.clone(),
                    format!(
                        "{owner} runs short during the upgrade of {nodes}: for pod {}, {misfit}",
                        first.pod.name.name
                    ),
                )
                .offering_spares(outlook, first, misfit),
            )
        })
        .collect()
}
