//! The restore that is under way, so that the same command continues it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use refit_model::{backup::ClusterIdentity, procedure::Procedure};

use crate::{StoreError, disk, error::doing, layout};

const FILE: &str = "restore.json";

pub fn remember_procedure(
    state_dir: &Path,
    cluster: &ClusterIdentity,
    procedure: &Procedure,
) -> Result<(), StoreError> {
    disk::keep_json(&layout::state_folder(state_dir, cluster), FILE, procedure)
}

pub fn remembered_procedure(state_dir: &Path, cluster: &ClusterIdentity) -> Result<Option<Procedure>, StoreError> {
    disk::read_json(&procedure_file(state_dir, cluster))
}

pub fn procedure_file(state_dir: &Path, cluster: &ClusterIdentity) -> PathBuf {
    layout::state_folder(state_dir, cluster).join(FILE)
}

pub fn forget_procedure(state_dir: &Path, cluster: &ClusterIdentity) -> Result<(), StoreError> {
    let folder = layout::state_folder(state_dir, cluster);
    let removed = disk::unless_missing(fs::remove_file(folder.join(FILE))).map_err(doing("removing from", &folder))?;
    removed.map_or(Ok(()), |()| disk::sync(&folder))
}
