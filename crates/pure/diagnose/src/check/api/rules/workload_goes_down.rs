use refit_drain::forecast::Sequel;
use refit_model::{dossier::ObjectId, finding::Family};

use crate::check::api::{
    Outlook, Platform, Report, Rule,
    outlook::{grouped, workload_of},
    report::pod_names,
};

pub(super) const RULE: Rule = Rule {
    name: "workload-goes-down",
    about: "All Ready pods of a workload are evicted together. It warns if they fit on no other node, and so stay \
        down for the whole of that node's upgrade, and offers `--surge` where a spare machine would take them.",
    family: Family::Unschedulable,
    on: Platform::ALL,
    needs: &["Pod", "PodDisruptionBudget", "PersistentVolume"],
    check,
};

fn check(outlook: &Outlook<'_>) -> Vec<Report> {
    let serving =
        outlook.dossier.census.all().filter(|it| it.pod.is_available() && !outlook.is_shipped(&it.pod.name.namespace));
    let workloads = grouped(serving.filter_map(|it| Some(((&*it.pod.name.namespace, workload_of(it)?), it))));
    workloads
        .into_iter()
        .filter_map(|((namespace, (kind, name)), pods)| {
            let (sequel, first) = (outlook.loss_of_all(&pods)?, pods.first()?);
            let node = &first.node;
            let (id, names) = (ObjectId::new(kind, namespace, name), pod_names(&pods));
            Some(match sequel {
                Sequel::Stranded(misfit) => {
                    Report::warning(id.clone(), format!("{id} is down while {node} is upgraded ({names}): {misfit}"))
                        .remedy("plan for the downtime, or make a place for it on another node")
                        .offering_spares(outlook, first, misfit)
                }
                _ => Report::note(id.clone(), format!("{id} is down while it moves off {node} ({names})")),
            })
        })
        .collect()
}
