//! Whole upgrades under a workload.

use anyhow::Result;
use refit_lab::{Lab, Prober, Scenario, Shape, Workload};
use serde_json::Value;

use crate::footprint::Footprint;
use crate::verdict::{Baseline, assert_upgraded};
use crate::way_back::Earlier;
use crate::{etcd_commands, refusals, rollbacks, rollout, scenario};

/// CI runs this scenario alone, so it also covers all else that needs real nodes and little time.
#[test]
#[ignore = "boots a lab"]
fn upgrade_three_nodes() -> Result<()> {
    scenario("upgrade_three_nodes", Shape::THREE_NODES, |scenario| {
        let lab = &scenario.lab;
        let workload = Workload::deploy(lab)?;
        let kubelet_attributes = give_kubelets_unusual_attributes(lab)?;

        refusals::each_names_its_cause_and_changes_nothing(scenario)?;
        dry_run_changes_nothing(scenario)?;
        etcd_commands::report_back_up_and_verify(scenario)?;
        assert_eq!(status(scenario)?, "idle");

        let (baseline, earlier) = (Baseline::take(lab)?, Earlier::take(lab)?);
        let prober = Prober::start(&workload)?;
        upgrade_with_one_interruption(scenario)?;
        assert_upgraded(lab, &baseline, prober)?;
        assert_eq!(kubelet_attributes_on_each_node(lab)?, kubelet_attributes);

        running_again_does_nothing(scenario)?;

        rollbacks::after_a_finished_upgrade(scenario, &workload, &earlier)?;
        assert_eq!(kubelet_attributes_on_each_node(lab)?, kubelet_attributes);
        Ok(())
    })
}

fn dry_run_changes_nothing(scenario: &Scenario) -> Result<()> {
    let lab = &scenario.lab;
    let before = Footprint::take(lab)?;
    let mut args = lab.upgrade_args();
    args.push("--dry-run".to_owned());
    scenario.refit(&args)?.exited(0)?.saying(&["cp1", "w1", "w2"])?;
    assert_eq!(Footprint::take(lab)?, before);
    Ok(())
}

fn upgrade_with_one_interruption(scenario: &Scenario) -> Result<()> {
    let args = scenario.lab.upgrade_args();
    let mut first = scenario.start_refit(&args)?;
    // The control plane is done by then, so `status` has an API server to ask.
    first.wait_for_phase(&rollout("workers"), "draining")?;
    assert_eq!(status(scenario)?, "upgrading");
    first.interrupt()?.exited(130)?.saying(&["continue"])?;
    assert_eq!(status(scenario)?, "interrupted");

    scenario.start_refit(&args)?.finish()?.exited(0)?;
    assert_eq!(status(scenario)?, "completed");
    Ok(())
}

fn running_again_does_nothing(scenario: &Scenario) -> Result<()> {
    let lab = &scenario.lab;
    let before = Footprint::take(lab)?;
    scenario.refit(&lab.upgrade_args())?.exited(0)?.saying(&["nothing to do"])?;
    assert_eq!(Footprint::take(lab)?, before);
    Ok(())
}

fn status(scenario: &Scenario) -> Result<Value> {
    let mut status: Value = serde_json::from_str(&scenario.refit(&["status", "-o", "json"])?.stdout)?;
    assert_eq!(status["format"], 1);
    Ok(status["state"].take())
}

fn give_kubelets_unusual_attributes(lab: &Lab) -> Result<Vec<String>> {
    for node in lab.nodes() {
        node.ssh("cd /usr/bin && chown 12:34 kubelet && chmod 750 kubelet && setfattr -n user.lab -v kept kubelet")?;
    }
    kubelet_attributes_on_each_node(lab)
}

fn kubelet_attributes_on_each_node(lab: &Lab) -> Result<Vec<String>> {
    let describe = "cd /usr/bin && stat --format='%u:%g %a' kubelet && getfattr --dump kubelet";
    lab.nodes().iter().map(|node| node.ssh(describe)).collect()
}
