//! Release artifacts, from a folder or a server.
//!
//! Kubernetes is laid out as on dl.k8s.io:
//!
//! ```text
//! <version>/bin/linux/<arch>/<name>           `<version>` with or without its `v`
//! <version>/bin/linux/<arch>/<name>.sha256    required
//! <version>/images/<name>.tar                 in a folder, checked against `<name>.tar.sha256` if that exists
//! <version>/images/SHA256SUMS                 optional; a server offers only the archives listed here
//! stable-<major>.<minor>.txt                  on a server, that minor's newest patch
//! stable.txt, latest.txt                      on a server, the channels of those names
//! ```
//!
//! k3s and RKE2 are laid out as their releases on GitHub, under upstream's names:
//!
//! ```text
//! <version>/sha256sum-<arch>.txt                                required, and must list each program and archive
//! <version>/k3s, k3s-arm64, k3s-armhf
//! <version>/k3s-airgap-images-<arch>.tar[.zst|.gz]
//! <version>/rke2.linux-<arch>                                   or else `rke2.linux-<arch>.tar.gz`
//! <version>/rke2-images[-<set>].linux-<arch>.tar.<zst|gz>
//! <version>/rke2-images[-all|-core].linux-<arch>.txt            optional; tells which etcd the release has
//! ```
//!
//! etcd is laid out as Kubernetes is, or as its releases on GitHub:
//!
//! ```text
//! <version>/SHA256SUMS
//! <version>/etcd-<version>-linux-<arch>.tar.gz
//! ```
//!
//! Checksums come from the same place as the files, so they prove that a file is whole, and not who made it.

mod address;
mod archive;
mod assets;
mod cache;
mod channel;
mod checksum;
mod document;
mod error;
mod etcd;
mod fetched;
mod folder;
mod http;
mod image;
mod oci;
mod prometheus;
mod registry;
pub mod release;
mod server;
mod signature;
mod source;
pub mod updates;
mod webhook;

pub use archive::images_in;
pub use channel::latest_of_plan;
pub use error::FetchError;
pub use fetched::Fetched;
pub use image::Image;
pub use oci::Access;
pub use prometheus::{Prometheus, PrometheusError, Sample};
pub use registry::has_image;
pub use signature::{Trust, unconvinced_keyrings};
pub use source::{InvalidSource, Source, Wanted};
pub use webhook::Webhook;
