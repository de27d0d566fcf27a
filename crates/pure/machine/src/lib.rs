//! MachineConfigs and their pools, as OpenShift's machine-config operator knows them.
//!
//! ```text
//! MachineConfigs ─► Pool selects ─► Spec, merged ─► Rendered ─┬─► Configuration, for a host
//! Nodes ─► Membership                                         └─► Change ◄─ DisruptionPolicy
//! ```
//!
//! Configs hold secrets, so no error and no `Debug` quotes a content, a key or a hash.

mod change;
mod contents;
mod definitions;
mod disruption;
mod field;
mod layout;
mod membership;
mod names;
mod pool;
mod preview;
mod render;
mod selector;
mod spec;

pub use change::{Change, overlap};
pub use contents::open_contents;
pub use definitions::{DEFINITIONS, built_in};
pub use disruption::DisruptionPolicy;
pub use membership::{Membership, pool_of};
pub use pool::Pool;
pub use preview::{Preview, Standing, Transition};
pub use render::{Rendered, is_rendered, render};
pub use spec::Refusal;

/// Of labels and annotations, whichever group the objects are in.
pub const PREFIX: &str = "machineconfiguration.openshift.io/";

const ROLE_LABEL: &str = "machineconfiguration.openshift.io/role";
const MASTER: &str = "master";
const WORKER: &str = "worker";
