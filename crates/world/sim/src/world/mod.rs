//! The simulated cluster. It changes only through an engine's calls and through its own agenda.

mod control_plane;
mod fixture;
mod jobs;
mod kubeadm;
mod kubelet;
mod machine;
mod machine_sets;
mod objects;
mod origin;
mod pods;
mod rancher;
mod snapshots;
mod strangers;
mod system;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use control_plane::ControlPlane;
pub use fixture::Fixture;
use jiff::Timestamp;
pub use jobs::Jobs;
use machine::Machine;
pub use objects::Object;
use objects::Objects;
pub use origin::Origin;
use pods::Pods;
use refit_model::{Digest, Snapshot, Version, pod::Controller};

use crate::{
    Faults, Timings,
    trace::{Fact, Trace},
};

type Happening = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub timings: Timings,
    pub faults: Faults,
    pub random: fastrand::Rng,
    /// `None` unless it is recorded.
    pub trace: Option<Trace>,
    pub evictions: usize,
    /// The workloads that have had no pod available at some time.
    pub emptied: BTreeSet<Controller>,
    /// What every gate finds.
    pub gated_objects: Vec<serde_json::Value>,
    /// The hosts that hold a pause.
    pub held: BTreeSet<String>,
    pub jobs: Jobs,

    /// Those under way that are no server's.
    api_outages: u32,
    started: Timestamp,
    elapsed: Duration,
    /// Happenings at the same time keep their order.
    agenda: BTreeMap<Duration, VecDeque<Happening>>,
    /// The parts of a snapshot that the API serves.
    api: Snapshot,
    objects: Objects,
    pods: Pods,
    control_plane: ControlPlane,
    machines: BTreeMap<String, Machine>,
    /// The version of each program that can be on a disk.
    programs: BTreeMap<Digest, Version>,
    /// The etcd that each release of k3s or RKE2 brings.
    etcds: BTreeMap<Version, Version>,
}

impl World {
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    pub fn now(&self) -> Timestamp {
        self.started.checked_add(self.elapsed).unwrap_or(Timestamp::MAX)
    }

    pub fn after(&mut self, delay: Duration, happening: impl FnOnce(&mut Self) + 'static) {
        self.agenda.entry(self.elapsed.saturating_add(delay)).or_default().push_back(Box::new(happening));
    }

    /// Lets the next thing happen, unless that would be later than `limit`. Then the clock moves to the limit.
    pub fn advance(&mut self, limit: Duration) -> bool {
        let Some(mut due) = self.agenda.first_entry().filter(|due| *due.key() <= limit) else {
            self.elapsed = self.elapsed.max(limit);
            return false;
        };
        self.elapsed = *due.key();
        let happening = due.get_mut().pop_front();
        if due.get().is_empty() {
            due.remove();
        }
        if let Some(happening) = happening {
            happening(self);
        }
        true
    }

    pub fn note(&mut self, fact: Fact) {
        if let Some(trace) = &mut self.trace {
            trace.push((self.elapsed, fact));
        }
    }

    pub fn by_chance(&mut self, chance: f64) -> bool {
        chance > 0.0 && self.random.f64() < chance
    }

    /// For what kubelets and controllers do through the API: they keep trying while it is away.
    fn through_api(&mut self, delay: Duration, happening: impl FnOnce(&mut Self) + 'static) {
        self.after(delay, |world| {
            if world.api_is_up() { happening(world) } else { world.through_api(Duration::from_secs(1), happening) }
        });
    }
}
