//! The names of rollouts and steps.

use refit_model::node::Node;

pub const SERIAL_ANNOTATION: &str = "refit.dev/config-serial";
pub const REPAIRED_ANNOTATION: &str = "refit.dev/drift-repaired";
const PREFIX: &str = "config/";
const BACK: &str = "/back";

pub fn rollout(rendered: &str) -> String {
    format!("{PREFIX}{rendered}")
}

/// For a node that has taken the config, and is not well with it.
pub fn rollout_back(rendered: &str) -> String {
    format!("{PREFIX}{rendered}{BACK}")
}

pub fn goes_back(rollout: &str) -> bool {
    rollout.ends_with(BACK)
}

/// `None` for a rollout that is no pool's.
pub fn rendered_of(rollout: &str) -> Option<&str> {
    rollout.strip_prefix(PREFIX).map(|rest| rest.trim_end_matches(BACK))
}

/// A committed step never runs again, and a node may come back to a config. So ids start with how far it has come.
pub fn era(node: &Node) -> String {
    format!("{PREFIX}{}.{}/", node.uid.split('-').next().unwrap_or_default(), node.config.serial)
}

pub fn step(node: &Node, rendered: &str) -> String {
    format!("{}{rendered}", era(node))
}

pub fn step_back(step: &str, attempt: u32) -> String {
    format!("{step}{BACK}-{attempt}")
}

pub fn is_step(id: &str) -> bool {
    id.starts_with(PREFIX)
}
