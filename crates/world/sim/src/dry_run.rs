//! `--dry-run`: the real engine, on a copy of the cluster in which nothing fails that is not failing already.

use std::{cell::RefCell, time::Duration};

use refit_engine::{Event, Outcome, Setup};
use refit_model::pod::Controller;

use crate::{Ending, Origin, Simulation, Timings};

/// Every wait has a deadline, so only deadlines that are set absurdly high can take a run this far.
const HORIZON: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forecast {
    pub outcome: Outcome,
    pub duration: Duration,
    pub evictions: usize,
    /// The nodes as they are through, each with its rollout.
    pub order: Vec<(String, String)>,
    /// The workloads that have no pod available at some time.
    pub at_risk: Vec<Controller>,
}

/// `report` gets the engine's events, each with the virtual time since the start.
pub fn dry_run(origin: Origin, setup: Setup, timings: Timings, report: impl Fn(Duration, Event)) -> Forecast {
    let order = RefCell::new(Vec::new());
    let report = |at, event| {
        if let Event::NodeDone { host, rollout } = &event {
            order.borrow_mut().push((host.clone(), rollout.clone()));
        }
        report(at, event);
    };
    let mut simulation = Simulation::new(origin, &setup.goal, timings, 0);
    let engine = simulation.start(setup, None, report);
    let outcome = match simulation.run(engine, HORIZON) {
        Ending::Outcome(outcome) => outcome,
        _ => Outcome::Stopped("the upgrade would not end within 30 days".to_owned()),
    };
    Forecast {
        outcome,
        duration: simulation.elapsed(),
        evictions: simulation.evictions(),
        order: order.take(),
        at_risk: simulation.emptied(),
    }
}
