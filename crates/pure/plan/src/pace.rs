//! What a person has asked of a rollout's timing and order: windows, canaries and groups.

use refit_model::{
    ledger::{Ledger, Slot},
    node::Node,
    pace::{Pace, Tally},
    progress::Wait,
    rollout::{Rollout, Target},
};

use crate::Situation;

/// One rollout's.
pub(crate) struct Pacer<'a> {
    at: &'a Situation<'a>,
    rollout: &'a Rollout,
    /// `None` for a rollback, which waits for no window and takes back every node.
    pace: Option<&'a Pace>,
}

impl<'a> Pacer<'a> {
    pub fn new(at: &'a Situation<'a>, rollout: &'a Rollout) -> Self {
        Self { at, rollout, pace: (!rollout.proof.backward).then_some(&at.policy.pace) }
    }

    /// Plans and pools choose their own nodes.
    pub fn leaves_out(&self, host: &str) -> bool {
        let scope = self.pace.filter(|_| !self.rollout.stands_alone()).map(|pace| &pace.scope);
        scope.is_some_and(|scope| self.at.snapshot.nodes.get(host).is_some_and(|node| !scope.has(node)))
    }

    /// How many canaries are not through yet, if any.
    pub fn canaries_left(&self) -> Option<usize> {
        let tally = self.at.ledger.tallies.get(&self.rollout.name);
        let through = tally.map_or(0, |it| if it.has_gone_on { usize::MAX } else { self.living(it).count() });
        self.canaries().checked_sub(through).filter(|left| *left > 0)
    }

    /// Why no node may start now.
    pub fn hold(&self) -> Option<Wait> {
        self.hold_for_canaries().or_else(|| Some(Wait::Window { opens: self.pace?.next_window(self.at.now)? }))
    }

    /// Those of the group in progress, or else of the first.
    pub fn whose_turn(&self, waiting: &[&'a Target]) -> Result<Vec<&'a Target>, Wait> {
        let Some(pace) = self.pace.filter(|pace| !self.rollout.strict_order && !pace.order_by.is_empty()) else {
            return Ok(waiting.to_vec());
        };
        // A Plan passes over a node that is down.
        let node = |host: &str| self.at.snapshot.nodes.get(host).filter(|it| it.ready || self.rollout.jobs.is_none());
        let group = |host: &str| Some(pace.group_of(node(host)?));
        let begun = self.in_progress().filter_map(group).min();
        let turn = begun.or_else(|| waiting.iter().filter_map(|target| group(&target.host)).min());
        let due = Vec::from_iter(waiting.iter().copied().filter(|target| group(&target.host) == turn));
        if !due.is_empty() {
            return Ok(due);
        }
        let name = |(key, (.., value)): (&String, (_, _, Option<&str>))| {
            value.map_or_else(|| format!("no {key}"), |value| format!("{key}={value}"))
        };
        Err(Wait::Group {
            labels: Vec::from_iter(pace.order_by.iter().zip(turn.unwrap_or_default().1).map(name)).join(", "),
        })
    }

    /// For a node that is through.
    pub fn count(&self, host: &str, slot: &Slot, ledger: &mut Ledger) {
        let (tally, now) = (ledger.tallies.entry(slot.rollout.clone()).or_default(), self.at.now);
        let took = now.duration_since(slot.began.unwrap_or(slot.since)).as_secs();
        if self.canaries() > 0 && self.at.snapshot.nodes.get(host).is_some_and(|node| !node.is_control_plane()) {
            tally.has_gone_on |= self.living(tally).count() >= self.canaries();
            tally.canaries.extend((!tally.has_gone_on).then(|| host.to_owned()));
        }
        tally.seconds = tally.seconds.saturating_add(took.try_into().unwrap_or(0));
        (tally.nodes, tally.last) = (tally.nodes.saturating_add(1), now);
    }

    /// The control plane goes one node at a time anyway, and should not be left half way.
    fn canaries(&self) -> usize {
        self.pace.filter(|_| self.rollout.backup.is_none()).map_or(0, |pace| pace.canaries)
    }

    fn hold_for_canaries(&self) -> Option<Wait> {
        let tally = self.at.ledger.tallies.get(&self.rollout.name)?;
        // The work itself may be what ends them.
        let is_lost =
            |host: &&String| !self.at.snapshot.nodes.contains_key(*host) && !self.at.ledger.skipped.contains(*host);
        if let Some(node) = tally.canaries.iter().filter(is_lost).nth(self.canaries()).cloned() {
            return (self.canaries() > 0 && !tally.has_gone_on).then_some(Wait::CanaryNotReady { node });
        }
        if self.canaries() == 0
            || self.canaries_left().is_some()
            || tally.has_gone_on
            || self.in_progress().next().is_some()
        {
            return None;
        }
        if let Some(node) = self.living(tally).find(|it| !it.ready && !self.at.ledger.skipped.contains(&it.name)) {
            return Some(Wait::CanaryNotReady { node: node.name.clone() });
        }
        let until = tally.last.saturating_add(self.pace?.soak).ok()?;
        (self.at.now < until).then_some(Wait::Soak { until })
    }

    /// Another takes the place of a canary that is gone, as an autoscaler has it with an empty node.
    fn living(&self, tally: &Tally) -> impl Iterator<Item = &'a Node> {
        tally.canaries.iter().filter_map(|host| self.at.snapshot.nodes.get(host).map(AsRef::as_ref))
    }

    fn in_progress(&self) -> impl Iterator<Item = &str> {
        let own = self.at.ledger.slots.iter().filter(|(_, slot)| slot.rollout == self.rollout.name);
        own.map(|(host, _)| host.as_str())
    }
}
