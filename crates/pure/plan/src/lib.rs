//! The scheduler: what to do next, and why anything waits.
//!
//! [`decide`] is a function of its [`Situation`]. It reads no clock and knows no distribution.
//!
//! Intent is written before it is acted on: a slot that changes in one decision gets its actions in the next, from
//! the ledger as stored. So a crash between any two writes leaves a ledger that accounts for all that was done.

mod admission;
mod availability;
mod backlog;
mod decision;
mod drain;
mod gates;
mod pace;
mod proof;
mod queue;
mod room;
mod scheduler;
mod situation;
mod slot;
mod source;
mod steering;
pub mod surge;

pub use decision::{Action, Decision, HookCall, JobOrder, Standing};
pub use scheduler::decide;
pub use situation::{Hooked, Memory, Situation, is_done};
pub use source::{Source, Upgrade};
