//! How things stand at one point of a trace, from the facts before it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use refit_model::{
    Version,
    journal::StepState,
    ledger::{Failure, Phase},
    pod::Controller,
};

use super::Limits;
use crate::trace::{Fact, HeldSlot};

pub struct Standing<'a> {
    pub limits: &'a Limits,
    pub now: Duration,
    pub nodes: BTreeMap<&'a str, NodeStanding<'a>>,
    pub failures: &'a [Failure],
    /// When each was taken, and of which version.
    pub backups: Vec<(Duration, Option<&'a Version>)>,
    pub watched_since: Duration,
    pub restored_at: Option<Duration>,
    available: BTreeMap<&'a Controller, u32>,
    left: BTreeSet<&'a str>,
}

#[derive(Default)]
pub struct NodeStanding<'a> {
    pub kubelet: Option<&'a Version>,
    /// `None` on a worker.
    pub api_server: Option<&'a Version>,
    pub not_ready_since: Option<Duration>,
    pub server_down_since: Option<Duration>,
    pub own_pods_failing: bool,
    /// Since when all of it has been well, and no step has run.
    pub well_since: Option<Duration>,
    /// Its trouble since then is not refit's doing.
    pub lost_power: bool,
    pub cordon: Option<Cordon>,
    pub foreign_cordon_since: Duration,
    pub staged: BTreeSet<&'a str>,
    pub running: Option<&'a str>,
    pub outcomes: BTreeMap<&'a str, StepState>,
    pub slot: Option<SlotStanding<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cordon {
    Refit,
    Others,
}

pub struct SlotStanding<'a> {
    pub held: &'a HeldSlot,
    pub since: Duration,
    /// Its node was out of service by then, so it has cost nothing.
    pub was_free: bool,
    pub phase_since: Duration,
    pub unexplained_since: Option<Duration>,
    /// The least that each workload had available from the slot's claim until its first eviction here.
    before: BTreeMap<&'a Controller, u32>,
    /// Workloads that have not been back at that since their last eviction here.
    pub owed: BTreeSet<&'a Controller>,
    evicted: BTreeSet<&'a Controller>,
}

impl<'a> Standing<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        let (now, watched_since) = Default::default();
        let (nodes, available, left, restored_at) = Default::default();
        Self { limits, now, nodes, failures: &[], backups: Vec::new(), watched_since, restored_at, available, left }
    }

    pub fn since(&self, time: Duration) -> Duration {
        self.now.saturating_sub(time)
    }

    pub fn others(&self, name: &str) -> impl Iterator<Item = (&str, &NodeStanding<'a>)> {
        self.nodes.iter().map(|(other, node)| (*other, node)).filter(move |(other, _)| *other != name)
    }

    pub fn absorb(&mut self, fact: &'a Fact) {
        let now = self.now;
        let lasting = |since: Option<Duration>, holds: bool| holds.then(|| since.unwrap_or(now));
        match fact {
            Fact::Node { node, kubelet, ready, own_pods_ready } => self.change(node, |node| {
                (node.kubelet, node.own_pods_failing) = (kubelet.as_ref(), !own_pods_ready);
                node.not_ready_since = lasting(node.not_ready_since, !ready);
            }),
            Fact::Server { host, version, api_up, etcd_up } => {
                // No engine could have written anything meanwhile.
                if self.nodes.values().all(|node| node.api_server.is_none() || node.server_down_since.is_some()) {
                    self.watched_since = now;
                }
                self.change(host, |node| {
                    node.api_server = Some(version);
                    node.server_down_since = lasting(node.server_down_since, !(*api_up && *etcd_up));
                })
            }
            Fact::CordonedByOthers { node } => {
                self.change(node, |node| (node.cordon, node.foreign_cordon_since) = (Some(Cordon::Others), now))
            }
            Fact::UncordonedByOthers { node } => self.change(node, |node| node.cordon = None),
            Fact::Reclaimed { node, is_claimed } => {
                self.change(node, |node| node.cordon = is_claimed.then_some(Cordon::Refit))
            }
            Fact::Left { node } => {
                self.nodes.remove(node.as_str());
                self.left.insert(node);
            }
            Fact::Restored => {
                self.failures = &[];
                self.nodes.values_mut().for_each(|node| node.slot = None);
                self.restored_at = Some(now);
            }
            Fact::Cordoned { node, .. } => self.change(node, |node| node.cordon = node.cordon.or(Some(Cordon::Refit))),
            Fact::Uncordoned { node } => self.change(node, |node| node.cordon = None),
            Fact::PowerCut { host } => self.change(host, |node| node.lost_power = true),
            Fact::Staged { host, step } => self.change(host, |node| node.staged.extend([step.as_str()])),
            Fact::StepBegan { host, step } => self.change(host, |node| node.running = Some(step)),
            Fact::StepEnded { host, step, state } => self.change(host, |node| {
                node.running = None;
                node.outcomes.insert(step, *state);
            }),
            Fact::Evicted { node, workload: Some(workload), .. } => self.change(node, |node| {
                if let Some(slot) = &mut node.slot {
                    slot.evicted.insert(workload);
                    slot.owed.insert(workload);
                }
            }),
            Fact::Available { workload, pods } => self.count(workload, *pods),
            Fact::BackedUp { oldest_api_server } => self.backups.push((now, oldest_api_server.as_ref())),
            Fact::LedgerWritten { slots, failures } => {
                self.failures = failures;
                self.hold(slots);
            }
            Fact::EngineWatching | Fact::EngineHindered => self.watched_since = now,
            Fact::Evicted { workload: None, .. } | Fact::EngineConcluded { .. } => {}
        }
    }

    fn change(&mut self, name: &'a str, change: impl FnOnce(&mut NodeStanding<'a>)) {
        if self.left.contains(name) {
            return;
        }
        let node = self.nodes.entry(name).or_default();
        change(node);
        let is_down = node.not_ready_since.or(node.server_down_since).is_some();
        let is_well = !is_down && !node.own_pods_failing && node.running.is_none();
        node.well_since = is_well.then(|| node.well_since.unwrap_or(self.now));
    }

    fn count(&mut self, workload: &'a Controller, pods: u32) {
        self.available.insert(workload, pods);
        for slot in self.nodes.values_mut().filter_map(|node| node.slot.as_mut()) {
            let before = slot.before.entry(workload).or_default();
            if !slot.evicted.contains(workload) {
                *before = pods.min(*before);
            } else if pods >= *before {
                slot.owed.remove(workload);
            }
        }
    }

    fn hold(&mut self, slots: &'a [HeldSlot]) {
        let now = self.now;
        for (name, node) in &mut self.nodes {
            let earlier = node.slot.take();
            let Some(held) = slots.iter().find(|slot| slot.host == *name) else { continue };
            let slot = node.slot.insert(earlier.unwrap_or_else(|| SlotStanding {
                held,
                since: now,
                was_free: node.cordon.is_some() || node.not_ready_since.is_some(),
                phase_since: now,
                unexplained_since: None,
                before: self.available.clone(),
                owed: BTreeSet::new(),
                evicted: BTreeSet::new(),
            }));
            if slot.held.phase != held.phase {
                slot.phase_since = now;
            }
            slot.held = held;
            slot.unexplained_since = (!held.has_reason).then(|| slot.unexplained_since.unwrap_or(now));
        }
    }
}

impl NodeStanding<'_> {
    pub fn phase(&self) -> Option<Phase> {
        self.slot.as_ref().map(|slot| slot.held.phase)
    }
}
