//! Releases, as OpenShift's cluster-version operator knows them.
//!
//! ```text
//! files ─► Payload ─► levels ─► components ─► Manifest ─► readiness ─► Awaited ─► Report ─► conditions
//!             │                                                                                │
//!             └─► preconditions ◄─ objections                VersionObject: spec ─► Wish, status ◄┘
//! ```

mod assemble;
mod conditions;
mod documents;
mod kubernetes;
mod manifest;
mod metadata;
mod object;
mod objections;
mod payload;
mod preconditions;
mod readiness;
mod report;
mod status;

pub use assemble::assemble;
pub use conditions::{Condition, Conditions};
pub use documents::objects_in;
pub use kubernetes::Part;
pub use manifest::{Intent, Manifest};
pub use metadata::Metadata;
pub use object::{PAUSED_ANNOTATION, Request, Spec, VersionObject, WAIVE_ONCE_ANNOTATION, Wish};
pub use objections::{Objection, Surroundings};
pub use payload::{FOLDER, Files, Malformed, Payload};
pub use preconditions::judge;
pub use readiness::Awaited;
pub use report::{Cause, Report};
pub use status::Status;
