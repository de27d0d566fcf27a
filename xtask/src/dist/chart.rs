//! The Helm chart: the templates in `deploy/chart`, and the objects that `refit install` would apply.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use refit_lab::{Run, repository};
use serde_json::Value;

use super::{VERSION, archive::Files};
use crate::metadata::items;

/// The templates put the release's in its place.
const NAMESPACE: &str = "--namespace=chart-namespace";

pub fn files(refit: &Path, image: &str) -> Result<Files> {
    let (mut files, source) = (Files::default(), repository().join("deploy/chart"));
    files.add_folder("", &source)?;
    for name in ["Chart.yaml", "values.yaml"] {
        files.add(
            name,
            fs::read_to_string(source.join(name))?.replace("@VERSION@", VERSION).replace("@REPOSITORY@", image),
        );
    }
    files.add("files/alerts.yaml", fs::read(repository().join("deploy/alerts.yaml"))?);

    let install = ["install", "--dry-run", "--output=json", "--apply-releases", "--image=unset", NAMESPACE];
    let list: Value = serde_json::from_str(&Command::new(refit).args(install).text()?)?;
    let mut objects = Vec::new();
    for object in items(&list["items"]) {
        match (object["kind"].as_str(), object["metadata"]["name"].as_str()) {
            (Some("CustomResourceDefinition"), Some(name)) => {
                files.add(&format!("crds/{name}.json"), format!("{object:#}\n"))
            }
            // A chart cannot own the namespace that its release is in.
            (Some("Namespace"), _) => {}
            _ => objects.push(object),
        }
    }
    files.add("files/operator.json", serde_json::to_string_pretty(&objects)?);
    Ok(files)
}
