//! What the eviction API will say, as far as the budgets' last status tells. The server has the last word.

use std::collections::BTreeSet;

use foldhash::HashMap;
use refit_model::{
    Snapshot,
    pod::{Budget, ObjectName, Pod, PodPhase},
};

type Named<'a> = (&'a ObjectName, &'a Budget);
type Label<'a> = (&'a str, &'a str);

/// Finds a pod's budgets without trying every selector of its namespace.
#[derive(Default)]
pub struct Budgets<'a> {
    /// By namespace, and by a label that the selector asks for. One that names no value is under `None`.
    filed: HashMap<(&'a str, Option<Label<'a>>), Vec<Named<'a>>>,
}

impl<'a> Budgets<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut budgets = Self::default();
        for (name, budget) in snapshot.budgets.iter() {
            let mut file = |label| budgets.filed.entry((&name.namespace, label)).or_default().push((name, budget));
            match budget.selector.as_ref().map(|selector| selector.choices().next()) {
                Some(Some((key, values))) => {
                    BTreeSet::from_iter(values).into_iter().for_each(|value| file(Some((key, value.as_str()))))
                }
                Some(None) => file(None),
                None => {}
            }
        }
        budgets
    }

    /// Those that guard the pod. The server refuses every eviction of a pod that has more than one.
    pub fn of(&self, pod: &'a Pod) -> impl Iterator<Item = Named<'a>> {
        let labels = pod.labels.iter().map(Some).chain([None]).filter(|_| can_be_guarded(pod));
        let filed = labels.filter_map(|label| self.filed.get(&(&*pod.name.namespace, label))).flatten().copied();
        filed.filter(|(_, budget)| budget.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels)))
    }

    /// The one that would refuse this pod's eviction now.
    pub fn holding(&self, pod: &'a Pod) -> Option<Named<'a>> {
        self.of(pod).find(|(_, budget)| refuses(budget, pod))
    }
}

/// The server asks no budget about any other pod.
pub(crate) fn can_be_guarded(pod: &Pod) -> bool {
    !(pod.phase == PodPhase::Pending || pod.is_finished() || pod.terminating)
}

pub(crate) fn refuses(budget: &Budget, pod: &Pod) -> bool {
    let intact = budget.desired_healthy > 0 && budget.current_healthy >= budget.desired_healthy;
    let goes_free = !pod.ready && (budget.always_evicts_unhealthy || intact);
    !goes_free && budget.disruptions_allowed == 0
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use refit_model::labels::Selector;

    use super::*;

    #[test]
    fn an_exhausted_budget_holds_only_the_pods_that_it_counts_on() {
        let held = |pod: &Pod, budget: &Budget| {
            let budgets = Arc::new([(ObjectName::new("db", "all"), budget.clone())].into());
            Budgets::new(&Snapshot { budgets, ..Snapshot::default() }).holding(pod).is_some()
        };
        let exhausted =
            Budget { selector: Some(Selector::default()), current_healthy: 1, desired_healthy: 1, ..Budget::default() };
        let broken = Budget { current_healthy: 0, ..exhausted.clone() };
        let ready = Pod { name: ObjectName::new("db", "a"), phase: PodPhase::Running, ready: true, ..Pod::default() };
        let unready = Pod { ready: false, ..ready.clone() };

        assert!(held(&ready, &exhausted));
        assert!(held(&unready, &broken));
        assert!(!held(&unready, &exhausted));
        assert!(!held(&unready, &Budget { always_evicts_unhealthy: true, ..broken.clone() }));
        assert!(!held(&Pod { phase: PodPhase::Pending, ..unready }, &broken));
        assert!(!held(&ready, &Budget { disruptions_allowed: 1, ..exhausted.clone() }));
        assert!(!held(&ready, &Budget { selector: None, ..exhausted.clone() }));
        assert!(!held(&Pod { name: ObjectName::new("cache", "a"), ..ready }, &exhausted));
    }
}
