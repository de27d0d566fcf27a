//! How many pods each workload has available, and which budgets guard them.

use std::cell::OnceCell;

use foldhash::HashMap;
use refit_drain::Budgets;
use refit_model::{Snapshot, pod::Controller};

/// Counts when first asked. That is a pass over all pods, which the slots of one decision share.
pub(crate) struct Availability<'a> {
    snapshot: &'a Snapshot,
    counts: OnceCell<HashMap<&'a Controller, u32>>,
    budgets: OnceCell<Budgets<'a>>,
}

impl<'a> Availability<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, counts: OnceCell::new(), budgets: OnceCell::new() }
    }

    pub fn of(&self, workload: &Controller) -> u32 {
        self.counts.get_or_init(|| self.count()).get(workload).copied().unwrap_or(0)
    }

    pub fn budgets(&self) -> &Budgets<'a> {
        self.budgets.get_or_init(|| Budgets::new(self.snapshot))
    }

    fn count(&self) -> HashMap<&'a Controller, u32> {
        let mut counts = HashMap::default();
        for workload in self.snapshot.all_pods().filter(|pod| pod.is_available()).flat_map(|pod| &pod.controller) {
            *counts.entry(workload).or_default() += 1;
        }
        counts
    }
}
