//! What `rpm-ostree status --json` says.

use serde::Deserialize;

use crate::Error;

#[derive(Deserialize)]
pub struct Status {
    /// In the order of booting.
    pub deployments: Vec<Deployment>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Deployment {
    pub id: String,
    pub booted: bool,
    pub staged: bool,
    pub requested_packages: Vec<String>,
    pub requested_local_packages: Vec<String>,
    pub container_image_reference: Option<String>,
    pub origin: String,
}

impl Status {
    pub fn parse(json: &str) -> Result<Self, Error> {
        serde_json::from_str(json)
            .map_err(|error| Error::Unfit(format!("cannot understand `rpm-ostree status --json`: {error}")))
    }

    pub fn booted(&self) -> Result<&Deployment, Error> {
        let booted = self.deployments.iter().find(|it| it.booted);
        booted.ok_or_else(|| Error::Unfit("no deployment is booted; see `rpm-ostree status`".to_owned()))
    }

    pub fn pending(&self) -> Option<&Deployment> {
        self.deployments.first().filter(|it| !it.booted)
    }
}
