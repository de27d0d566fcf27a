//! A cluster of one node, upgraded from a settings file, with hooks, a gate, a pause while the API is down, and a
//! reboot that the host asks for.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use refit_lab::{Hold, Lab, Moment, NEW, Node, Running, Scenario, Shape, Workload, ensure_stays};
use serde_json::Value;

use crate::footprint::Activity;
use crate::kubeadm_options::{EtcdFiles, assert_only_coredns_was_upgraded};
use crate::verdict::{Baseline, assert_arrived_with_a_backup, assert_each_step_committed};
use crate::{SEVERAL_DECISIONS, rollout, scenario};

#[test]
#[ignore = "boots a lab"]
fn one_node() -> Result<()> {
    scenario("one_node", Shape { control_planes: 1, workers: 0 }, |scenario| {
        let (lab, node) = (&scenario.lab, scenario.lab.node("cp1")?);
        let workload = Workload::deploy(lab)?;
        lab.kubectl(&["create", "configmap", "storage", "--from-literal=health=degraded"])?;
        let (baseline, etcd) = (Baseline::take(lab)?, EtcdFiles::of(node)?);
        let hook_log = lab.run_dir().join("hooks.log");
        let settings = write_settings(lab, &hook_log)?;
        let api_server = Hold::place(node, Moment::NewApiServerStart)?;

        let mut refit = scenario.start_refit(&["upgrade".as_ref(), "--config".as_ref(), settings.as_os_str()])?;
        refit.wait_for_line(&[&rollout("api-servers"), "gate"])?;
        ensure_stays("nothing starts", SEVERAL_DECISIONS, || {
            Ok(node.journal_steps()?.is_empty() && !hook_log.exists())
        })?;
        lab.kubectl(&["patch", "configmap/storage", r#"--patch={"data": {"health": "ok"}}"#])?;

        refit.wait_until("the API server to be replaced", || api_server.is_reached())?;
        look_and_pause_without_the_api(scenario, node)?;
        api_server.release()?;
        the_pause_keeps_the_kubelet_back(&mut refit, node)?;
        // Only now, as the step's own packages might.
        let boot = node.ssh("touch /run/reboot-required && cat /proc/sys/kernel/random/boot_id")?;
        scenario.refit(&["resume"])?.exited(0)?;
        let outcome = refit.finish()?.exited(0)?;

        assert!(outcome.stdout.contains("in place"), "the plan does not say `in place`");
        assert_hooks_ran_around_each_step(&hook_log)?;
        assert_arrived_with_a_backup(lab, &baseline)?;
        assert!(outcome.stdout.contains("reboot if required"), "the plan does not say `reboot if required`");
        assert_rebooted_once(lab, node, &boot, &baseline)?;
        etcd.assert_kept_and_renewed(node)?;
        assert_only_coredns_was_upgraded(lab)?;
        workload.wait_until_whole()
    })
}

fn write_settings(lab: &Lab, hook_log: &Path) -> Result<PathBuf> {
    let [inventory, artifacts, backups, hook_log] =
        [lab.inventory(), lab.artifacts(), lab.backups(), hook_log.to_owned()].map(|path| path.display().to_string());
    let settings = format!(
        "\
to: {NEW}
yes: true
inventory: {inventory}
artifacts: {artifacts}
backup-to: {backups}
keep-etcd: true
reboot-if-required: true
kubeadm-skip-phases: [addon/kube-proxy]
before-node: echo before $REFIT_NODE $REFIT_ROLLOUT >>{hook_log}
after-node: echo after $REFIT_NODE $REFIT_ROLLOUT $REFIT_OUTCOME >>{hook_log}
gate:
  - configmaps/default/storage:data.health=ok
deadline:
  - start=5m
  - proof=5m
"
    );
    let path = lab.run_dir().join("settings.yaml");
    fs::write(&path, settings)?;
    Ok(path)
}

fn look_and_pause_without_the_api(scenario: &Scenario, node: &Node) -> Result<()> {
    assert!(node.api_server_is_gone()?, "the old API server still listens");
    let status: Value = serde_json::from_str(&scenario.refit(&["status", "-o", "json"])?.stdout)?;
    assert_eq!(status["state"], "api-unavailable");
    let host = &status["hosts"][0];
    assert_eq!((&host["host"], &host["state"]), (&"cp1".into(), &"running".into()));
    scenario.refit(&["pause"])?.exited(0)?;
    assert!(node.api_server_is_gone()?, "the API server was back before the pause");
    Ok(())
}

fn the_pause_keeps_the_kubelet_back(refit: &mut Running, node: &Node) -> Result<()> {
    refit.wait_for_line(&[&format!("cp1 {}: done", rollout("api-servers"))])?;
    refit.wait_for_line(&[&format!("{}: paused", rollout("control-plane-kubelets"))])?;
    ensure_stays("the kubelet's step has not started", SEVERAL_DECISIONS, || Ok(node.journal_steps()?.len() == 1))
}

fn assert_rebooted_once(lab: &Lab, node: &Node, old_boot: &str, baseline: &Baseline) -> Result<()> {
    let boot = node.ssh("cat /proc/sys/kernel/random/boot_id")?;
    assert_ne!(boot, old_boot, "the node has not rebooted");
    assert_eq!(lab.kubectl(&["get", "node/cp1", "--output=jsonpath={.status.nodeInfo.bootID}"])?.trim(), boot.trim());
    let asked = node.ssh("cat /var/lib/refit/kept/*/*-notes/reboots.json")?;
    assert_eq!(serde_json::from_str::<Value>(&asked)?["forth"], serde_json::json!([old_boot.trim()]));
    assert_eq!(Activity::of(node)?.kubeadm_upgrades, baseline.activity_of(node).kubeadm_upgrades + 1);
    assert_each_step_committed(node, 1)
}

fn assert_hooks_ran_around_each_step(hook_log: &Path) -> Result<()> {
    let around = |rollout| format!("before cp1 {rollout}\nafter cp1 {rollout} upgraded\n");
    let expected = ["api-servers", "control-plane-kubelets"].map(rollout).map(around).concat();
    assert_eq!(fs::read_to_string(hook_log)?, expected);
    Ok(())
}
