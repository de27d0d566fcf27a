//! Reads and conditional writes of the API's objects, and how reads go stale.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use refit_engine::world::{ReadError, Refusal, Versioned, Write};
use refit_model::{
    Snapshot,
    goal::ClusterVersion,
    ledger::{Lease, Ledger},
    node::{Node, Revision},
};

use super::World;
use crate::trace::{Fact, HeldSlot};

/// How far a stale read may be behind.
const MAX_LAG: Duration = Duration::from_secs(20);
pub(super) const API_DOWN: &str = "connection refused";

pub struct Objects {
    lease: History<Option<Versioned<Lease>>>,
    ledger: History<Option<Versioned<Ledger>>>,
    version: History<Option<Versioned<ClusterVersion>>>,
    /// As of each look.
    snapshots: History<Snapshot>,
    serves_versions: bool,
    revisions: u64,
}

#[derive(Default)]
pub struct History<T> {
    current: T,
    /// With when each was superseded, oldest first.
    earlier: VecDeque<(Duration, T)>,
}

/// One of refit's own objects.
pub trait Object: Clone + 'static {
    fn history(objects: &mut Objects) -> &mut History<Option<Versioned<Self>>>;

    fn is_served(_: &Objects) -> bool {
        true
    }

    fn fact(&self, _before: Option<&Self>) -> Option<Fact> {
        None
    }
}

impl Object for Lease {
    fn history(objects: &mut Objects) -> &mut History<Option<Versioned<Self>>> {
        &mut objects.lease
    }

    fn fact(&self, before: Option<&Self>) -> Option<Fact> {
        before.filter(|before| before.holder != self.holder).map(|_| Fact::EngineWatching)
    }
}

impl Object for ClusterVersion {
    fn history(objects: &mut Objects) -> &mut History<Option<Versioned<Self>>> {
        &mut objects.version
    }

    fn is_served(objects: &Objects) -> bool {
        objects.serves_versions
    }
}

impl Object for Ledger {
    fn history(objects: &mut Objects) -> &mut History<Option<Versioned<Self>>> {
        &mut objects.ledger
    }

    fn fact(&self, _before: Option<&Self>) -> Option<Fact> {
        let slots = self.slots.iter().map(|(host, slot)| HeldSlot {
            host: host.clone(),
            rollout: slot.rollout.clone(),
            phase: slot.phase,
            has_reason: self.progress.nodes.iter().any(|node| node.node == *host && node.waiting.is_some()),
        });
        Some(Fact::LedgerWritten { slots: slots.collect(), failures: self.failures.clone() })
    }
}

impl Objects {
    pub fn new(ledger: Option<Ledger>, version: Option<ClusterVersion>) -> Self {
        fn found<T>(value: Option<T>) -> History<Option<Versioned<T>>> {
            let current = value.map(|value| Versioned { value, revision: Revision("found".to_owned()) });
            History { current, earlier: VecDeque::new() }
        }
        Self {
            serves_versions: version.is_some(),
            lease: found(None),
            ledger: found(ledger),
            version: found(version),
            snapshots: History::default(),
            revisions: 0,
        }
    }

    /// Unlike any that a real cluster has given out.
    pub(super) fn next_revision(&mut self) -> Revision {
        self.revisions += 1;
        Revision(format!("simulated-{}", self.revisions))
    }
}

impl<T> History<T> {
    fn set(&mut self, value: T, now: Duration) {
        self.forget_before(now);
        self.earlier.push_back((now, std::mem::replace(&mut self.current, value)));
    }

    /// `dice` chooses among the values of the recent past.
    fn get(&mut self, dice: Option<usize>, now: Duration) -> &T {
        self.forget_before(now);
        let stale = dice.and_then(|dice| self.earlier.get(dice.checked_rem(self.earlier.len())?));
        stale.map_or(&self.current, |(_, value)| value)
    }

    fn forget_before(&mut self, now: Duration) {
        while self.earlier.pop_front_if(|(superseded, _)| *superseded + MAX_LAG < now).is_some() {}
    }
}

impl World {
    pub fn stored<T: Object>(&mut self) -> Option<T> {
        T::history(&mut self.objects).current.clone().map(|stored| stored.value)
    }

    pub fn load<T: Object>(&mut self) -> Result<Option<Versioned<T>>, ReadError> {
        self.reach_api()?;
        let dice = self.staleness();
        Ok(T::history(&mut self.objects).get(dice, self.elapsed).clone())
    }

    pub fn save<T: Object>(&mut self, value: T, expected: Option<Revision>) -> Write<Revision> {
        if !self.api_is_up() {
            return Write::Unknown(API_DOWN.to_owned());
        }
        if !T::is_served(&self.objects) {
            return Write::Refused(Refusal::Denied("the server could not find the requested resource".to_owned()));
        }
        if self.by_chance(self.faults.conflict) {
            let same = self.stored::<T>();
            self.put_object(same);
        }
        if T::history(&mut self.objects).current.as_ref().map(|stored| &stored.revision) != expected.as_ref() {
            return Write::Refused(Refusal::Conflict);
        }
        let before = T::history(&mut self.objects).current.as_ref().map(|stored| &stored.value);
        if let Some(fact) = self.trace.as_ref().and_then(|_| value.fact(before)) {
            self.note(fact);
        }
        let revision = self.objects.next_revision();
        T::history(&mut self.objects).set(Some(Versioned { value, revision: revision.clone() }), self.elapsed);
        Write::Done(revision)
    }

    /// Whatever its revision.
    pub(super) fn overwrite<T: Object>(&mut self, value: Option<T>) {
        if let Some(fact) = value.as_ref().and_then(|value| value.fact(None)) {
            self.note(fact);
        }
        self.put_object(value);
    }

    fn put_object<T: Object>(&mut self, value: Option<T>) {
        let revision = self.objects.next_revision();
        T::history(&mut self.objects).set(value.map(|value| Versioned { value, revision }), self.elapsed);
    }

    pub fn install_definitions(&mut self) -> Write {
        if !self.api_is_up() {
            return Write::Unknown(API_DOWN.to_owned());
        }
        self.objects.serves_versions = true;
        Write::Done(())
    }

    pub fn api(&self) -> &Snapshot {
        &self.api
    }

    /// Each kind has a watch of its own, and so lags on its own.
    pub fn observe(&mut self, focus: &[String]) -> Result<Snapshot, ReadError> {
        self.reach_api()?;
        if self.faults.stale_read <= 0.0 {
            return Ok(self.api.clone());
        }
        let now = self.elapsed;
        // What was seen long ago may have been superseded long ago.
        self.objects.snapshots.current = self.api.clone();
        self.objects.snapshots.set(self.api.clone(), now);
        let [nodes, pods, budgets] = [self.staleness(), self.staleness(), self.staleness()];
        let mut snapshot = self.objects.snapshots.get(nodes, now).clone();
        snapshot.pods.clone_from(&self.objects.snapshots.get(pods, now).pods);
        snapshot.budgets.clone_from(&self.objects.snapshots.get(budgets, now).budgets);
        for name in focus {
            snapshot.nodes.remove(name);
            snapshot.nodes.extend(self.api.nodes.get(name).map(|node| (name.clone(), node.clone())));
            let pods = self.api.pods.get(name.as_str()).cloned().unwrap_or_default();
            snapshot.pods.insert(name.as_str().into(), pods);
        }
        Ok(snapshot)
    }

    /// Cordons and claims, or with `None` removes both.
    pub fn patch_node(&mut self, seen: &Node, claim: Option<String>) -> Write {
        let fact = match claim.clone() {
            Some(rollout) => Fact::Cordoned { node: seen.name.clone(), rollout },
            None => Fact::Uncordoned { node: seen.name.clone() },
        };
        let write = self.change_node_as_seen(seen, |node| (node.unschedulable, node.claim) = (claim.is_some(), claim));
        if write == Write::Done(()) {
            self.note(fact);
        }
        write
    }

    pub fn change_node_as_seen(&mut self, seen: &Node, change: impl FnOnce(&mut Node)) -> Write {
        if !self.api_is_up() {
            return Write::Unknown(API_DOWN.to_owned());
        }
        if self.by_chance(self.faults.conflict) {
            self.change_node(&seen.name, |_| {});
        }
        if self.api.nodes.get(&seen.name).is_none_or(|node| node.revision != seen.revision) {
            return Write::Refused(Refusal::Conflict);
        }
        self.change_node(&seen.name, change);
        Write::Done(())
    }

    pub(super) fn change_node(&mut self, name: &str, change: impl FnOnce(&mut Node)) {
        let Some(node) = self.api.nodes.get_mut(name).map(Arc::make_mut) else { return };
        change(node);
        node.revision = self.objects.next_revision();
        if node.in_service() {
            self.schedule_pending();
        }
    }

    pub fn reach_api(&self) -> Result<(), ReadError> {
        if self.api_is_up() { Ok(()) } else { Err(ReadError::Unavailable(API_DOWN.to_owned())) }
    }

    fn staleness(&mut self) -> Option<usize> {
        self.by_chance(self.faults.stale_read).then(|| self.random.u32(..) as usize)
    }
}
