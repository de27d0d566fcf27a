//! The real engine and the real host part in simulated clusters, under faults.
#![allow(clippy::unwrap_used)]

mod checker;
mod clean;
mod control;
mod dry_run;
mod failures;
mod interruptions;
mod power;
mod rancher;
mod rollbacks;
mod scenario;
mod surge;
