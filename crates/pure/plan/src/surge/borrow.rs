//! Which sets get spares, and whether those are there yet.

use std::collections::BTreeSet;

use refit_distro::releases::kubelet_lag_allowed;
use refit_model::{
    Snapshot, Version,
    ledger::Ledger,
    progress::Wait,
    rollout::{Disruption, Rollout},
    surge::{MachineOrder, MachineSet, Member, Surge},
};

use super::{denial, rival, scale};
use crate::{Decision, Memory, Situation, is_done};

/// The sets that have a node yet to be drained. None without `--surge`.
pub fn wanted<'a>(snapshot: &'a Snapshot, rollouts: &[Rollout], ledger: &Ledger) -> Vec<&'a MachineSet> {
    let work = rollouts.iter().flat_map(|rollout| rollout.targets.iter().map(move |target| (rollout, target)));
    let drained = work.filter(|(rollout, target)| {
        snapshot.spares.covered.contains(&target.host)
            && target.disruption == Disruption::Drain
            && !snapshot.skipped.contains(&target.host)
            && !is_done(rollout, target, snapshot, ledger)
    });
    let drained: BTreeSet<_> = drained.map(|(_, target)| &target.host).collect();
    snapshot.spares.sets.iter().filter(|set| set.nodes().any(|node| drained.contains(node))).collect()
}

/// Why a set that has no surge is not given one.
pub fn obstacle(set: &MachineSet, snapshot: &Snapshot, rollouts: &[Rollout]) -> Option<String> {
    let of_template =
        || Some(format!("the template of {} {}", set.id, skew(set.template.as_ref()?, snapshot, rollouts)?));
    rival(set, &Surge::default()).or_else(of_template)
}

/// What no node starts without. For [`Memory::spares`].
pub fn shortfall(at: &Situation<'_>, memory: &Memory) -> Option<Wait> {
    let of_set = |set: &MachineSet| match set.current_surge(at.snapshot) {
        None => obstacle(set, at.snapshot, at.rollouts)
            .or_else(|| denial(set, memory))
            .or_else(|| Some(format!("scaling {} up from {}", set.id, set.replicas))),
        Some(surge) => missing_spare(set, &surge, at),
    };
    let problem = wanted(at.snapshot, at.rollouts, at.ledger).into_iter().find_map(of_set)?;
    Some(Wait::Spares { problem: at.snapshot.spares.unread.clone().unwrap_or(problem) })
}

/// Only once spares are all that a node waits for, so that none is paid for during a pause or a halt.
pub(super) fn raise(at: &Situation<'_>, decision: &Decision) -> Vec<MachineOrder> {
    if !decision.ledger.progress.rollouts.iter().any(|it| matches!(it.waiting, Some(Wait::Spares { .. }))) {
        return Vec::new();
    }
    // This very decision may have left nodes out.
    let snapshot = Snapshot { skipped: &at.snapshot.skipped | &decision.ledger.skipped, ..at.snapshot.clone() };
    let mut sets = wanted(&snapshot, at.rollouts, at.ledger);
    sets.retain(|set| set.surge.is_none());
    if sets.iter().any(|set| obstacle(set, at.snapshot, at.rollouts).is_some()) {
        return Vec::new();
    }
    let order = |set: &MachineSet| {
        let (added, others) = (at.policy.surge, set.machines.keys().cloned().collect());
        let surge = Surge { replicas_before: set.replicas, added, others, ..Surge::default() };
        scale(set, set.replicas.saturating_add(added), Some(surge))
    };
    sets.into_iter().map(order).collect()
}

fn missing_spare(set: &MachineSet, surge: &Surge, at: &Situation<'_>) -> Option<String> {
    let (id, raised) = (&set.id, surge.replicas_before.saturating_add(surge.added));
    if surge.is_lowered {
        return Some(format!("{id} is still removing its earlier spares"));
    }
    // To raise it again would be to fight an autoscaler, or a person.
    if set.replicas < raised {
        return Some(format!(
            "something else has scaled {id} down to {}; scale it to {raised}, or go on with --surge 0",
            set.replicas
        ));
    }
    let spares = set.live_spares(surge);
    let of_machine = spares.iter().find_map(|(name, it)| Some(format!("spare machine {name} {}", unfit(it, at)?)));
    of_machine.or_else(|| {
        (spares.len() < surge.added as usize && set.vacancies() > 0)
            .then(|| format!("{id} has made {} of {} spare machines", spares.len(), surge.added))
    })
}

fn unfit(machine: &Member, at: &Situation<'_>) -> Option<String> {
    if let Some(failure) = &machine.failure {
        return Some(format!("has failed ({failure}); delete it, and its set makes another"));
    }
    match machine.node.as_ref().and_then(|name| at.snapshot.spares.nodes.get(name)) {
        None => Some("has no node yet".to_owned()),
        Some(node) if !node.ready => Some(format!("has the node {}, which is not Ready", node.name)),
        Some(node) if node.unschedulable => Some(format!("has the node {}, which is cordoned", node.name)),
        Some(node) => skew(node.kubelet.as_ref()?, at.snapshot, at.rollouts),
    }
}

/// A spare is never upgraded, so its kubelet has to suit the API servers now and afterwards.
fn skew(kubelet: &Version, snapshot: &Snapshot, rollouts: &[Rollout]) -> Option<String> {
    let running = snapshot.api_server_versions().map(|(_, version)| version);
    let mut servers = running.chain(rollouts.iter().flat_map(|rollout| &rollout.proof.api_server));
    let server = servers.find(|server| {
        kubelet.minors_ahead_of(server) > 0 || server.minors_ahead_of(kubelet) > kubelet_lag_allowed(kubelet)
    })?;
    Some(format!("is at {kubelet}, which may not run under an API server at {server}; change the set's template"))
}
