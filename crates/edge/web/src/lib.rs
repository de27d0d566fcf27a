//! refit's two servers.

pub mod console;
pub mod graph;
