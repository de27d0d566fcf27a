//! The store on temporary folders, with a snapshot from real etcd.

#![allow(clippy::unwrap_used)]

mod backups;
mod pruning;
mod record;
mod site;
mod verifying;
