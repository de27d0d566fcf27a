//! Removing old backups.

use std::{collections::BTreeSet, path::Path};

use refit_model::backup::ClusterIdentity;

use crate::{Manifest, StoreError, disk};

/// Leaves the newest `keep`, and never fewer than one; those in `spared`; and all that is not a backup of `cluster`.
pub fn prune(
    cluster_folder: &Path,
    cluster: &ClusterIdentity,
    keep: usize,
    spared: &BTreeSet<String>,
) -> Result<(), StoreError> {
    let mut backups: Vec<_> = disk::names_in(cluster_folder)?
        .into_iter()
        .filter_map(|name| Some((Manifest::find(cluster_folder, cluster, &name)?.backup.info.taken_at, name)))
        .collect();
    backups.sort();
    backups.truncate(backups.len().saturating_sub(keep.max(1)));
    backups
        .iter()
        .filter(|(_, name)| !spared.contains(name))
        .try_for_each(|(_, name)| disk::discard(cluster_folder, name))
}
