//! Building a world from what was seen of a real cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use refit_model::{
    Snapshot,
    goal::{ClusterVersion, Goal},
    ledger::Ledger,
};

use super::{ControlPlane, Objects, Pods, World};
use crate::{Faults, Timings, trace::Fact};

/// The cluster as a simulation finds it.
///
/// What is broken in it stays broken, except on the nodes that hold a slot and in the workloads evicted from them:
/// there it is taken for the upgrade's own doing, and passes.
#[derive(Clone, Debug)]
pub struct Origin {
    /// With its hosts, API servers and etcd.
    pub snapshot: Snapshot,
    pub ledger: Option<Ledger>,
    pub version: Option<ClusterVersion>,
    pub now: Timestamp,
}

impl World {
    /// `goal` tells the version of each program that may be installed.
    pub fn new(origin: Origin, goal: &Goal, timings: Timings, seed: u64) -> Self {
        let Origin { mut snapshot, ledger, version, now } = origin;
        snapshot.nodes.append(&mut snapshot.spares.nodes);
        let slots = ledger.as_ref().map(|ledger| ledger.slots.clone()).unwrap_or_default();
        let artifacts = goal.hops.iter().flat_map(|release| release.artifacts.iter().map(move |it| (it, release)));
        let programs: BTreeMap<_, _> = artifacts.map(|(it, release)| (it.digest, release.version.clone())).collect();
        // An API server that is restarting cannot say its version, but its host's journal shows how far it has come.
        let reached = |host: &str| {
            let entries = snapshot.host(host).into_iter().flat_map(|facts| facts.journal.steps.values());
            let blobs = entries.filter(|entry| entry.applied > 0).flat_map(|entry| entry.step.blobs());
            blobs.filter_map(|blob| programs.get(&blob)).max().unwrap_or(&goal.from).clone()
        };
        let distribution = refit_distro::detect(&snapshot).ok();
        let etcds = goal.hops.iter().filter_map(|release| {
            let etcd = distribution?.target_etcd(&snapshot, &release.version, Some(release))?;
            Some((release.version.clone(), etcd.version().clone()))
        });
        let mut world = Self {
            etcds: etcds.collect(),
            timings,
            faults: Faults::default(),
            random: fastrand::Rng::with_seed(seed),
            trace: None,
            evictions: 0,
            emptied: Default::default(),
            gated_objects: Vec::new(),
            held: Default::default(),
            jobs: Default::default(),
            api_outages: 0,
            started: now,
            elapsed: Default::default(),
            agenda: BTreeMap::new(),
            api: Snapshot { hosts: BTreeMap::new(), api_servers: BTreeMap::new(), etcd: None, ..snapshot.clone() },
            objects: Objects::new(ledger, version),
            pods: Pods::new(&snapshot),
            control_plane: ControlPlane::new(&snapshot, reached, |host| slots.contains_key(host)),
            machines: BTreeMap::new(),
            programs,
        };
        for (host, facts) in &snapshot.hosts {
            world.add_machine(host, facts.clone(), &goal.from);
        }
        for host in slots.keys() {
            world.resume_machine(host);
        }
        world.resume_pods(&slots.values().flat_map(|slot| &slot.evicted).map(|it| &it.workload).collect());
        world.resume_machine_sets();
        world
    }

    /// Begins a trace with how things stand.
    pub fn record_trace(&mut self) {
        self.trace = Some(Vec::new());
        self.note_servers();
        self.note_workloads();
        for node in self.api.nodes.clone().into_values() {
            self.note_node(&node.name);
            if node.cordoned_by_others() {
                self.note(Fact::CordonedByOthers { node: node.name.clone() });
            }
        }
    }
}
