//! Backups and the upgrade record, kept off the cluster.
