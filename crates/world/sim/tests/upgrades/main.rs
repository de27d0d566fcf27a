//! The real engine and the real host part in simulated clusters, under faults.
#![allow(clippy::unwrap_used)]

mod checker;
mod chores;
mod clean;
mod control;
mod dry_run;
mod failures;
mod interruptions;
mod pace;
mod power;
mod rancher;
mod rollbacks;
mod scenario;
mod storms;
mod surge;
