//! The order in which waiting nodes are taken: first those whose pods need not wait for the drains under way.

use std::collections::VecDeque;

use foldhash::HashMap;
use refit_model::{
    ledger::{Ledger, Phase},
    pod::{ObjectName, Pod},
    rollout::{Disruption, Target},
};

use crate::{Situation, availability::Availability};

/// Among so many there nearly always is one that waits for nothing, and a decision costs the same in any cluster.
const LOOK_AHEAD: usize = 64;

/// What one node's drain asks of one disruption budget.
struct Demand {
    /// Its place in [`Queue::owed`].
    budget: usize,
    pods: u32,
    allowed_now: u32,
    /// How many it lets go at a time when its workload is whole.
    wave: u32,
}

pub(crate) struct Queue<'a> {
    at: &'a Situation<'a>,
    availability: &'a Availability<'a>,
    /// Each with its demands, once they are known.
    waiting: VecDeque<(&'a Target, Option<Vec<Demand>>)>,
    /// By budget, the pods that the drains under way have yet to evict.
    owed: Vec<u32>,
    /// Looked up once for each demand, and not for each of the many times that it is weighed.
    places: HashMap<&'a ObjectName, usize>,
}

impl<'a> Queue<'a> {
    pub fn new(at: &'a Situation<'a>, availability: &'a Availability<'a>, due: Vec<&'a Target>, next: &Ledger) -> Self {
        let waiting = due.into_iter().map(|target| (target, None)).collect();
        let mut queue = Self { at, availability, waiting, owed: Vec::new(), places: HashMap::default() };
        let draining = next.slots.iter().filter(|(_, slot)| matches!(slot.phase, Phase::Preparing | Phase::Draining));
        draining.for_each(|(host, _)| queue.note_drain(host));
        queue
    }

    pub fn first(&mut self) -> Option<&'a Target> {
        self.waiting.pop_front().map(|(target, _)| target)
    }

    /// The first of those that others would hold up least.
    pub fn best(&mut self) -> Option<&'a Target> {
        let mut best = None;
        for index in 0..self.waiting.len().min(LOOK_AHEAD) {
            let delay = self.delay_at(index);
            if best.is_none_or(|(least, _)| delay < least) {
                best = Some((delay, index));
            }
            if delay == (0, 0) {
                break;
            }
        }
        self.waiting.remove(best?.1).map(|(target, _)| target)
    }

    pub fn note_drain(&mut self, host: &str) {
        for Demand { budget, pods, .. } in self.demands(host) {
            self.owed[budget] += pods;
        }
    }

    /// In waves of evictions beyond those that it needs anyway: under its worst budget, and under all.
    fn delay_at(&mut self, index: usize) -> (u32, u32) {
        if let (target, None) = self.waiting[index] {
            self.waiting[index].1 = (target.disruption == Disruption::Drain).then(|| self.demands(&target.host));
        }
        let delays = self.waiting[index].1.iter().flatten().map(|Demand { budget, pods, allowed_now, wave }| {
            let held = (self.owed[*budget] + pods).saturating_sub(*allowed_now);
            held.div_ceil(*wave).saturating_sub(pods.saturating_sub(*wave).div_ceil(*wave))
        });
        delays.fold((0, 0), |(worst, all), delay| (worst.max(delay), all + delay))
    }

    fn demands(&mut self, host: &str) -> Vec<Demand> {
        let (snapshot, mut demands) = (self.at.snapshot, Vec::<Demand>::new());
        let desired = |pod: &Pod| Some(snapshot.workloads.get(pod.controller.as_ref()?)?.desired);
        for pod in snapshot.pods_on(host).filter(|pod| pod.is_available() && !pod.belongs_to_its_node()) {
            for (name, budget) in self.availability.budgets().of(pod) {
                let place = *self.places.entry(name).or_insert_with(|| {
                    self.owed.push(0);
                    self.owed.len() - 1
                });
                match demands.iter_mut().find(|demand| demand.budget == place) {
                    Some(demand) => demand.pods += 1,
                    None => {
                        let whole = desired(pod).unwrap_or(0).max(budget.current_healthy);
                        let wave = whole.saturating_sub(budget.desired_healthy).max(1);
                        demands.push(Demand { budget: place, pods: 1, allowed_now: budget.disruptions_allowed, wave });
                    }
                }
            }
        }
        demands
    }
}
