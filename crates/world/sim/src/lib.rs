//! A simulated cluster on a virtual clock, for `--dry-run` and for fault tests. The same seed gives the same run.
//!
//! ```text
//! the real Engine ──► client ──► world: API objects, pods, control plane, kubelets, kubeadm
//!   (one or more)     (faults)     │      └─ machines: the real journal runner on a MemoryDisk
//!                                  └────► Trace ──► invariants
//! ```
//!
//! Pods go to any node whose taints they could bear before, by preference to one with room. Affinity and volumes are not
//! modelled, and neither are webhooks or etcd's own versions.

pub mod assumed;
mod client;
mod disk;
mod dry_run;
mod faults;
pub mod invariants;
mod os;
pub mod sample;
mod simulation;
mod timings;
pub mod trace;
mod world;

pub use client::Desk;
pub use disk::MemoryDisk;
pub use dry_run::{Forecast, dry_run};
pub use faults::{Defect, Faults, Interruption, Mishap, Moment, Upset};
pub use os::{BootEntry, MemoryOs};
pub use simulation::{Ending, EngineId, Simulation};
pub use timings::{Span, Timings};
pub use world::{Fixture, Origin};
