//! Engines that crash, freeze, read the past and lose replies. The clean run is the oracle.

use std::time::Duration;

use refit_engine::Outcome;
use refit_sim::{Ending, Faults, Interruption, Mishap, Moment, trace::Fact};

use crate::scenario::{COMPLETED, HOUR, Scenario};

pub fn crash_at_every_write(scenario: &Scenario, moment: Moment) {
    let (clean, engine) = scenario.clean_run();
    let disruptions = clean.disruptions();
    for write in 1..=clean.simulation.writes(engine) {
        let crash = Interruption { mishap: Mishap::Crash, moment, write };
        let mut run = scenario.begin(0, crash);
        assert_eq!(run.upgrade(Some(crash)), Ending::Crashed);
        assert_eq!(run.upgrade(None), COMPLETED);
        run.assert_upgraded();
        assert_eq!(run.disruptions(), disruptions);
    }
}

/// `REFIT_SIM_SEEDS=1000` makes a longer search of it.
fn seeds(by_default: u64) -> std::ops::Range<u64> {
    0..std::env::var("REFIT_SIM_SEEDS").map_or(by_default, |count| count.parse().unwrap())
}

pub fn survive_chaos(scenario: &Scenario, count: u64) {
    let disruptions = scenario.clean_run().0.disruptions();
    for seed in seeds(count) {
        let (mut run, mut random) = (scenario.begin(seed, "chaos"), fastrand::Rng::with_seed(seed));
        run.simulation.set_faults(Faults { stale_read: 0.3, lost_reply: 0.15, conflict: 0.0 });
        let mut crash = || {
            let moment = if random.bool() { Moment::Before } else { Moment::After };
            Some(Interruption { mishap: Mishap::Crash, moment, write: random.usize(1..80) })
        };
        let mut endings = [crash(), crash(), crash(), crash(), None].into_iter().map(|crash| run.upgrade(crash));
        assert_eq!(endings.find(|ending| *ending != Ending::Crashed), Some(COMPLETED));
        run.assert_upgraded();
        assert_eq!(run.disruptions(), disruptions);
    }
}

#[test]
fn after_a_crash_just_after_any_write_the_next_run_does_only_what_is_left() {
    crash_at_every_write(&Scenario::new(1, 2), Moment::After);
}

#[test]
fn after_a_crash_just_before_any_write_the_next_run_does_only_what_is_left() {
    crash_at_every_write(&Scenario::new(1, 2), Moment::Before);
}

#[test]
fn three_control_plane_nodes_survive_a_crash_after_any_write() {
    crash_at_every_write(&Scenario::new(3, 1), Moment::After);
}

#[test]
fn two_hops_beside_a_second_rollout_survive_a_crash_after_any_write() {
    let scenario =
        Scenario::new(1, 2).max_unavailable("2", 2).with_two_hops_and_a_second_rollout().with_a_worker_behind();
    crash_at_every_write(&scenario, Moment::After);
}

#[test]
fn stale_reads_lost_replies_and_crashes_change_nothing_but_the_time() {
    survive_chaos(&Scenario::new(1, 2), 30);
}

#[test]
fn two_hops_beside_a_second_rollout_survive_stale_reads_lost_replies_and_crashes() {
    survive_chaos(&Scenario::new(3, 4).max_unavailable("2", 2).with_two_hops_and_a_second_rollout(), 8);
}

#[test]
fn an_engine_that_wakes_after_another_took_over_does_no_harm() {
    let scenario = Scenario::new(3, 1);
    let (clean, engine) = scenario.clean_run();
    for seed in seeds(40) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mishap = Mishap::Freeze(Duration::from_secs(random.u64(40..100)));
        let write = random.usize(1..=clean.simulation.writes(engine));
        let freeze = Interruption { mishap, moment: Moment::Before, write };
        let mut run = scenario.begin(seed, freeze);
        let sleeper = run.start("laptop", Some(freeze));
        if run.simulation.run(sleeper, HOUR) == COMPLETED {
            // With this seed the run has fewer writes.
            continue;
        }
        let second = run.start("desktop", None);
        assert_eq!(run.simulation.run(second, HOUR), COMPLETED);
        let ending = run.simulation.run(sleeper, HOUR);
        assert!(matches!(ending, Ending::Outcome(Outcome::Displaced | Outcome::Completed)), "{ending:?}");
        run.assert_upgraded();
        assert_eq!(run.disruptions(), clean.disruptions());
    }
}

#[test]
fn an_engine_that_wakes_leaves_the_record_in_a_shared_store_as_its_successor_left_it() {
    let scenario = Scenario::new(1, 1);
    let (clean, engine) = scenario.clean_run();
    for write in 1..=clean.simulation.writes(engine) {
        let freeze = Interruption { mishap: Mishap::Freeze(HOUR / 6), moment: Moment::Before, write };
        let mut run = scenario.begin(0, freeze);
        run.simulation.share_store("laptop", "desktop");
        let sleeper = run.start("laptop", Some(freeze));
        assert_eq!(run.simulation.run(sleeper, HOUR), Ending::Frozen);
        let second = run.start("desktop", None);
        assert_eq!(run.simulation.run(second, HOUR), COMPLETED);
        let record = run.simulation.record("desktop");
        assert!(record.as_ref().is_some_and(|record| record.completed && !record.pinned.is_empty()));

        let ending = run.simulation.run(sleeper, HOUR);

        assert!(matches!(ending, Ending::Outcome(Outcome::Displaced | Outcome::Completed)), "{ending:?}");
        assert_eq!(run.simulation.record("desktop"), record);
        run.assert_upgraded();
    }
}

#[test]
fn a_node_that_loses_power_at_any_time_is_upgraded_all_the_same() {
    lose_power_at_any_time(&Scenario::new(3, 2), 24);
}

pub fn lose_power_at_any_time(scenario: &Scenario, count: u64) {
    let (clean, _) = scenario.clean_run();
    let steps = clean.simulation.trace().into_iter().filter_map(|(at, fact)| match fact {
        Fact::StepBegan { host, .. } => Some((at, host)),
        _ => None,
    });
    let steps: Vec<_> = steps.collect();
    for seed in seeds(count) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (began, host) = &steps[seed as usize % steps.len()];
        let at = *began + Duration::from_millis(random.u64(..8000));
        let mut run = scenario.begin(seed, (host, at));
        let engine = run.start("laptop", None);
        assert_eq!(run.simulation.run(engine, at), Ending::OutOfTime);
        run.simulation.cut_power(host, Duration::from_secs(random.u64(2..60)));
        assert_eq!(run.simulation.run(engine, HOUR), COMPLETED);
        run.assert_upgraded();
        assert_eq!(run.disruptions(), clean.disruptions());
    }
}
