//! One drain: evict what the budgets allow, place the replacements, and again until nothing moves.

use super::{
    Drain, Eviction, Misfit, Sequel,
    guards::Guards,
    operators::{is_made_again, releaser},
    roll::Roll,
    scheduler::Scheduler,
};

/// Whether replacements stay where they were placed, once the drain has been played.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moves {
    Undone,
    Kept,
}

pub(super) fn play<'a>(
    node: &'a str,
    machine: usize,
    moves: Moves,
    roll: &Roll<'a>,
    guards: &mut Guards<'a>,
    scheduler: &mut Scheduler<'a, '_>,
) -> Drain<'a> {
    let mut waiting = scheduler.tenants(machine).to_vec();
    waiting.retain(|pod| !roll[*pod].pod.belongs_to_its_node());
    // Pods race for the room that there is. At worst those that no budget waits for come first.
    waiting.sort_by_key(|pod| (!guards.of(*pod).is_empty(), *pod));
    let (mut evicted, mut released) = (Vec::new(), Vec::new());

    for wave in 0.. {
        let before = evicted.len();
        waiting.retain(|&pod| {
            if guards.hold_on(pod, roll[pod]).is_some() {
                let [budget] = *guards.of(pod) else { return true };
                let Some(operator) = releaser(budget, roll[pod], roll) else { return true };
                released.push((budget, operator));
            }
            guards.account(pod, roll[pod], &Sequel::Gone);
            scheduler.relocate(pod, None);
            evicted.push((pod, Eviction { pod: roll[pod], wave, sequel: Sequel::Gone }));
            false
        });
        let mut has_moved = evicted.len() > before;
        for (pod, eviction) in evicted.iter_mut().filter(|(_, it)| !matches!(it.sequel, Sequel::Replaced { .. })) {
            if eviction.pod.pod.controller.is_some() {
                eviction.sequel =
                    scheduler.place(*pod, machine).map_or_else(Sequel::Stranded, |()| Sequel::Replaced { wave });
            } else if is_made_again(eviction.pod) {
                eviction.sequel = Sequel::Stranded(Misfit::Selector);
            }
            has_moved |= matches!(eviction.sequel, Sequel::Replaced { .. });
            guards.account(*pod, eviction.pod, &eviction.sequel);
        }
        if !has_moved {
            break;
        }
    }
    let held = waiting.into_iter().filter_map(|pod| Some((roll[pod], guards.hold_on(pod, roll[pod])?))).collect();

    for (pod, eviction) in &evicted {
        if moves == Moves::Undone || !matches!(eviction.sequel, Sequel::Replaced { .. }) {
            scheduler.relocate(*pod, Some(machine));
        }
        // What is gone for good stays missing from its budget in the drains that follow.
        if eviction.sequel != Sequel::Gone {
            guards.account(*pod, eviction.pod, &Sequel::Replaced { wave: 0 });
        }
    }
    scheduler.vacated = (moves == Moves::Kept).then_some(machine);
    Drain {
        node,
        evictions: evicted.into_iter().map(|(_, eviction)| eviction).collect(),
        held,
        held_in_turn: Vec::new(),
        released,
    }
}
