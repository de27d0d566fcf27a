//! The records that every other crate speaks in.
//!
//! ```text
//! Goal ──(distribution)──► Rollout ──► Target ──► Step ──► Op      what should happen
//! Procedure ──► Phase ──► Step                                     the same, while the API is down
//! Snapshot: Node, Pod, Budget, Workload, HostFacts, EtcdView       what is so
//! Inspected, Rehearsed                                             what a closer look has shown
//! Dossier: Object, Log                                             what was seen, and where
//! Ledger (in the cluster), Journal (on a host), Record (off both)  how far it has come
//! Progress, Wait, Finding                                          what people are told
//! ```

pub mod backup;
pub mod control;
pub mod digest;
pub mod dossier;
pub mod etcd;
pub mod finding;
pub mod format;
pub mod gate;
pub mod goal;
pub mod history;
pub mod holdings;
pub mod host;
pub mod inspection;
pub mod jobs;
pub mod journal;
pub mod json;
pub mod labels;
pub mod launch;
pub mod ledger;
pub mod machine;
pub mod net;
pub mod node;
pub mod pace;
pub mod placement;
pub mod pod;
pub mod policy;
pub mod procedure;
pub mod progress;
pub mod rehearsal;
pub mod request;
pub mod resources;
pub mod rollout;
pub mod snapshot;
pub mod step;
pub mod surge;
pub mod text;
pub mod version;
pub mod window;

pub use digest::Digest;
pub use format::Format;
pub use snapshot::Snapshot;
pub use version::{Flavor, Version};
