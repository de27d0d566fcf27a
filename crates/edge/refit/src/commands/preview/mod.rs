//! `refit check --machine-config`.

mod files;
mod standing;

use std::path::PathBuf;

use anyhow::{Error, Result, ensure};
use refit_cluster::Kube;
use refit_model::json::name_of;

use crate::{
    cli::{ClusterArgs, Output},
    exit::Exit,
    view::{self, preview::Previewed},
};

const REFITS_VERSION: &str = "refit.dev/v1";
const OPENSHIFTS_VERSION: &str = "machineconfiguration.openshift.io/v1";

pub fn run(paths: &[PathBuf], cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    ensure!(cluster.context.len() <= 1, "--machine-config looks at one cluster; give one --context");
    ensure!(
        !matches!(output, Some(Output::Markdown | Output::Junit | Output::Html)),
        "--machine-config does not print that format; give -o json or -o yaml"
    );
    let mut warnings = Vec::new();
    let given = files::read(paths, &mut warnings)?;
    super::interruptible(async {
        let api = Kube::connect_directly(cluster.options()).await?;
        // Where both are served, the files say which is meant.
        let versions = match given.iter().any(|config| config["apiVersion"] == OPENSHIFTS_VERSION) {
            true => [OPENSHIFTS_VERSION, REFITS_VERSION],
            false => [REFITS_VERSION, OPENSHIFTS_VERSION],
        };
        let (version, standing) = standing::read(&api, versions).await?;
        for config in &given {
            let name = name_of(config);
            if config["apiVersion"] != version {
                warnings.push(format!("to apply {name} to this cluster, give it `apiVersion: {version}`"));
            }
            if !standing.pools.iter().any(|pool| pool.selects_config(config)) {
                warnings.push(format!("no pool selects {name}, so it would reach no node; check its labels"));
            }
        }
        let previews = standing.preview(&given).map_err(Error::msg)?;
        let previewed = Previewed::new(&api.identity().name, &previews, standing.is_okd(), warnings);
        view::result(output, &previewed)?;
        Ok(Exit::problem_if(previews.iter().any(|preview| preview.outcome.is_err())))
    })
}
