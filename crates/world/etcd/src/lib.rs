//! etcd's protocol and its snapshot files.
//!
//! [`EtcdClient`] speaks gRPC, the one protocol that every etcd serves on its client port. [`verify`] reads a snapshot
//! without etcd's tools.

mod client;
mod connection;
mod credentials;
mod defragment;
mod snapshot;
mod wire;

pub use client::EtcdClient;
pub use defragment::{Defragmented, obstacles_to_defragmenting};
pub use snapshot::{Defect, SnapshotError, holdings, verify};
