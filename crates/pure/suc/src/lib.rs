//! The Plans of system-upgrade-controller, `upgrade.cattle.io/v1`. `docs/plans.md` lists where refit differs.
//!
//! ```text
//! Plan ─► validate ─► Rules ─┐                     ┌─► rollouts ─► the scheduler ─► manifest of a Job
//!      └► hash ────► Latest ─┴─► Entry ─► Board ───┼─► sort_out    Jobs to adopt, and to delete
//!                                                  └─► status      conditions, and the Events that go with them
//! ```

mod board;
mod hash;
mod job;
mod manifest;
mod names;
mod native;
mod plan;
mod rules;
mod settings;
mod sorting;
mod status;
mod window;

pub use board::{Board, Entry, Scene};
pub use hash::Latest;
pub use job::{Job, Pull};
pub use manifest::Maker;
pub use names::{CONTROLLER_LABEL, PART_LABEL, PLAN_LABEL, rollout_of, tagged};
pub use plan::{Condition, Plan, Status};
pub use rules::Rules;
pub use settings::Settings;
pub use sorting::sort_out;
pub use status::{Notice, notices, status};

/// The CustomResourceDefinition, as YAML.
pub const DEFINITION: &str = include_str!("plans.yaml");
