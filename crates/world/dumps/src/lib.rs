//! Reads dumps, archives and pasted text into a dossier, and writes a dossier as a gather.
//!
//! ```text
//! walk ─► archive ─► layout ─► lines ─┬─► a pod's log ──────────────────────────────► sieve ─► logs
//!                                     ├─► paste ─┬─ other text ───────────────────────┘
//!                                     │          └─ document, table, describe ─► keep ─► objects
//!                                     └─► gather
//!                           └─► large_list ─► json ─► keep ─► objects, census
//! ```
//!
//! Everything is read once, as a stream. All text passes `scrub` before it is kept.

mod anonymize;
mod archive;
mod distill;
mod document;
mod fields;
mod gather;
mod json;
mod keep;
mod kinds;
mod large_list;
mod layout;
mod limits;
mod lines;
mod paste;
mod purpose;
mod reader;
mod scrub;
mod walk;

pub use anonymize::anonymize;
pub use gather::write_gather;
pub use kinds::{Kind, live_kinds};
pub use purpose::Purpose;
pub use reader::Reader;
pub use scrub::scrub;
