//! Emptying a node.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use refit_drain::{Budgets, Verdict, verdict};
use refit_model::{
    jobs::{DrainOptions, Removal},
    ledger::{Evicted, Slot},
    pod::Pod,
    progress::Wait,
    rollout::Disruption,
    text::some_of,
};

use crate::{Action, Memory, Situation, availability::Availability, slot::Holder};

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

pub(crate) fn next(&Holder { node, slot, work, at, availability, .. }: &Holder<'_>, memory: &Memory) -> Drain {
    let of_jobs = work.and_then(|(rollout, _)| Some(&rollout.jobs.as_ref()?.drain));
    let plain = DrainOptions { policy: at.policy.drain, ..DrainOptions::default() };
    let options = of_jobs.unwrap_or(&plain);
    // Someone has uncordoned it since, and the pods that came meanwhile came by right.
    if !node.unschedulable && slot.newest_pod.is_some() {
        return Drain::Record(Slot { newest_pod: None, ..slot.clone() });
    }
    let empties = work.is_none_or(|(_, target)| target.disruption == Disruption::Drain);
    let is_left_behind = |pod: &Pod| {
        pod.terminating && options.gives_up_on_terminating.is_some_and(|it| at.now.duration_since(slot.since) > it)
    };
    let pods = at.snapshot.pods_on(&node.name).filter(|pod| slot.newest_pod.is_none_or(|newest| pod.created <= newest));
    let mut leaving = Vec::new();
    for pod in pods.filter(|pod| empties && options.pods.matches(&pod.labels) && !is_left_behind(pod)) {
        match verdict(pod, at.snapshot, options.policy) {
            Verdict::Stays if options.objects_to_daemon_sets && pod.daemon_set().is_some() => {
                return Drain::Impossible(format!(
                    "pod {} is a DaemonSet's; spec.drain.ignoreDaemonSets allows that",
                    pod.name
                ));
            }
            Verdict::Stays => {}
            Verdict::Goes => leaving.push(pod),
            Verdict::Objects(objection) => {
                let option = if of_jobs.is_some() { objection.field() } else { objection.flag() };
                return Drain::Impossible(format!("pod {} {objection}; {option} allows that", pod.name));
            }
        }
    }
    let (removal, budgets) = (options.removal, availability.budgets());
    if let Some(reason) =
        leaving.iter().filter(|_| !removal.bypasses_budgets).find_map(|pod| overlapping_budgets(pod, budgets))
    {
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
    let evictions = unevicted().filter(|pod| is_due(pod, budgets, at, memory)).cloned();
    let evictions = evictions
        .map(|pod| if removal == Removal::default() { Action::Evict { pod } } else { Action::Remove { pod, removal } });
    let wait = unevicted().filter(|_| !removal.bypasses_budgets).find_map(|pod| obstacle(pod, budgets, memory));
    let wait = wait.unwrap_or_else(|| Wait::PodsLeaving { pod: first.name.clone(), others: leaving.len() - 1 });
    Drain::Going(wait, evictions.collect())
}

fn overlapping_budgets<'a>(pod: &'a Pod, budgets: &Budgets<'a>) -> Option<String> {
    let budgets: Vec<String> = budgets.of(pod).map(|(name, _)| name.to_string()).collect();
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

fn is_due<'a>(pod: &'a Pod, budgets: &Budgets<'a>, at: &Situation<'_>, memory: &Memory) -> bool {
    let Some((refused, _)) = memory.refused_evictions.get(&pod.uid) else { return true };
    let budget_opened = budgets.of(pod).next().is_some() && budgets.holding(pod).is_none();
    budget_opened || at.now.duration_since(*refused).abs() >= RETRY_EVERY
}

fn obstacle<'a>(pod: &'a Pod, budgets: &Budgets<'a>, memory: &Memory) -> Option<Wait> {
    match budgets.holding(pod) {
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
