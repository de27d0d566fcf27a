//! The client and the snapshot reader, held to real etcd, etcdctl and etcdutl.

#![allow(clippy::unwrap_used)]

mod client;
mod cluster;
mod defragment;
mod releases;
mod snapshot;
