//! What an upgrade must not disturb.

use anyhow::Result;

use crate::hub;
use crate::lab::Lab;
use crate::process::Run;

/// The Deployment `default/web`, spread over the nodes, with a budget that lets one replica go at a time.
#[derive(Debug)]
pub struct Workload<'a> {
    pub(crate) lab: &'a Lab,
}

impl<'a> Workload<'a> {
    pub const REPLICAS: usize = 4;
    pub const MIN_AVAILABLE: usize = 3;

    /// Creates the workload and waits until it is whole.
    pub fn deploy(lab: &'a Lab) -> Result<Self> {
        let manifest = include_str!("workload.yaml")
            .replace("$REPLICAS", &Self::REPLICAS.to_string())
            .replace("$MIN_AVAILABLE", &Self::MIN_AVAILABLE.to_string());
        lab.create(&manifest)?;
        let workload = Self { lab };
        workload.wait_until_whole()?;
        Ok(workload)
    }

    /// Of the pods that the API lists, those that give their own name at their address.
    pub fn replicas_that_answer(&self) -> Result<usize> {
        let each = r#"--output=jsonpath={range .items[*]}{.metadata.name} {.status.podIP}{"\n"}{end}"#;
        let answers = |(name, address): &(&str, &str)| {
            let mut curl = hub::command("curl");
            curl.args(["--silent", "--noproxy", "*", "--max-time", "2", &format!("http://{address}/name")]);
            curl.text().is_ok_and(|answer| answer == *name)
        };
        let pods = self.lab.kubectl(&["get", "pods", "--selector=app=web", each])?;
        Ok(pods.lines().filter_map(|line| line.split_once(' ')).filter(answers).count())
    }

    /// Waits until the budget counts every replica as healthy.
    pub fn wait_until_whole(&self) -> Result<()> {
        let whole = format!("--for=jsonpath={{.status.currentHealthy}}={}", Self::REPLICAS);
        self.lab.kubectl(&["wait", "poddisruptionbudget/web", &whole, "--timeout=180s"]).map(drop)
    }
}
