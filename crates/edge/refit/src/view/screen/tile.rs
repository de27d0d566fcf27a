//! One node in the grid: its pool, its phase and its timeline.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use refit_model::{ledger::Failure, node::Node, progress::NodeProgress};
use serde::Serialize;

use crate::{
    sight::{Moment, Sight},
    view::status::reason,
};

/// The oldest go first.
const MOST_MOMENTS: usize = 50;
const FAILED: &str = "failed";
const DONE: &str = "done";
const WAITING: &str = "waiting";
const AT_REST: &str = "at rest";

#[derive(Serialize)]
pub struct Tile {
    pub name: String,
    pool: String,
    phase: String,
    kubelet: String,
    ready: bool,
    cordoned: bool,
    detail: String,
    timeline: Vec<Moment>,
    /// Then the ledger tells when its phase began.
    #[serde(skip)]
    has_slot: bool,
}

impl Tile {
    pub fn all(sight: &Sight) -> Vec<Self> {
        let status = &sight.status;
        let slots: HashMap<_, _> = status.nodes.iter().map(|it| (&it.node, it)).collect();
        let failures: HashMap<_, _> = status.failures.iter().filter_map(|it| Some((it.host.as_ref()?, it))).collect();
        let skipped = BTreeSet::from_iter(&status.skipped);
        let nodes = || sight.nodes.nodes.values();
        let moving_pools: BTreeSet<_> =
            nodes().filter(|node| config_phase(node, sight).is_some()).map(|node| pool_of(node)).collect();

        let tile = |node: &Node| {
            let (slot, failure, pool) = (slots.get(&node.name).copied(), failures.get(&node.name), pool_of(node));
            let resting = match (&sight.target, config_phase(node, sight)) {
                (Some(target), _) if node.kubelet.as_ref() == Some(target) => DONE,
                (Some(_), _) if skipped.contains(&node.name) || node.is_windows() => "skipped",
                (Some(_), _) => WAITING,
                (None, Some(phase)) => phase,
                (None, None) if moving_pools.contains(pool) => DONE,
                (None, None) => AT_REST,
            };
            Self::new(node, slot, failure.copied(), resting, sight.past.get(&node.name).cloned().unwrap_or_default())
        };
        nodes().map(|node| tile(node)).collect()
    }

    fn new(
        node: &Node,
        slot: Option<&NodeProgress>,
        failure: Option<&Failure>,
        resting: &str,
        past: Vec<Moment>,
    ) -> Self {
        let (phase, detail) = match (failure, slot) {
            (Some(failure), _) => (FAILED.to_owned(), failure.to_string()),
            (None, Some(slot)) => (slot.phase.to_string(), reason(&slot.waiting)),
            (None, None) if node.ready || resting == FAILED => (resting.to_owned(), node.config.reason.clone()),
            (None, None) => (resting.to_owned(), node.ready_message.clone()),
        };
        let mut tile = Self {
            name: node.name.clone(),
            pool: pool_of(node).to_owned(),
            phase,
            kubelet: node.kubelet.as_ref().map(ToString::to_string).unwrap_or_default(),
            ready: node.ready,
            cordoned: node.unschedulable,
            detail,
            timeline: past,
            has_slot: slot.is_some(),
        };
        tile.add(slot.map(|it| Moment { time: it.since, text: format!("{}: {}", it.rollout, it.phase) }));
        tile
    }

    pub fn follow(&mut self, before: Self, now: Timestamp) {
        let phase = match &*self.phase {
            FAILED => Some(self.detail.clone()).filter(|_| before.phase != FAILED),
            _ if self.has_slot => None,
            _ if before.has_slot => Some(if self.phase == WAITING { "back in service" } else { "through" }.to_owned()),
            WAITING | AT_REST => None,
            phase => Some(phase.to_owned()).filter(|_| before.phase != phase),
        };
        let either =
            |is: bool, was: bool, yes: &str, no: &str| (is != was).then(|| if is { yes } else { no }.to_owned());
        let changes = [
            (self.kubelet != before.kubelet).then(|| format!("the kubelet is at {}", self.kubelet)),
            either(self.ready, before.ready, "became Ready", "ceased to be Ready"),
            either(self.cordoned, before.cordoned, "cordoned", "uncordoned"),
            phase,
        ];
        let own = std::mem::replace(&mut self.timeline, before.timeline);
        self.add(own.into_iter().chain(changes.into_iter().flatten().map(|text| Moment { time: now, text })));
    }

    fn add(&mut self, moments: impl IntoIterator<Item = Moment>) {
        for moment in moments {
            if !self.timeline.contains(&moment) {
                self.timeline.push(moment);
            }
        }
        self.timeline.sort_by_key(|moment| moment.time);
        self.timeline.drain(..self.timeline.len().saturating_sub(MOST_MOMENTS));
    }
}

/// Its MachineConfigPool, which its config is named after, or else its role.
fn pool_of(node: &Node) -> &str {
    let of_config = node.config.desired.strip_prefix("rendered-").and_then(|rest| rest.rsplit_once('-'));
    let mut roles = node.labels.iter().filter_map(|(key, _)| key.strip_prefix("node-role.kubernetes.io/"));
    match of_config {
        Some((pool, _)) => pool,
        None if node.is_control_plane() => "control-plane",
        None => roles.find(|role| *role != "worker").unwrap_or("worker"),
    }
}

/// `None` if it has the config of its pool.
fn config_phase(node: &Node, sight: &Sight) -> Option<&'static str> {
    let config = &node.config;
    match &*config.state {
        _ if config.has_failed() => Some(FAILED),
        "Working" if config.desired_drain.starts_with("drain") && config.desired_drain != config.applied_drain => {
            Some("draining")
        }
        "Working" => Some("applying"),
        _ => {
            let pool = sight.pools.iter().find(|it| it.name == pool_of(node) && !it.config.is_empty())?;
            (!config.desired.is_empty() && pool.config != config.desired).then_some(WAITING)
        }
    }
}
