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

/// Those of the last upgrade that has begun, and whether it is over.
pub fn remembered_settings(state_dir: &Path, cluster: &ClusterIdentity) -> Result<(Options, bool), StoreError> {
    let Some((record, _)) = remembered(state_dir, cluster)? else { return Ok((Options::new(), true)) };
    let stored = disk::read_json::<Stored>(&layout::state_folder(state_dir, cluster).join(FILE))?;
    Ok((stored.map(|stored| stored.options).unwrap_or_default(), record.completed))
}
