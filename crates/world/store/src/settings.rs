//! The options that an upgrade was started with, for the commands that follow it on the same machine.

use std::{collections::BTreeMap, path::Path};

use refit_model::{
    Format,
    backup::{ClusterIdentity, Record},
};
use serde::{Deserialize, Serialize};

use crate::{StoreError, disk, layout, remembered};

const FILE: &str = "settings.json";

/// Values by the flag's long name.
type Options = BTreeMap<String, Vec<String>>;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: Format<1>,
    options: Options,
}

pub fn remember_settings(state_dir: &Path, cluster: &ClusterIdentity, options: Options) -> Result<(), StoreError> {
    disk::keep_json(&layout::state_folder(state_dir, cluster), FILE, &Stored { format: Format, options })
}

/// Those of the last upgrade that has begun, and its record.
pub fn remembered_settings(
    state_dir: &Path,
    cluster: &ClusterIdentity,
) -> Result<Option<(Options, Record)>, StoreError> {
    let Some((record, _)) = remembered(state_dir, cluster)? else { return Ok(None) };
    let stored = disk::read_json::<Stored>(&layout::state_folder(state_dir, cluster).join(FILE))?;
    Ok(Some((stored.map(|stored| stored.options).unwrap_or_default(), record)))
}
