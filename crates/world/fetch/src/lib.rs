//! Release artifacts, from a folder or a server.
//!
//! ```text
//! <version>/bin/linux/<arch>/<name>           `<version>` with or without its `v`
//! <version>/bin/linux/<arch>/<name>.sha256    required
//! <version>/images/<name>.tar                 in a folder, checked against `<name>.tar.sha256` if that exists
//! <version>/images/SHA256SUMS                 optional; a server offers only the archives listed here
//! stable-<major>.<minor>.txt                  on a server, that minor's newest patch
//! ```
//!
//! Checksums come from the same place as the files, so they prove that a file is whole, and not who made it.

mod cache;
mod checksum;
mod error;
mod fetched;
mod folder;
mod http;
mod server;
mod source;

pub use error::FetchError;
pub use fetched::Fetched;
pub use source::{InvalidSource, Source};
