//! Emptying a node.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use refit_drain::{Verdict, budgets_of, holding_budget, verdict};
use refit_model::{
    ledger::{Evicted, Slot},
    node::Node,
    pod::Pod,
    progress::Wait,
    text::some_of,
};

use crate::{Action, Memory, Situation, availability::Availability};

/// A refused eviction is tried again this often, as kubectl does, and at once when its budget is seen to open.
const RETRY_EVERY: SignedDuration = SignedDuration::from_secs(5);

pub(crate) enum Drain {
    /// The slot with what must be on record before any eviction.
    Record(Slot),
    Going(Wait, Vec<Action>),
    Empty,
    /// Waiting would not help.
    Impossible(String),
}

pub(crate) fn next(
    node: &Node,
    slot: &Slot,
    at: &Situation<'_>,
    availability: &Availability<'_>,
    memory: &Memory,
) -> Drain {
    // Someone has uncordoned it since, and the pods that came meanwhile came by right.
    if !node.unschedulable && slot.newest_pod.is_some() {
        return Drain::Record(Slot { newest_pod: None, ..slot.clone() });
    }
    let mut leaving = Vec::new();
    for pod in at.snapshot.pods_on(&node.name).filter(|pod| slot.newest_pod.is_none_or(|newest| pod.created <= newest))
    {
        match verdict(pod, at.snapshot, at.policy.drain) {
            Verdict::Stays => {}
            Verdict::Goes => leaving.push(pod),
            Verdict::Objects(objection) => {
                return Drain::Impossible(format!("pod {} {objection}; {} allows that", pod.name, objection.flag()));
            }
        }
    }
    if let Some(reason) = leaving.iter().find_map(|pod| overlapping_budgets(pod, at)) {
        return Drain::Impossible(reason);
    }
    if !node.unschedulable {
        let cordon = Action::Cordon { node: node.clone(), claim: slot.rollout.clone() };
        return Drain::Going(Wait::Cordon { error: memory.errors.get(&node.name).cloned() }, vec![cordon]);
    }
    let Some(first) = leaving.first() else { return Drain::Empty };
    if let Some(slot) = with_record_of(&leaving, slot, at, availability) {
        return Drain::Record(slot);
    }

    let unevicted = || leaving.iter().copied().filter(|pod| !pod.terminating);
    let evictions = unevicted().filter(|pod| is_due(pod, at, memory)).map(|pod| Action::Evict { pod: pod.clone() });
    let wait = unevicted().find_map(|pod| obstacle(pod, at, memory));
    let wait = wait.unwrap_or_else(|| Wait::PodsLeaving { pod: first.name.clone(), others: leaving.len() - 1 });
    Drain::Going(wait, evictions.collect())
}

fn overlapping_budgets(pod: &Pod, at: &Situation<'_>) -> Option<String> {
    let budgets: Vec<String> = budgets_of(pod, at.snapshot).map(|(name, _)| name.to_string()).collect();
    (budgets.len() > 1).then(|| {
        format!("pod {} is under more than one budget ({}), so it can never be evicted", pod.name, some_of(&budgets))
    })
}

/// `None` if the slot knows all that it needs to of these pods.
fn with_record_of(leaving: &[&Pod], slot: &Slot, at: &Situation<'_>, availability: &Availability<'_>) -> Option<Slot> {
    let unrecorded: BTreeSet<_> = leaving
        .iter()
        .filter(|pod| !pod.is_finished())
        .filter_map(|pod| pod.controller.as_ref())
        .filter(|workload| at.snapshot.workloads.contains_key(workload))
        .filter(|workload| !slot.evicted.iter().any(|evicted| evicted.workload == **workload))
        .collect();
    if unrecorded.is_empty() && slot.newest_pod.is_some() {
        return None;
    }
    let mut slot = slot.clone();
    slot.newest_pod = slot.newest_pod.or(leaving.iter().map(|pod| pod.created).max());
    for workload in unrecorded {
        slot.evicted.push(Evicted { workload: workload.clone(), available_before: availability.of(workload) });
    }
    Some(slot)
}

fn is_due(pod: &Pod, at: &Situation<'_>, memory: &Memory) -> bool {
    let Some((refused, _)) = memory.refused_evictions.get(&pod.uid) else { return true };
    let budget_opened = budgets_of(pod, at.snapshot).next().is_some() && holding_budget(pod, at.snapshot).is_none();
    budget_opened || at.now.duration_since(*refused) >= RETRY_EVERY
}

fn obstacle(pod: &Pod, at: &Situation<'_>, memory: &Memory) -> Option<Wait> {
    match holding_budget(pod, at.snapshot) {
        Some((name, budget)) => Some(Wait::DisruptionBudget {
            pod: pod.name.clone(),
            budget: name.clone(),
            healthy: budget.current_healthy,
            needed: budget.desired_healthy,
        }),
        None => {
            let (_, message) = memory.refused_evictions.get(&pod.uid)?;
            Some(Wait::EvictionRefused { pod: pod.name.clone(), message: message.clone() })
        }
    }
}
