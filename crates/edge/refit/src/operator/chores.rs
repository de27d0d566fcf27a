//! What a shift works on: the Plans and the pools, under one budget.

use std::collections::BTreeSet;

use refit_engine::{
    Sentinel, ShiftSource,
    world::{ReadError, Write},
};
use refit_model::{Snapshot, jobs::Removal, ledger::Ledger, pod::Pod, policy::Policy, rollout::Rollout};
use refit_plan::JobOrder;

use super::{Operator, plans::Steward, pools::Shift};

pub struct Chores<'a, 'o> {
    operator: &'a Operator<'a>,
    plans: &'a mut Steward<'o>,
    pools: Shift<'a>,
}

impl<'a, 'o> Chores<'a, 'o> {
    pub fn new(operator: &'a Operator<'a>, plans: &'a mut Steward<'o>, policy: &'a Policy) -> Self {
        Self { operator, plans, pools: Shift::new(operator, policy) }
    }

    pub async fn end(self) {
        self.plans.end_shift();
        self.pools.end().await;
    }
}

impl ShiftSource for Chores<'_, '_> {
    fn hosts(&self, snapshot: &Snapshot, ledger: &Ledger) -> BTreeSet<String> {
        self.pools.hosts(snapshot, ledger)
    }

    async fn rollouts(
        &mut self,
        snapshot: &Snapshot,
        unseen: Option<&str>,
        ledger: &mut Ledger,
    ) -> Result<Vec<Rollout>, ReadError> {
        let mut rollouts = self.plans.rollouts(snapshot, unseen, ledger).await?;
        rollouts.extend(self.pools.rollouts(snapshot, unseen, ledger).await?);
        Ok(rollouts)
    }

    fn gate(&self) -> Option<&Sentinel> {
        self.operator.gate.as_ref()
    }

    async fn carry_out(&self, order: &JobOrder) -> Write {
        self.plans.carry_out(order).await
    }

    async fn remove(&self, pod: &Pod, removal: Removal) -> Write {
        self.operator.live.cluster.remove(pod, removal).await
    }

    async fn publish(&mut self, snapshot: &Snapshot, ledger: &Ledger) -> bool {
        self.plans.publish(snapshot, ledger).await
    }
}
