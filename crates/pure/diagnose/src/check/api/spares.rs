//! What `--surge` would change: each set's spares are taken to be like one of its nodes.

use refit_drain::forecast::Misfit;
use refit_model::{
    Snapshot,
    dossier::{Dossier, Resident},
    node::{HOSTNAME_LABEL, mirrors_a_condition},
    placement::{Layout, Machine},
    policy::Policy,
    surge::MachineSet,
};

use super::{Course, Outlook, Platform, Report, shared};

/// The cluster as its drains would find it.
pub(super) fn counted_in(dossier: &Dossier, course: &Course, policy: &Policy) -> (Snapshot, Layout) {
    let (mut snapshot, mut layout) = (shared::snapshot(dossier), dossier.layout());
    if course.platform == Platform::Okd {
        return (snapshot, layout);
    }
    snapshot.set_spares_apart(MachineSet::guessed(&snapshot).into(), policy.surge);
    let is_behind = |name: &&String| {
        snapshot.spares.covered.contains(*name)
            && snapshot
                .nodes
                .get(*name)
                .is_some_and(|it| !it.is_windows() && it.kubelet.as_ref() < Some(&course.target))
    };
    for node in snapshot.spares.sets.iter().filter_map(|set| set.nodes().find(is_behind)) {
        let Some(mut model) = layout.machines.iter().find(|machine| machine.name == *node).cloned() else { continue };
        let own = dossier.census.all().filter(|it| *it.node == **node && it.pod.belongs_to_its_node());
        for resident in own {
            model.allocatable.iter_mut().for_each(|room| room.combine(&resident.needs.requests, u64::saturating_sub));
        }
        layout.machines.extend((0..policy.surge).map(|number| spare_like(&model, number)));
    }
    (snapshot, layout)
}

fn spare_like(model: &Machine, number: u32) -> Machine {
    let name = format!("spare {number} like {}", model.name);
    let taints = model.taints.iter().filter(|taint| !mirrors_a_condition(&taint.key)).cloned().collect();
    let labels = model.labels.with(HOSTNAME_LABEL, &name);
    Machine { name, labels, taints, allocatable: model.allocatable.clone() }
}

impl Report {
    /// Where one more node like the pod's own would take it.
    pub(super) fn offering_spares(self, outlook: &Outlook<'_>, pod: &Resident, misfit: &Misfit) -> Self {
        let (snapshot, surge) = (outlook.snapshot, outlook.policy.surge);
        let set = snapshot.spares.sets.iter().find(|set| set.nodes().any(|node| **node == *pod.node));
        let home = || outlook.layout.machines.iter().find(|machine| *machine.name == *pod.node);
        let would_help = || match misfit {
            Misfit::Volume { .. } | Misfit::Affinity => false,
            Misfit::Selector | Misfit::Taints | Misfit::Spread if surge > 0 => false,
            _ => home().is_some_and(|home| pod.needs.reach.selects(&spare_like(home, 0))),
        };
        match set.filter(|set| set.is_of_workers(snapshot) && would_help()) {
            Some(_) if surge > 0 => self.remedy(format!("or give a --surge above {surge}")),
            Some(set) => self.remedy(format!("or give --surge 1, which borrows a spare machine from {}", set.id)),
            None => self,
        }
    }
}
