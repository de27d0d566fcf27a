//! The store on temporary folders and in SeaweedFS, with a snapshot from real etcd and keys from the real age.

#![allow(clippy::unwrap_used)]

mod backups;
mod bucket;
mod encryption;
mod pruning;
mod record;
mod site;
mod verifying;
