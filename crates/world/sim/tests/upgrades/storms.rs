//! Random clusters under random faults. The invariants must hold throughout, and the goal be reached once they stop.
//!
//! `REFIT_SIM_SEEDS` and `REFIT_FIRST_SEED` choose the seeds, and a seed always gives the same run.

use std::{env, num::NonZero, panic, sync::Arc, thread, time::Duration};

use fastrand::Rng;
use jiff::SignedDuration;
use refit_engine::Setup;
use refit_model::{control::Intervention, ledger::Ledger, node::Node};
use refit_sim::{Defect, Ending, EngineId, Faults, Interruption, Mishap, Moment, Origin, Upset};

use crate::{
    chores::{OPERATOR, Pools},
    scenario::{COMPLETED, HOUR, NEXT, Run, Scenario},
};

const SEEDS_IN_CI: u64 = 200;
/// A thread gives up after so many.
const MOST_FAILURES: usize = 5;
/// Each stands for a person who runs the command again.
const TRIES_AFTERWARDS: usize = 6;

#[test]
fn the_invariants_hold_and_the_goal_is_reached_once_the_faults_stop() {
    let number = |name, by_default| env::var(name).map_or(by_default, |it| it.parse().unwrap());
    let (first, count) = (number("REFIT_FIRST_SEED", 0), number("REFIT_SIM_SEEDS", SEEDS_IN_CI));
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let lane = |thread| {
        let own = (first..first + count).skip(thread).step_by(threads);
        Vec::from_iter(own.filter(|seed| panic::catch_unwind(|| weather(*seed)).is_err()).take(MOST_FAILURES))
    };
    let failed: Vec<_> = thread::scope(|scope| {
        let lanes = Vec::from_iter((0..threads).map(|thread| scope.spawn(move || lane(thread))));
        lanes.into_iter().flat_map(|lane| lane.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "these seeds have failed: {failed:?}");
}

fn weather(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut scenario = draw_scenario(&mut random);
    let pools = (random.u8(..3) == 0).then(|| Pools::over(&mut scenario));
    let (scenario, engines) = (&scenario, Vec::new());
    let mut storm = Storm { scenario, run: scenario.begin(seed, "a storm"), random, pools, engines, past: None };
    let mut chance = |highest: f64| if storm.random.bool() { storm.random.f64() * highest } else { 0.0 };
    let faults = Faults { stale_read: chance(0.3), lost_reply: chance(0.15), conflict: chance(0.2) };
    storm.run.simulation.set_faults(faults);
    for _ in 0..storm.random.usize(1..10) {
        let time = storm.seconds(40);
        storm.pass(time);
        storm.strike();
    }
    let time = storm.seconds(120);
    storm.pass(time);
    storm.calm_down();
}

fn draw_scenario(random: &mut Rng) -> Scenario {
    let (control_planes, width) = (if random.bool() { 1 } else { 3 }, random.usize(1..=3));
    let mut scenario = Scenario::new(control_planes, random.usize(3..=5)).max_unavailable(&width.to_string(), width);
    scenario.restarts_runtime = random.bool();
    scenario.policy.pace.canaries = random.usize(..3);
    match random.u8(..8) {
        0 => scenario.with_two_hops_and_a_second_rollout(),
        1 => scenario.with_two_hops_and_a_second_rollout().with_a_worker_behind(),
        _ => scenario,
    }
}

struct Storm<'a> {
    scenario: &'a Scenario,
    run: Run<'a>,
    random: Rng,
    /// With these, an operator works shifts, and the upgrade has to find its turn.
    pools: Option<Pools>,
    /// Those that are alive, by holder.
    engines: Vec<(&'static str, EngineId)>,
    /// What a restore would bring back.
    past: Option<Origin>,
}

impl Storm<'_> {
    fn seconds(&mut self, most: u64) -> Duration {
        Duration::from_millis(self.random.u64(..most * 1000))
    }

    fn pass(&mut self, time: Duration) {
        if self.pools.is_some() && self.engines.iter().all(|(holder, _)| *holder != OPERATOR) {
            self.start(OPERATOR, None);
        }
        if self.engines.is_empty() {
            self.start("laptop", None);
        }
        self.run.simulation.run(self.engines[self.engines.len() - 1].1, time);
        self.engines.retain(|(_, engine)| self.run.simulation.is_alive(*engine));
    }

    /// In place of that holder's last, and with another try at what has failed.
    fn start(&mut self, holder: &'static str, interruption: Option<Interruption>) {
        self.engines.extract_if(.., |(own, _)| *own == holder).for_each(|(_, it)| self.run.simulation.kill(it));
        if let Some(pools) = self.pools.as_ref().filter(|_| holder == OPERATOR) {
            return self.engines.push((holder, pools.start_shift(&mut self.run, &self.scenario.policy, interruption)));
        }
        let retry = self.run.simulation.state().ledger.map(|Ledger { failures, .. }| failures).unwrap_or_default();
        let setup = Setup { holder: holder.to_owned(), retry, ..self.scenario.setup() };
        self.engines.push((holder, self.run.simulation.start(setup, interruption, |_, _| {})));
    }

    fn strike(&mut self) {
        let (state, short, long) = (self.run.simulation.state(), self.seconds(60), self.seconds(300));
        let nodes = Vec::from_iter(state.snapshot.nodes.values().cloned());
        let workers = Vec::from_iter(nodes.iter().filter(|node| !node.is_control_plane()));
        let (any, worker) = (&self.random.choice(&nodes).unwrap().name, *self.random.choice(&workers).unwrap());
        let moment = if self.random.bool() { Moment::Before } else { Moment::After };
        let write = self.random.usize(1..60);
        let victim = if self.pools.is_some() && self.random.bool() { OPERATOR } else { "laptop" };
        let simulation = &mut self.run.simulation;
        match self.random.u8(..12) {
            0 => simulation.upset(Upset::ApiOutage(short)),
            1 => simulation.upset(Upset::LeaseTaken),
            2 => simulation.upset(Upset::Cordon(worker.name.clone(), long)),
            3 if workers.len() > 3 => simulation.upset(Upset::Leave(worker.name.clone())),
            3 | 4 => simulation.upset(Upset::Join(Box::new(newcomer(worker, simulation.elapsed())))),
            5 => simulation.cut_power(any, long),
            6 => simulation.set_defect(&worker.name, Some(Defect::KubeletWillNotStart(NEXT))),
            7 => {
                let most = if self.random.bool() { 60 } else { 7200 };
                let jump = SignedDuration::from_secs(self.random.i64(-most..most));
                self.engines.iter().for_each(|(_, engine)| simulation.jump_clock(*engine, jump));
            }
            8 => self.start(victim, Some(Interruption { mishap: Mishap::Crash, moment, write })),
            9 => {
                self.start(victim, Some(Interruption { mishap: Mishap::Freeze(long), moment, write }));
                self.start("desktop", None);
            }
            // Jobs and annotations would have to go back too.
            _ if self.pools.is_some() => self.start("laptop", None),
            _ => match self.past.take() {
                Some(past) => self.restore(past),
                None => self.past = Some(state),
            },
        }
    }

    /// A restore stops the engines, and waits for every host.
    fn restore(&mut self, past: Origin) {
        self.stop_engines();
        self.run.simulation.idle(HOUR / 4);
        self.run.simulation.upset(Upset::Restore(Box::new(past)));
        // No watch outlasts it.
        self.run.simulation.idle(HOUR / 60);
    }

    fn stop_engines(&mut self) {
        self.engines.drain(..).for_each(|(_, engine)| self.run.simulation.kill(engine));
    }

    /// After a person's `refit retry`.
    fn work_a_shift(&mut self) {
        if self.pools.is_some() {
            let _ = self.run.simulation.intervene(&Intervention::Retry(None));
            self.start(OPERATOR, None);
            self.pass(HOUR);
        }
    }

    fn calm_down(&mut self) {
        self.run.simulation.set_faults(Faults::default());
        let nodes = self.run.simulation.state().snapshot.nodes;
        nodes.keys().for_each(|host| self.run.simulation.set_defect(host, None));
        for gone in self.scenario.origin.snapshot.nodes.keys().filter(|name| !nodes.contains_key(*name)) {
            // It may have been a canary.
            let _ = self.run.simulation.intervene(&Intervention::Skip(gone.clone()));
        }
        let mut ending = Ending::OutOfTime;
        for _ in 0..TRIES_AFTERWARDS {
            self.work_a_shift();
            let is_upgrading = |(holder, _): &(&str, _)| *holder != OPERATOR;
            if !self.engines.iter().any(is_upgrading) {
                self.start("laptop", None);
            }
            ending = self.run.simulation.run(self.engines.iter().find(|it| is_upgrading(it)).unwrap().1, HOUR);
            self.engines.retain(|(_, engine)| self.run.simulation.is_alive(*engine));
            if ending == COMPLETED && self.pools.as_ref().is_none_or(|pools| pools.are_through(&self.run)) {
                break;
            }
            // A pool waits for a node that is cordoned or off.
            self.run.simulation.idle(HOUR / 30);
        }
        // A sleeper may still wake, and a stranger still lift a cordon.
        for (_, engine) in self.engines.clone() {
            while self.run.simulation.run(engine, HOUR) == Ending::Frozen {}
        }
        self.run.simulation.idle(HOUR / 6);
        self.run.assert_invariants();
        assert_eq!(ending, COMPLETED);
        assert!(self.pools.as_ref().is_none_or(|pools| pools.are_through(&self.run)));
        for (name, node) in self.run.simulation.state().snapshot.nodes {
            // One may have joined after the end.
            let is_upgraded = node.kubelet.as_ref() == self.scenario.hops.last() || name.starts_with("new-");
            assert!(is_upgraded && node.in_service() && !node.is_shunned, "{node:?}");
        }
    }
}

/// At the version of the node that it is made after.
fn newcomer(model: &Arc<Node>, now: Duration) -> Node {
    let (name, Node { kubelet, arch, os, .. }) = (format!("new-{}", now.as_millis()), Node::clone(model));
    Node { name, kubelet, arch, os, ready: true, ..Node::default() }
}
