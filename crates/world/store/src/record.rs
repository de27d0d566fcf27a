//! The record of an upgrade: beside the backups, and copied to the state folder, where it is found without a flag.

use std::path::{Path, PathBuf};

use refit_model::{
    Format,
    backup::{ClusterIdentity, Record},
};
use serde::{Deserialize, Serialize};

use crate::{
    Location, StoreError, disk,
    layout::{self, RECORD},
};

#[derive(Serialize, Deserialize)]
struct StateCopy {
    format: Format<1>,
    destination: PathBuf,
    record: Record,
}

/// The record that was last saved with this state folder, and the destination that it was saved to. Creates nothing.
pub fn remembered(state_dir: &Path, cluster: &ClusterIdentity) -> Result<Option<(Record, PathBuf)>, StoreError> {
    let path = layout::state_folder(state_dir, cluster).join(RECORD);
    let Some(copy) = disk::read_json::<StateCopy>(&path)? else { return Ok(None) };
    Ok(Some((owned_by(cluster, copy.record, path)?, copy.destination)))
}

pub(crate) fn remember(
    state_dir: &Path,
    cluster: &ClusterIdentity,
    record: Record,
    destination: PathBuf,
) -> Result<(), StoreError> {
    disk::keep_json(
        &layout::state_folder(state_dir, cluster),
        RECORD,
        &StateCopy { format: Format, destination, record },
    )
}

pub(crate) fn load(cluster_folder: &Location, cluster: &ClusterIdentity) -> Result<Option<Record>, StoreError> {
    let file = cluster_folder.join(RECORD);
    file.read_json()?.map(|record| owned_by(cluster, record, file.shown())).transpose()
}

fn owned_by(cluster: &ClusterIdentity, record: Record, path: PathBuf) -> Result<Record, StoreError> {
    if record.cluster.fingerprint == cluster.fingerprint { Ok(record) } else { Err(StoreError::ForeignRecord(path)) }
}
