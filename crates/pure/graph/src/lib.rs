//! The update graph, as Cincinnati serves it and the cluster-version operator reads it. `docs/graph.md` lists where
//! refit differs.
//!
//! ```text
//! files ─► Data ─┬─► Catalog ─► Graph of a channel ─► JSON ─► Graph ─┬─► Successors ─► Offer
//! Sources ───────┤                                                   └─► Way
//!                └─► lint ─► Mistakes
//! ```
//!
//! Releases bring the nodes and the edges. The data puts nodes in channels, and blocks edges or attaches risks to them.
//! Where data can be read in two ways, the block holds.

mod catalog;
mod data;
mod directives;
mod edges;
mod failure;
mod keys;
mod lint;
mod mistake;
mod offer;
mod risk;
mod selector;
mod source;
mod way;
mod wire;

pub use catalog::Catalog;
pub use data::Data;
pub use failure::Failure;
pub use lint::lint;
pub use mistake::{Mistake, Severity};
pub use offer::{ConditionalUpdate, Offer, Release, Successors};
pub use risk::{MatchingRule, PromQl, Recommendation, Risk};
pub use selector::{DEFAULT_ARCHITECTURE, is_channel_name, parse_version};
pub use source::Source;
pub use way::{Obstacle, Way};
pub use wire::{ConditionalEdges, Edge, Graph, Node};
