//! A simulated upgrade, and what must hold at its end.

use std::{collections::BTreeMap, fmt::Debug, thread, time::Duration};

use jiff::SignedDuration;
use refit_distro::CannotPlan;
use refit_engine::{Outcome, Setup};
use refit_model::{
    Snapshot, Version,
    goal::{Choices, Goal},
    ledger::Failure,
    policy::{Deadlines, Policy, Unavailable},
    rollout::{Disruption, Proof, Rollout, Target},
    step::{Op, Step},
};
use refit_plan::Source;
use refit_sim::{
    Ending, EngineId, Interruption, Origin, Simulation, Span, Timings,
    invariants::{self, Limits},
    sample,
    trace::Fact,
};

pub const NEXT: Version = Version::new(1, 34, 3);
pub const AFTER_NEXT: Version = Version::new(1, 35, 1);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const COMPLETED: Ending = Ending::Outcome(Outcome::Completed);

/// Short, since each virtual second costs a turn of the engine, and long enough for it to see every state.
const TIMINGS: Timings = Timings {
    stage: Span::seconds(1, 1),
    backup: Duration::from_secs(1),
    kubeadm: Duration::from_secs(7),
    static_pod_restart: Duration::from_secs(2),
    pod_stop: Span::seconds(1, 1),
    pod_start: Span::seconds(2, 3),
    step: Span::seconds(0, 0),
};

#[derive(Clone)]
pub struct Scenario {
    pub origin: Origin,
    pub hops: Vec<Version>,
    pub policy: Policy,
    /// How many nodes may be out at once, worked out by hand.
    pub nodes_out: usize,
    pub restarts_runtime: bool,
    pub choices: Choices,
}

impl Scenario {
    pub fn new(control_planes: usize, workers: usize) -> Self {
        let minutes = SignedDuration::from_mins(2);
        let deadlines = Deadlines { start: minutes, drain: minutes, ..Deadlines::default() };
        let policy = Policy { deadlines, settle: SignedDuration::from_secs(3), ..Policy::default() };
        let origin = sample::cluster(control_planes, workers);
        Self { origin, hops: vec![NEXT], policy, nodes_out: 1, restarts_runtime: false, choices: Choices::default() }
    }

    pub fn max_unavailable(mut self, setting: &str, nodes_out: usize) -> Self {
        self.policy.max_unavailable = setting.parse().unwrap();
        Self { nodes_out, ..self }
    }

    pub fn with_two_hops_and_a_second_rollout(self) -> Self {
        Self { hops: vec![NEXT, AFTER_NEXT], restarts_runtime: true, ..self }
    }

    /// So that `worker-1` has to take the first of two hops, which the other workers sit out.
    pub fn with_a_worker_behind(mut self) -> Self {
        let worker = self.origin.snapshot.nodes.get_mut("worker-1").map(std::sync::Arc::make_mut).unwrap();
        worker.kubelet = worker.kubelet.take().map(|kubelet| Version { minor: kubelet.minor - 2, ..kubelet });
        self
    }

    /// `case` is printed with the seed if the test fails.
    pub fn begin(&self, seed: u64, case: impl Debug) -> Run<'_> {
        let mut simulation = Simulation::new(self.origin.clone(), &self.goal(), TIMINGS, seed);
        simulation.record_trace();
        Run { scenario: self, simulation, label: format!("seed {seed}, {case:?}") }
    }

    pub fn clean_run(&self) -> (Run<'_>, EngineId) {
        let mut run = self.begin(0, "clean");
        let engine = run.start("laptop", None);
        assert_eq!(run.simulation.run(engine, HOUR), COMPLETED);
        run.assert_upgraded();
        (run, engine)
    }

    fn goal(&self) -> Goal {
        Goal { choices: self.choices.clone(), ..sample::goal(&self.hops) }
    }

    pub fn setup(&self) -> Setup {
        let mut setup = sample::setup(self.goal(), self.policy.clone());
        if self.restarts_runtime {
            setup.sources.push(Box::new(RuntimeRestart));
        }
        setup
    }

    pub fn limits(&self) -> Limits {
        let order = ["api-servers", "control-plane-kubelets", "workers", "etcd-nodes", "servers", "agents"];
        let parts = |version| order.map(|it| format!("{version}/{it}"));
        Limits {
            nodes_out: self.nodes_out,
            settle: self.policy.settle.unsigned_abs(),
            backup_age: self.policy.backup_max_age.unsigned_abs(),
            phase: self.policy.deadlines.step.unsigned_abs(),
            sequence: self.hops.iter().flat_map(parts).collect(),
        }
    }
}

/// Work that has nothing to do with the upgrade: each worker is drained to restart its container runtime.
struct RuntimeRestart;

impl Source for RuntimeRestart {
    fn rollouts(&self, snapshot: &Snapshot, _: &Policy) -> Result<Vec<Rollout>, CannotPlan> {
        let step = Step {
            id: "plan/runtime".to_owned(),
            ops: vec![Op::RestartUnit { unit: "containerd".to_owned(), within_seconds: 120 }],
        };
        let workers = snapshot.nodes.values().filter(|node| !node.is_control_plane());
        let target = |host| Target { host, disruption: Disruption::Drain, step: step.clone() };
        Ok(vec![Rollout {
            jobs: None,
            terms: None,
            name: "runtime".to_owned(),
            after: Vec::new(),
            targets: workers.map(|node| target(node.name.clone())).collect(),
            strict_order: false,
            max_unavailable: Unavailable::Count(1),
            backup: None,
            proof: Proof::default(),
        }])
    }
}

pub struct Run<'a> {
    scenario: &'a Scenario,
    pub simulation: Simulation<'static>,
    label: String,
}

impl Run<'_> {
    pub fn start(&mut self, holder: &str, interruption: Option<Interruption>) -> EngineId {
        let setup = Setup { holder: holder.to_owned(), ..self.scenario.setup() };
        self.simulation.start(setup, interruption, |_, _| {})
    }

    /// Runs `refit upgrade` until it ends, or is interrupted.
    pub fn upgrade(&mut self, interruption: Option<Interruption>) -> Ending {
        let engine = self.start("laptop", interruption);
        self.simulation.run(engine, HOUR)
    }

    pub fn upgrade_until_halted(&mut self) -> Vec<Failure> {
        let ending = self.upgrade(None);
        self.assert_invariants();
        let Ending::Outcome(Outcome::Halted(failures)) = ending else { panic!("{ending:?}") };
        failures
    }

    pub fn retry(&mut self, retry: Vec<Failure>) -> Ending {
        let engine = self.simulation.start(Setup { retry, ..self.scenario.setup() }, None, |_, _| {});
        self.simulation.run(engine, HOUR)
    }

    pub fn assert_invariants(&self) {
        let breaches = invariants::check(&self.simulation.trace(), &self.scenario.limits());
        assert!(
            breaches.is_empty(),
            "{}",
            Vec::from_iter(breaches.iter().take(20).map(ToString::to_string)).join("\n")
        );
    }

    pub fn assert_upgraded(&self) {
        self.assert_invariants();
        let (Origin { snapshot, ledger, version, .. }, target) = (self.simulation.state(), self.scenario.hops.last());
        for (name, node) in &snapshot.nodes {
            let was_cordoned = self.scenario.origin.snapshot.nodes[name].unschedulable;
            assert_eq!(
                (node.kubelet.as_ref(), node.unschedulable, &node.claim, node.is_shunned),
                (target, was_cordoned, &None, false),
                "{name}"
            );
        }
        for (name, server) in &snapshot.api_servers {
            // One that has lost power may not be back yet.
            assert!(server.as_ref().is_err() || server.as_ref().ok().map(|it| &it.version) == target, "{name}");
        }
        assert!(version.unwrap().is_complete());
        let ledger = ledger.unwrap();
        assert_eq!((ledger.slots.len(), &ledger.failures[..]), (0, &[][..]));
        let stored = self.simulation.backups();
        assert!(ledger.backups.len() >= self.scenario.hops.len());
        assert!(ledger.backups.iter().all(|backup| stored.contains(&backup.name)), "a backup was pruned");
    }

    /// How often each step was begun on each node, and each node was cordoned for each rollout.
    pub fn disruptions(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for (_, fact) in self.simulation.trace() {
            if matches!(fact, Fact::StepBegan { .. } | Fact::Cordoned { .. }) {
                *counts.entry(format!("{fact:?}")).or_default() += 1;
            }
        }
        counts
    }

    pub fn kubelets(&self) -> Vec<Version> {
        self.simulation.state().snapshot.kubelet_versions().map(|(_, version)| version.clone()).collect()
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let mut trace = self.simulation.trace();
            if let Some(first) = invariants::check(&trace, &self.scenario.limits()).first() {
                trace.retain(|(at, _)| *at <= first.at);
            }
            for (at, fact) in trace.iter().skip(trace.len().saturating_sub(400)) {
                eprintln!("{at:>9.2?} {fact:?}");
            }
            eprintln!("failed with {}", self.label);
        }
    }
}
