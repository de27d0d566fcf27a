//! The MachineConfigs in the files that were named.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Error, Result, bail, ensure};
use refit_machine::is_rendered;
use refit_model::json::name_of;
use refit_release::objects_in;
use serde_json::Value;

use super::{OPENSHIFTS_VERSION, REFITS_VERSION};
use crate::input::read_at_most;

/// An export of a cluster's configs is far larger than any one of them.
const MAX_BYTES: u64 = 32 << 20;
const FIELDS: [&str; 4] = ["apiVersion", "kind", "metadata", "spec"];

/// Other objects are skipped, with a warning.
pub fn read(paths: &[PathBuf], warnings: &mut Vec<String>) -> Result<Vec<Value>> {
    let mut configs: Vec<Value> = Vec::new();
    for path in paths {
        let objects = objects_of(path).with_context(|| format!("cannot read {}", path.display()))?;
        for (index, object) in objects.into_iter().enumerate() {
            let place = format!("object {} of {}", index + 1, path.display());
            match reason_to_skip(&object).with_context(|| format!("cannot read {place}"))? {
                Some(reason) => warnings.push(format!("skipped {place}: {reason}")),
                None if configs.iter().any(|other| name_of(other) == name_of(&object)) => {
                    bail!("{place} is a second MachineConfig {}; rename it, or leave it out", name_of(&object))
                }
                None => configs.push(object),
            }
        }
    }
    ensure!(!configs.is_empty(), "there is no MachineConfig to preview; give a file with `kind: MachineConfig`");
    Ok(configs)
}

fn objects_of(path: &Path) -> Result<Vec<Value>> {
    let reader: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    objects_in(&read_at_most(reader, MAX_BYTES)?).map_err(Error::msg)
}

/// Fails where the API server would refuse it.
fn reason_to_skip(object: &Value) -> Result<Option<&'static str>> {
    ensure!(object["variant"].is_null(), "it is for Butane; give what `butane` makes of it");
    match object["kind"].as_str().context("it has no kind; give it `kind: MachineConfig`")? {
        "MachineConfig" if is_rendered(object) => return Ok(Some("it is a rendered config")),
        "MachineConfig" => {}
        "MachineConfigPool" => return Ok(Some("pools are taken as the cluster has them")),
        _ => return Ok(Some("it is no MachineConfig")),
    }
    ensure!(
        [REFITS_VERSION, OPENSHIFTS_VERSION].iter().any(|version| object["apiVersion"] == *version),
        "its apiVersion is not known; give {REFITS_VERSION} or {OPENSHIFTS_VERSION}"
    );
    let mut fields = object.as_object().into_iter().flat_map(|fields| fields.keys());
    ensure!(
        fields.all(|field| FIELDS.contains(&field.as_str())),
        "it has a field besides apiVersion, kind, metadata and spec; check its spelling and indentation"
    );
    ensure!(
        is_name(name_of(object)),
        "its metadata.name is missing or malformed; give lower-case letters, digits, - and ."
    );
    let labels = &object["metadata"]["labels"];
    ensure!(
        labels.is_null() || labels.as_object().is_some_and(|all| all.values().all(Value::is_string)),
        "its labels must be lines of `key: text`; put numbers and the like in quotes"
    );
    Ok(None)
}

fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_part =
        |it: &str| it.starts_with(is_plain) && it.ends_with(is_plain) && it.chars().all(|c| is_plain(c) || c == '-');
    name.len() <= 253 && name.split('.').all(is_part)
}
