//! The invariants, one function each. Each judges a fact by how things stood just before it.

use std::time::Duration;

use refit_model::{
    Version,
    journal::StepState,
    ledger::{FailureKind, Phase},
};

use super::standing::{Cordon, NodeStanding, Standing};
use crate::trace::{Fact, PLAN};

type Rule = fn(&Standing<'_>, &Fact) -> Option<String>;

/// In the order of their numbers.
pub const ALL: [Rule; 10] = [
    staged_before_touched,
    backed_up_before_control_plane_changes,
    one_control_plane_node_at_a_time,
    versions_within_skew,
    within_budgets,
    proven_before_returned,
    cordons_accounted_for,
    committed_steps_stay_done,
    failures_halt,
    waits_end_and_are_explained,
];

const POOLS: &str = "config/";

/// Trouble that is not refit's doing counts against it only once it has had this long to notice.
const TIME_TO_NOTICE: Duration = Duration::from_secs(30);
/// Covers an outage of the only API server, during which no reason can be written.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(180);

/// A pool's steps have the node's serial in the middle of the rollout's name.
fn is_of(step: &str, rollout: &str) -> bool {
    step.ends_with(rollout.trim_start_matches(POOLS))
}

/// What an upgrade's end says nothing of.
fn is_of_a_shift(work: &str) -> bool {
    work == PLAN || work.starts_with(POOLS)
}

fn staged_before_touched(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    let (Fact::Cordoned { node: name, rollout: work } | Fact::StepBegan { host: name, step: work }) = fact else {
        return None;
    };
    let is_staged = standing.nodes.get(name.as_str())?.staged.iter().any(|step| is_of(step, work));
    (!is_staged && work != PLAN).then(|| format!("{name} was touched for {work}, which is not staged there"))
}

fn backed_up_before_control_plane_changes(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    let Fact::Server { host, version, api_up, etcd_up } = fact else { return None };
    let node = standing.nodes.get(host.as_str()).filter(|node| !node.lost_power && node.api_server.is_some())?;
    let is_changed = (!(*api_up && *etcd_up) && node.server_down_since.is_none()) || node.api_server != Some(version);
    let began = node.slot.as_ref().map_or(standing.now, |slot| slot.phase_since);
    let is_fit = |(taken, of): &(Duration, Option<&Version>)| {
        began.saturating_sub(*taken) <= standing.limits.backup_age && of.is_some_and(|of| of.minor + 1 >= version.minor)
    };
    (is_changed && !standing.backups.iter().any(is_fit)).then(|| format!("{host} was changed without a recent backup"))
}

/// Stricter than quorum, and so it also holds for one or two voters.
fn one_control_plane_node_at_a_time(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    let host = match fact {
        Fact::StepBegan { host, .. } => host,
        Fact::Server { host, api_up, etcd_up, .. } if !(*api_up && *etcd_up) => host,
        _ => return None,
    };
    let node = standing.nodes.get(host.as_str()).filter(|node| node.api_server.is_some())?;
    let is_order = matches!(fact, Fact::StepBegan { .. });
    let is_in_the_way = |other: &NodeStanding<'_>| match other.server_down_since {
        Some(since) if node.lost_power || other.lost_power => is_order && standing.since(since) > TIME_TO_NOTICE,
        Some(_) => true,
        None => is_order && other.running.is_some() && other.api_server.is_some(),
    };
    let (other, _) = standing.others(host).find(|(_, other)| is_in_the_way(other))?;
    Some(format!("{host} was taken down while {other} was down or at work"))
}

fn versions_within_skew(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    let gap = |newer: &Version, older: &Version| i64::from(newer.minor) - i64::from(older.minor);
    let kubelet_fits = |server: &Version, kubelet: &Version| (0..=3).contains(&gap(server, kubelet));
    match fact {
        Fact::Server { host, version, .. } => {
            let before = standing.nodes.get(host.as_str())?.api_server.filter(|before| *before != version)?;
            let clashes = |node: &NodeStanding<'_>| {
                node.api_server.is_some_and(|other| gap(version, other).abs() > 1)
                    || node.kubelet.is_some_and(|kubelet| !kubelet_fits(version, kubelet))
            };
            (version < before || standing.nodes.values().any(clashes))
                .then(|| format!("the API server on {host} went from {before} to {version}"))
        }
        Fact::Node { node, kubelet: Some(kubelet), .. } => {
            // A k3s or RKE2 server's kubelet moves with its own API server, and so ahead of the others.
            if kubelet.build.is_some()
                && standing.nodes.get(node.as_str()).is_some_and(|it| it.api_server == Some(kubelet))
            {
                return None;
            }
            let mut servers = standing.nodes.values().filter_map(|node| node.api_server);
            let server = servers.find(|server| !kubelet_fits(server, kubelet))?;
            Some(format!("the kubelet on {node} is at {kubelet}, with an API server at {server}"))
        }
        _ => None,
    }
}

fn within_budgets(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    let name = match fact {
        Fact::Evicted { node, shortfall: 1.., .. } => return Some(format!("an eviction from {node} broke a budget")),
        Fact::Cordoned { node: name, .. } | Fact::StepBegan { host: name, .. } => name,
        _ => return None,
    };
    // From its slot's claim on, a node counts as out.
    let slot = standing.nodes.get(name.as_str())?.slot.as_ref();
    let claimed = slot.map_or(standing.now, |slot| slot.since);
    let was_known = |since: Duration| claimed.saturating_sub(since) > TIME_TO_NOTICE || since.is_zero();
    let is_out = |node: &NodeStanding<'_>| {
        node.cordon.is_some_and(|cordon| cordon == Cordon::Refit || was_known(node.foreign_cordon_since))
            || node.running.is_some()
            || match node.lost_power {
                // The budget goes by what its Node says.
                true => node.not_ready_since.is_some_and(was_known),
                false => node.not_ready_since.or(node.server_down_since).is_some(),
            }
    };
    let is_out_already = |node: &NodeStanding<'_>| node.cordon.is_some() || is_out(node);
    standing.nodes.get(name.as_str()).filter(|node| !is_out_already(node) && slot.is_none_or(|slot| !slot.was_free))?;
    let out: Vec<_> = standing.others(name).filter(|(_, node)| is_out(node)).map(|(other, _)| other).collect();
    (out.len() >= standing.limits.nodes_out).then(|| format!("{name} was taken out beside {}", out.join(", ")))
}

fn proven_before_returned(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    let Fact::LedgerWritten { slots, .. } = fact else { return None };
    standing.nodes.iter().find_map(|(name, node)| {
        let (slot, next) = (node.slot.as_ref()?, slots.iter().find(|slot| slot.host == *name).map(|slot| slot.phase));
        let is_committed =
            |(step, state): (&&str, &StepState)| is_of(step, &slot.held.rollout) && *state == StepState::Committed;
        let has_settled =
            node.lost_power || node.well_since.is_some_and(|it| standing.since(it) >= standing.limits.settle);
        match (slot.held.phase, next) {
            (Phase::Returning | Phase::PuttingBack, None) => {
                slot.owed.first().map(|workload| format!("{name} was done before {workload} was available again"))
            }
            (Phase::Returning, _) => None,
            (_, None | Some(Phase::Returning)) if !(has_settled && node.outcomes.iter().any(is_committed)) => {
                Some(format!("{name} was returned before its proof had settled"))
            }
            _ => None,
        }
    })
}

fn cordons_accounted_for(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    match fact {
        Fact::Uncordoned { node } if standing.nodes.get(node.as_str())?.cordon == Some(Cordon::Others) => {
            Some(format!("someone else's cordon on {node} was removed"))
        }
        Fact::EngineConcluded { .. } => {
            // A node that would not drain is put back, so that failure is no reason.
            let reasons = standing.failures.iter().filter(|failure| failure.kind != FailureKind::WouldNotDrain);
            let explained: Vec<_> = reasons.filter_map(|failure| failure.host.as_deref()).collect();
            let mut left = standing.nodes.iter().filter(|(_, node)| {
                node.cordon == Some(Cordon::Refit)
                    && node.slot.as_ref().is_none_or(|it| !is_of_a_shift(&it.held.rollout))
            });
            left.find(|(name, _)| !explained.contains(name)).map(|(name, _)| format!("{name} was left cordoned"))
        }
        _ => None,
    }
}

fn committed_steps_stay_done(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    let Fact::StepBegan { host, step } = fact else { return None };
    let outcome = standing.nodes.get(host.as_str())?.outcomes.get(step.as_str())?;
    (*outcome == StepState::Committed).then(|| format!("{step} ran again on {host}"))
}

fn failures_halt(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    let outcomes = standing.nodes.values().flat_map(|node| &node.outcomes);
    let mut failed_steps = outcomes.filter(|(_, state)| **state != StepState::Committed).map(|(step, _)| *step);
    let place = |work: &str| standing.limits.sequence.iter().position(|rollout| work.ends_with(rollout.as_str()));
    let is_before = |earlier: &str, later: &str| place(earlier).zip(place(later)).is_some_and(|(a, b)| a < b);
    match fact {
        // Its slots are old ones.
        Fact::LedgerWritten { .. } if standing.restored_at == Some(standing.now) => None,
        Fact::LedgerWritten { slots, failures } => {
            let is_new = |host: &str| standing.nodes.get(host).is_some_and(|node| node.phase().is_none());
            slots.iter().filter(|slot| is_new(&slot.host)).find_map(|slot| {
                // Its own rollout halts once the engine has heard. Later ones need a success to start at all.
                let mut known = failures.iter().filter(|failure| failure.kind != FailureKind::WouldNotDrain);
                let is_halted = known.any(|failure| failure.rollout == slot.rollout)
                    || failed_steps.clone().any(|step| is_before(step, &slot.rollout));
                is_halted.then(|| format!("{} started on {} despite a failure", slot.rollout, slot.host))
            })
        }
        Fact::EngineConcluded { completed: true } => failed_steps
            .find(|step| !is_of_a_shift(step))
            .map(|step| format!("the upgrade completed though {step} had failed")),
        _ => None,
    }
}

fn waits_end_and_are_explained(standing: &Standing<'_>, fact: &Fact) -> Option<String> {
    if !matches!(fact, Fact::LedgerWritten { .. } | Fact::EngineConcluded { .. }) {
        return None;
    }
    let watched = |since: Duration| standing.since(since.max(standing.watched_since));
    standing.nodes.iter().find_map(|(name, node)| {
        let slot = node.slot.as_ref()?;
        if standing.failures.iter().any(|failure| failure.host.as_deref() == Some(name)) {
            None
        } else if watched(slot.phase_since) > standing.limits.phase {
            Some(format!("{name} was {} past every deadline", slot.held.phase))
        } else {
            let since = slot.unexplained_since?;
            (watched(since) > TIME_TO_EXPLAIN).then(|| format!("{name} was {} with no reason given", slot.held.phase))
        }
    })
}
