//! The part of a plan that says what will be scaled.

use refit_model::{
    Snapshot,
    ledger::Ledger,
    rollout::{Disruption, Rollout},
    surge::{MachineSet, SetName},
    text::some_of,
};
use refit_plan::surge::{obstacle, wanted};
use serde::Serialize;

use super::page::{CAUTION, Page, Render};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SparePlan {
    sets: Vec<Scaling>,
    /// Workers that are drained with no spare of their own kind.
    without_a_set: Vec<String>,
    cautions: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Scaling {
    #[serde(flatten)]
    set: SetName,
    replicas: u32,
    added: u32,
    /// By an earlier run.
    is_raised: bool,
}

impl SparePlan {
    /// `None` if no machine is borrowed.
    pub fn new(snapshot: &Snapshot, rollouts: &[Rollout], ledger: &Ledger, surge: u32) -> Option<Self> {
        let wanted = wanted(snapshot, rollouts, ledger);
        let scaling = |set: &MachineSet| {
            let (replicas, added) = match &set.surge {
                Some(earlier) => (earlier.replicas_before, earlier.added),
                None => wanted.contains(&set).then_some((set.replicas, surge))?,
            };
            Some(Scaling { set: set.id.clone(), replicas, added, is_raised: set.surge.is_some() })
        };
        let sets: Vec<_> = snapshot.spares.sets.iter().filter_map(scaling).collect();

        let lacks_a_set = |host: &String| {
            snapshot.nodes.get(host).is_some_and(|node| !node.is_control_plane())
                && !snapshot.spares.covered.contains(host)
        };
        let targets = rollouts.iter().flat_map(|rollout| &rollout.targets);
        let drained = targets.filter(|it| surge > 0 && it.disruption == Disruption::Drain).map(|it| it.host.clone());
        let without_a_set: Vec<_> = drained.filter(lacks_a_set).collect();

        let unraised = wanted.iter().filter(|set| set.surge.is_none());
        let obstacles = unraised.filter_map(|set| obstacle(set, snapshot, rollouts));
        let autoscaled = wanted.iter().filter(|set| set.is_autoscaled);
        let cautions = obstacles.map(|obstacle| format!("No node starts while {obstacle}.")).chain(
            autoscaled.map(|set| format!("An autoscaler manages {}, and may remove a spare that is idle.", set.id)),
        );
        (!sets.is_empty() || !without_a_set.is_empty()).then(|| Self {
            sets,
            without_a_set,
            cautions: cautions.collect(),
        })
    }
}

impl Render for SparePlan {
    fn render(&self, page: &mut Page) {
        for Scaling { set, replicas, added, is_raised } in &self.sets {
            let (verb, raised) = (if *is_raised { "has been" } else { "is first" }, replicas.saturating_add(*added));
            page.line(format!("{set} {verb} scaled from {replicas} to {raised}, and at the end back to {replicas}."));
        }
        if !self.without_a_set.is_empty() {
            let nodes = some_of(&self.without_a_set);
            page.styled(CAUTION, "Note:").line(format!(" In no set of workers, and so without a spare: {nodes}."));
        }
        for caution in &self.cautions {
            page.styled(CAUTION, "Note:").line(format!(" {caution}"));
        }
        page.end();
    }
}
