//! The operator from a release's image and chart.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use refit_lab::{Dist, Operator, Run, Shape};
use serde_json::json;

use crate::scenario;

#[test]
#[ignore = "boots a lab"]
fn helm_installs_the_operator() -> Result<()> {
    scenario("helm_installs_the_operator", Shape { control_planes: 1, workers: 0 }, |scenario| {
        let xtask: PathBuf = env::var_os("REFIT_XTASK").context("use `cargo xtask lab test`")?.into();
        let (lab, dist, program) = (&scenario.lab, Dist::pack(&xtask, scenario.binary())?, Dist::helm()?);
        lab.import_image(&dist.own("-image.tar"))?;
        let helm =
            |args: &[&str]| lab.command(&program)?.args(args).args(["--namespace=system-upgrade", "--wait"]).text();
        let chart = dist.chart().display().to_string();

        helm(&["install", "refit", &chart, "--create-namespace"])?;
        let operator = Operator::of(lab);
        operator.await_condition("clusterversion/version", "Available=True")?;
        operator.plan("touch", "touch /var/from-helm", json!({"cordon": true}))?;
        operator.await_condition("plan/touch", "Complete=True")?;
        assert!(lab.node("cp1")?.var().join("from-helm").exists());

        helm(&["upgrade", "refit", &chart, "--set=replicas=2"])?;
        operator.wait_for("a standby", || Ok(operator.log().contains("standing by").then_some(())))?;

        scenario.refit(&["uninstall"])?.exited(0)?;
        helm(&["uninstall", "refit"])?;
        assert_eq!(operator.kubectl(&["get", "deployments,plans", "--output=name"])?, "plan.upgrade.cattle.io/touch");
        Ok(())
    })
}
