//! The spec of one MachineConfig, or of several merged. A field that was left out is `None` until the merge is over.

mod file;
mod kernel;
mod read;
mod unit;
mod user;

use std::collections::BTreeMap;

pub use file::File;
pub use read::Refusal;
use serde_json::{Value, json};
pub use unit::Unit;
use user::User;

const RENDERED_VERSION: &str = "3.5.0";

#[derive(Default)]
pub struct Spec {
    pub files: BTreeMap<String, File>,
    pub units: BTreeMap<String, Unit>,
    pub core: User,
    pub kernel_arguments: Vec<String>,
    pub os_image: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ignition {
    Two,
    Three,
}

impl Spec {
    pub fn merge(&mut self, later: Self) -> Result<(), String> {
        for (path, file) in later.files {
            self.files.entry(path.clone()).or_default().merge(&path, file)?;
        }
        for (name, unit) in later.units {
            self.units.entry(name).or_default().merge(unit);
        }
        self.core.merge(later.core);
        self.kernel_arguments.extend(later.kernel_arguments);
        override_with(&mut self.os_image, later.os_image);
        Ok(())
    }

    /// Sorted, with the defaults written out and no nulls. A rendered config is named after this, so a change here
    /// renames them all.
    pub fn to_json(&self) -> Value {
        json!({
            "config": {
                "ignition": {"version": RENDERED_VERSION},
                "passwd": {"users": Vec::from_iter(self.core.to_json())},
                "storage": {"files": Vec::from_iter(self.files.iter().map(|(path, file)| file.to_json(path)))},
                "systemd": {"units": Vec::from_iter(self.units.iter().map(|(name, unit)| unit.to_json(name)))},
            },
            "extensions": [],
            "fips": false,
            "kernelArguments": self.kernel_arguments,
            "kernelType": "default",
            "osImageURL": self.os_image.as_deref().unwrap_or_default(),
        })
    }
}

/// Puts the configs that a fault comes from before it.
pub fn blame(configs: &[String], fault: &str) -> String {
    format!("MachineConfig {}: {fault}", configs.join(" with "))
}

fn override_with<T>(earlier: &mut Option<T>, later: Option<T>) {
    *earlier = later.or(earlier.take());
}

fn without_nulls(mut mapping: Value) -> Value {
    mapping.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    mapping
}
