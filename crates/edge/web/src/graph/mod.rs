//! The server of the update graph. It speaks the Cincinnati protocol, and `docs/graph.md` is its manual.
//!
//! ```text
//! stamp, load ─► Reloader ─► Site ─► Edition: a catalog, and the bodies made of it so far
//!                             ▲
//!          serve ─► routes ───┘
//! ```

mod edition;
mod headers;
mod refusal;
mod reload;
mod routes;
mod server;
mod site;

pub use reload::Reloader;
pub use server::serve;
pub use site::Site;
