//! Spare machines: borrowed before the first node starts, and given back once the scheduler has nothing left to do.
//!
//! ```text
//! no surge ─► raised ─► spares Ready ─► (the upgrade) ─► drained ─► marked ─► lowered ─► gone ─► no surge
//! ```
//!
//! Each step is read off the set, its Machines and their Nodes, so any run takes the next one, whatever its goal.

mod borrow;
mod give_back;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use borrow::{obstacle, shortfall, wanted};
use refit_model::{
    ledger::{Failure, FailureKind},
    progress::{RolloutProgress, Wait},
    surge::{MachineOrder, MachineSet, OWN_MARK, SPARE_MACHINES, Surge},
};

use self::give_back::Return;
use crate::{Action, Decision, Memory, Situation, Standing};

/// Adds to the scheduler's decision. One that `is_over` does not stand until every set is as it was.
pub fn amend(at: &Situation<'_>, is_over: bool, decision: &mut Decision, memory: &mut Memory) {
    let spares = &at.snapshot.spares;
    let has_failed = at.ledger.failures.iter().any(|failure| failure.kind == FailureKind::SparesLeft);
    let pause = at.brake().filter(|brake| *brake != Wait::Aborting);
    let since = *memory.giving_back_since.get_or_insert(at.now);
    let gives_back = is_over && !has_failed && pause.is_none();

    let mut back = Return::new(at, memory, since);
    if spares.unread.is_none() {
        let surged = spares.sets.iter().filter_map(|set| Some((set, set.current_surge(at.snapshot)?)));
        surged.for_each(|(set, surge)| back.attend(set, surge, gives_back));
        let raised = borrow::raise(at, decision);
        let sets = spares.sets.iter().filter(|set| set.surge.is_some()).map(|set| &set.id);
        decision.ledger.borrowed.sets = sets.chain(raised.iter().map(MachineOrder::set)).cloned().collect();
        back.actions.extend(raised.into_iter().map(Action::Machines));
    }
    let Return { actions, drains, nodes, wait, failure, .. } = back;
    let (is_draining, uncordons) = (!nodes.is_empty(), actions.iter().any(|it| matches!(it, Action::Uncordon { .. })));
    decision.ledger.borrowed.drains = drains;
    decision.ledger.progress.nodes.extend(nodes);
    decision.actions.extend(actions);

    let left = &decision.ledger.borrowed.sets;
    if !is_over || left.is_empty() {
        memory.giving_back_since = None;
        return;
    }
    decision.focus.extend(spares.nodes.keys().cloned());
    let deadline = at.policy.deadlines.spares;
    let is_overdue = memory.is_overdue(since, deadline, at.now);
    let problem = spares.unread.clone().or(wait).unwrap_or_default();
    let failure = failure.or_else(|| is_overdue.then(|| format!("after {deadline:#}, {problem}")));
    let failure = failure.filter(|_| gives_back);
    // A drain has a deadline of its own, and a pause has none.
    if is_draining || pause.is_some() || failure.is_some() {
        memory.giving_back_since = None;
    }
    let waiting = Some(if has_failed { Wait::Halted } else { pause.unwrap_or(Wait::Spares { problem }) });
    let (name, total) = (SPARE_MACHINES.to_owned(), left.len());
    decision.ledger.progress.rollouts.push(RolloutProgress {
        name: name.clone(),
        total,
        waiting,
        ..Default::default()
    });
    let failure = failure.map(|message| Failure { kind: FailureKind::SparesLeft, rollout: name, host: None, message });
    decision.ledger.failures.extend(failure);
    decision.standing = if has_failed && (!uncordons || is_overdue) { Standing::Halted } else { Standing::Working };
}

/// Why the set, if it were scaled down now, might remove another machine than the spares.
fn rival(set: &MachineSet, surge: &Surge) -> Option<String> {
    let id = &set.id;
    let of_machine =
        set.machines.iter().filter(|(name, _)| !surge.spares.contains_key(*name)).find_map(|(name, it)| {
            let (state, remedy) = match &it.failure {
                _ if it.is_deleting => ("is being deleted".to_owned(), "wait for that"),
                Some(failure) => (format!("has failed ({failure})"), "delete it"),
                None => {
                    it.mark.as_ref().map(|_| ("is marked for deletion".to_owned(), "delete it, or remove the mark"))?
                }
            };
            Some(format!("machine {name} {state}, and {id} would remove it in place of a spare; {remedy}"))
        });
    let owners: BTreeSet<_> = set.machines.values().map(|machine| &machine.owner).collect();
    of_machine.or_else(|| {
        (owners.len() > 1 || set.vacancies() < 0)
            .then(|| format!("{id} is replacing or removing machines of its own; wait for that"))
    })
}

fn scale(set: &MachineSet, replicas: u32, surge: Option<Surge>) -> MachineOrder {
    MachineOrder::Scale { set: set.id.clone(), revision: set.revision.clone(), replicas, surge }
}

/// The order that marks a machine, or takes refit's own mark off it. `None` if it is so already.
fn mark(set: &MachineSet, name: &str, is_marked: bool) -> Option<MachineOrder> {
    let machine = set.machines.get(name)?;
    let is_due = if is_marked { machine.mark.is_none() } else { machine.mark.as_deref() == Some(OWN_MARK) };
    let (set, revision) = (set.id.clone(), machine.revision.clone());
    is_due.then(|| MachineOrder::Mark { set, machine: name.to_owned(), revision, is_marked })
}

/// Why the last write to a set or its machines was denied.
fn denial(set: &MachineSet, memory: &Memory) -> Option<String> {
    memory.errors.get(&set.id.to_string()).cloned()
}
