//! Which backups are old enough to be removed.

use refit_model::backup::{BEFORE_ETCD, BEFORE_RESTORE, ClusterIdentity};

use crate::{Location, Manifest, StoreError};

/// Leaves out the newest `keep`, and never fewer than one, the newest of each label that is a way back, and all that is
/// not a backup of `cluster`.
pub fn surplus(cluster_folder: &Location, cluster: &ClusterIdentity, keep: usize) -> Result<Vec<String>, StoreError> {
    let names = cluster_folder.names()?;
    let mut backups: Vec<_> =
        names.iter().filter_map(|name| Some(Manifest::find(cluster_folder, cluster, name)?.backup)).collect();
    backups.sort_by(|a, b| (a.info.taken_at, &a.name).cmp(&(b.info.taken_at, &b.name)));
    let newest = |label| backups.iter().rev().find(|backup| backup.info.label.starts_with(label)).map(|it| &it.name);
    let spared = [BEFORE_ETCD, BEFORE_RESTORE].map(newest);
    let old = backups.iter().take(backups.len().saturating_sub(keep.max(1))).map(|backup| &backup.name);
    Ok(old.filter(|name| !spared.contains(&Some(name))).cloned().collect())
}
