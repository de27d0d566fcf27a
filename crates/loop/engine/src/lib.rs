//! The loop that observes, decides and acts.
//!
//! ```text
//! take the Lease ─► raise the ledger's epoch ─► write the goal ─► observe ─► decide ─► store the ledger ─► act ─┐
//!  (or follow)                                                      ▲──────────────────────────────────────────┘
//! ```
//!
//! Nothing that matters lives only in memory, so the future of [`Engine::run`] may be dropped at any await.

// The engine runs on one thread, so its traits need no `Send` bounds.
#![allow(async_fn_in_trait)]

mod act;
mod backup;
mod engine;
mod event;
mod goal;
mod intervene;
mod jobs;
mod lease;
mod ledger;
mod observer;
mod orders;
mod plan;
mod record;
mod setback;
mod shift;
mod surge;
mod tenure;
mod time;
pub mod world;

pub use act::closed_gate;
pub use backup::{Incoming, begin_backup, begin_etcd_backup, take_backup};
pub use engine::{Engine, Hook, Hooks, Sentinel, Setup};
pub use event::{Event, Outcome};
pub use goal::conclude_restored_rollback;
pub use intervene::{InterventionError, intervene};
pub use lease::{release as release_lease, with_lease};
pub use observer::{Observer, PARALLEL_HOSTS, SurveyError, ask_members, read_journals};
pub use orders::{Orders, await_steps};
pub use shift::{ShiftSource, work_a_shift};
pub use surge::give_back_spares;
