//! The Jobs of one Plan. Each succeeds, once its node has had power for long enough.

use std::{collections::BTreeMap, time::Duration};

use refit_engine::world::{Refusal, Write};
use refit_model::{
    jobs::{JobState, NodeJobs},
    journal::StepState,
};

use super::{World, objects::API_DOWN};
use crate::trace::{Fact, PLAN};

const JOB: Duration = Duration::from_secs(6);

/// By node.
pub type Jobs = BTreeMap<String, NodeJobs>;

impl World {
    pub fn create_job(&mut self, host: String) -> Write {
        if !self.api_is_up() {
            return Write::Unknown(API_DOWN.to_owned());
        }
        let job = &mut self.jobs.entry(host.clone()).or_default().apply;
        if *job != JobState::Absent {
            return Write::Refused(Refusal::Conflict);
        }
        *job = JobState::Running("its Job runs".to_owned());
        self.note(Fact::StepBegan { host: host.clone(), step: PLAN.to_owned() });
        self.end_job(host);
        Write::Done(())
    }

    /// The Job goes with that, as it may at any time once it has ended.
    pub fn mark_as_done(&mut self, host: String) -> Write {
        if !self.api_is_up() {
            return Write::Unknown(API_DOWN.to_owned());
        }
        self.jobs.insert(host, NodeJobs { is_done: true, ..NodeJobs::default() });
        Write::Done(())
    }

    fn end_job(&mut self, host: String) {
        self.through_api(JOB, move |world| match world.reach(&host) {
            Ok(_) => {
                let ended = JobState::Complete(world.now());
                world.jobs.entry(host.clone()).or_default().apply = ended;
                world.note(Fact::StepEnded { host, step: PLAN.to_owned(), state: StepState::Committed });
            }
            Err(_) if world.api.nodes.contains_key(&host) => world.end_job(host),
            Err(_) => {}
        });
    }
}
