//! MachineConfigPools at work. `docs/machines.md` lists where refit differs from the machine-config operator.
//!
//! ```text
//! pools, configs ─► Board ─┐             ┌─► rollouts ─► the scheduler
//! nodes, ledger ───────────┼─► Scene ────┼─► sort_out, arrivals    what the ledger and the nodes have yet to learn
//! hosts' audits ───────────┘             └─► marks, status         what people and `oc` are told
//! ```
//!
//! A node's `currentConfig` says what its host has, and the ledger what is being done to it. All else follows from those.

mod board;
mod marks;
mod names;
mod rollouts;
mod scene;
mod sorting;
mod standing;
mod status;

pub use board::{Board, Entry};
pub use marks::annotations;
pub use scene::{Audited, Audits, Crew, Scene};
pub use sorting::{sort_out, spent_steps};
pub use standing::{OPERATOR, operator_status};
