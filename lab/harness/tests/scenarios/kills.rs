//! `kill -9` at the worst moments of one upgrade.

use anyhow::Result;
use refit_lab::{Lab, Node, Prober, Shape, Workload};

use crate::verdict::{Baseline, assert_upgraded, cordoned_nodes};
use crate::{rollout, scenario};

#[test]
#[ignore = "boots a lab"]
fn killed_and_resumed() -> Result<()> {
    scenario("killed_and_resumed", Shape::THREE_NODES, |scenario| {
        let lab = &scenario.lab;
        let (control_plane, args) = (lab.node("cp1")?, lab.upgrade_args());
        let workload = Workload::deploy(lab)?;
        let baseline = Baseline::take(lab)?;
        let prober = Prober::start(&workload)?;

        let mut first = scenario.start_refit(&args)?;
        first.wait_until("the only API server to go down", || control_plane.api_server_is_gone())?;
        first.kill()?;

        let mut second = scenario.start_refit(&args)?;
        let readiness = lab.kubectl(&["get", "--raw=/readyz", "--request-timeout=1s"]);
        assert!(readiness.is_err(), "the API server was back before refit was");
        let worker = lab.node(&second.wait_for_phase(&rollout("workers"), "draining")?)?;
        second.wait_until("the cordon", || Ok(cordoned_nodes(lab)?.contains(&worker.name)))?;
        second.kill()?;
        assert!(runs_workload(lab, worker)?, "the drain was over before the kill");

        let mut third = scenario.start_refit(&args)?;
        third.wait_until("the worker's step to start", || runs_a_step(worker))?;
        third.kill()?;
        assert!(runs_a_step(worker)?, "the step was over before the kill");

        scenario.start_refit(&args)?.finish()?.exited(0)?;
        assert_upgraded(lab, &baseline, prober)
    })
}

pub fn runs_workload(lab: &Lab, node: &Node) -> Result<bool> {
    let on_node = format!("--field-selector=spec.nodeName={}", node.name);
    Ok(!lab.kubectl(&["get", "pods", "--selector=app=web", &on_node, "--output=name"])?.is_empty())
}

fn runs_a_step(node: &Node) -> Result<bool> {
    Ok(node.journal_steps()?.iter().any(|(_, step)| step["state"] == "running"))
}
