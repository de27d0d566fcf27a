//! The options that an upgrade was started with, for the commands that follow it on the same machine.

use std::{collections::BTreeMap, path::Path};

use refit_model::{Format, backup::ClusterIdentity};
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
    let folder = layout::state_folder(state_dir, cluster);
    disk::create_folder(&folder)?;
    disk::replace_json(&folder, FILE, &Stored { format: Format, options })
}

/// Empty once the upgrade is over, since the files that they name may be gone by then.
pub fn remembered_settings(state_dir: &Path, cluster: &ClusterIdentity) -> Result<Options, StoreError> {
    if remembered(state_dir, cluster)?.is_none_or(|(record, _)| record.completed) {
        return Ok(Options::new());
    }
    let stored = disk::read_json::<Stored>(&layout::state_folder(state_dir, cluster).join(FILE))?;
    Ok(stored.map(|stored| stored.options).unwrap_or_default())
}
