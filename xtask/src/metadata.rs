//! The workspace, as `cargo metadata` describes it.

use anyhow::Result;
use refit_lab::Run;
use serde_json::Value;

use crate::cargo::cargo;

pub fn load(flag: &str) -> Result<Value> {
    Ok(serde_json::from_str(&cargo(&["metadata", "--format-version=1", flag]).text()?)?)
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
