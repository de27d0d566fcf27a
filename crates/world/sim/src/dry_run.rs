//! `--dry-run`: the real engine, on a copy of the cluster in which nothing fails that is not failing already.

use std::time::Duration;

use refit_engine::{Event, Outcome, Setup};

use crate::{Ending, Origin, Simulation, Timings};

/// Every wait has a deadline, so only deadlines that are set absurdly high can take a run this far.
const HORIZON: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forecast {
    pub outcome: Outcome,
    /// With the default [`Timings`].
    pub duration: Duration,
    pub evictions: usize,
}

/// `report` gets the engine's events, each with the virtual time since the start.
pub fn dry_run(origin: Origin, setup: Setup, report: impl Fn(Duration, Event)) -> Forecast {
    let mut simulation = Simulation::new(origin, &setup.goal, Timings::default(), 0);
    let engine = simulation.start(setup, None, report);
    let outcome = match simulation.run(engine, HORIZON) {
        Ending::Outcome(outcome) => outcome,
        _ => Outcome::Stopped("the upgrade would not end within 30 days".to_owned()),
    };
    Forecast { outcome, duration: simulation.elapsed(), evictions: simulation.evictions() }
}
