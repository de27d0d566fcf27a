//! Jobs and failures that the ledger does not account for, or no longer should.

use refit_model::{
    Snapshot,
    jobs::{JobPart, JobState},
    ledger::{Ledger, Phase, Slot},
    node::Node,
};

use crate::{
    Board, Job, Scene,
    board::is_done,
    names::{HOSTNAME_LABEL, rollout_of},
};

enum Fate {
    Leave,
    Adopt,
    Delete,
}

/// Forgets the failures of Plans that have changed, and gives slots to Jobs that run without one. Returns the Jobs to
/// delete.
pub fn sort_out<'a>(board: &'a Board, snapshot: &Snapshot, ledger: &mut Ledger, now: jiff::Timestamp) -> Vec<&'a Job> {
    let editions = std::mem::take(&mut ledger.editions);
    ledger.failures.retain(|failure| {
        let Some(plan) = rollout_of(&failure.rollout) else { return true };
        let Some(entry) = board.entries.get(plan) else { return false };
        // A Secret or a channel that is away for a moment is no request for another try.
        if entry.latest.is_none() {
            return true;
        }
        let is_gone = |host: &String| entry.due(snapshot).iter().all(|node| node.name != *host);
        board.entry_of(&failure.rollout).is_some()
            && editions.get(entry.plan.name()).is_none_or(|edition| *edition == entry.edition())
            && !failure.host.as_ref().is_some_and(is_gone)
    });
    for entry in ledger.failures.iter().filter_map(|failure| board.entries.get(rollout_of(&failure.rollout)?)) {
        let name = entry.plan.name();
        ledger.editions.insert(name.to_owned(), editions.get(name).cloned().unwrap_or_else(|| entry.edition()));
    }

    let mut doomed = Vec::new();
    for job in &board.jobs {
        let Some(node) = snapshot.nodes.get(&job.node) else { continue };
        match fate(board, job, node, Scene { snapshot, ledger, now }) {
            Fate::Leave => {}
            Fate::Adopt => ledger.slots.extend([(job.node.clone(), Slot::new(&job.rollout(), Phase::Applying, now))]),
            Fate::Delete => doomed.push(job),
        }
    }
    doomed
}

fn fate(board: &Board, job: &Job, node: &Node, scene: Scene<'_>) -> Fate {
    let (rollout, slot) = (job.rollout(), scene.ledger.slots.get(&job.node));
    let delete_if = |is_doomed| if is_doomed { Fate::Delete } else { Fate::Leave };
    if let Some(slot) = slot.filter(|slot| slot.rollout == rollout) {
        let own_phase = if job.part == JobPart::Prepare { Phase::Preparing } else { Phase::Applying };
        // A person has mended the Plan while its Job was failing, so the next try is of the new one.
        let is_failing =
            matches!(job.state, JobState::Failed(_)) || job.is_running() && !job.is_ready && job.failed_pods > 0;
        let is_outdated =
            job.edition.is_some() && board.entry_of(&rollout).is_some_and(|it| Some(it.edition()) != job.edition);
        return delete_if(if slot.phase == own_phase { is_failing && is_outdated } else { job.is_running() });
    }
    let (entry, is_due) = (board.entry_of(&rollout), !is_done(node, &job.plan, &job.hash));
    if job.is_running() {
        // It has done nothing yet, and its slot might be the very one that the other Plan needs.
        let only_waits = job.is_foreign
            && !job.is_ready
            && !node.unschedulable
            && entry.is_none_or(|entry| board.awaited_plan(entry, scene).is_some());
        return match slot {
            _ if only_waits || !is_due || !job.is_released || job.part == JobPart::Prepare => Fate::Delete,
            Some(_) => Fate::Leave,
            None => Fate::Adopt,
        };
    }
    let Some(entry) = entry.filter(|_| is_due) else { return Fate::Leave };
    let hostname = node.labels.get(HOSTNAME_LABEL).unwrap_or(&node.name);
    let is_uncounted = job.is_foreign && entry.plan.status.applying.iter().flatten().any(|host| host == hostname);
    match scene.ledger.failures_of(&job.node).any(|failure| failure.rollout == rollout) {
        // Its pods have the logs.
        true => Fate::Leave,
        false if is_uncounted && slot.is_none() => Fate::Adopt,
        false => delete_if(!is_uncounted),
    }
}
