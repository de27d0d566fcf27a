//! `refit rollback`, by each of its ways.

use std::path::PathBuf;

use anyhow::Result;
use refit_lab::{
    Hold, Lab, Moment, NEW, Node, OLD, Prober, Run, Scenario, Shape, Workload, ensure_stays, script, wait_until,
};
use serde_json::Value;

use crate::verdict::kubelets_of;
use crate::way_back::{self, CONFIRM, Earlier, Later, PATIENCE};
use crate::{SEVERAL_DECISIONS, restores, rollout, scenario, verdict};

/// Another patch of [`NEW`]'s minor.
const FIRST_PATCH: &str = "v1.34.0";

/// Follows a whole upgrade.
pub fn after_a_finished_upgrade(scenario: &Scenario, workload: &Workload, earlier: &Earlier) -> Result<()> {
    let lab = &scenario.lab;
    let later = Later::write(lab)?;
    let plan = plan(scenario)?;
    assert_eq!((&plan["rollback"]["way"], &plan["rollback"]["to"]), (&"restore".into(), &OLD.into()));
    assert_eq!(plan["loss"]["volumes"]["persistentvolumes/late-volume"], "created");
    assert_eq!(plan["loss"]["resources"]["configmaps"]["deleted"], 1);
    scenario.refit(&["rollback", "--yes"])?.exited(2)?.saying(&["--confirm-restore kubernetes", "late-volume"])?;
    scenario.refit(&["rollback", "--confirm-restore=prod"])?.exited(1)?.saying(&["this cluster is kubernetes"])?;
    verdict::assert_all_at(lab, NEW)?;

    scenario.start_refit(&["rollback", CONFIRM])?.finish()?.exited(0)?.saying(&[&format!("Rolled back to {OLD}")])?;
    way_back::assert_restored(lab, OLD, earlier, &later)?;
    way_back::assert_serving(workload)?;
    lab.node("cp1")?
        .ssh("test -s /var/lib/etcd/member.before-restore-*/snap/db && test -z \"$(ls /var/lib/refit/blobs)\"")?;
    way_back::assert_upgrade_stays_away(scenario, OLD)
}

#[test]
#[ignore = "boots a lab"]
fn three_members_come_back() -> Result<()> {
    scenario("three_members_come_back", Shape { control_planes: 3, workers: 1 }, |scenario| {
        let lab = &scenario.lab;
        let (workload, earlier) = (Workload::deploy(lab)?, Earlier::take(lab)?);
        let second = Hold::place(lab.node("cp2")?, Moment::NewApiServerStart)?;
        let mut upgrade = scenario.start_refit(&lab.upgrade_args())?;
        upgrade.wait_until("the second API server to be replaced", || second.is_reached())?;
        upgrade.kill()?;
        let later = Later::write(lab)?;
        second.release()?;

        kill_between_members(scenario)?;
        scenario.start_refit(&["rollback", CONFIRM])?.finish()?.exited(0)?.saying(&["an earlier run has begun"])?;
        way_back::assert_restored(lab, OLD, &earlier, &later)?;
        way_back::assert_serving(&workload)?;
        for node in lab.control_planes() {
            assert_eq!(node.ssh("ls -d /var/lib/etcd/member.before-* | wc -l")?, "1", "on {}", node.name);
        }
        way_back::assert_upgrade_stays_away(scenario, OLD)?;

        restores::from_a_bucket_after_a_total_loss(scenario, &workload)?;
        restores::without_a_fenced_member(scenario)
    })
}

/// Leaves `cp1` with the new data in place, and `cp3` with the old.
fn kill_between_members(scenario: &Scenario) -> Result<()> {
    let (first, last) = (scenario.lab.node("cp1")?, scenario.lab.node("cp3")?);
    let mut rollback = scenario.start_refit(&["rollback", CONFIRM])?;
    // `cp3` has nothing to undo, so its next step is its swap.
    rollback.wait_until("the last member to stop", || has_committed(last, "stop"))?;
    rollback.freeze()?;
    let swap = Hold::place(last, Moment::StepStart)?;
    rollback.wake()?;
    rollback.wait_until("the first member's swap", || Ok(has_committed(first, "swap")? && swap.is_reached()?))?;
    rollback.kill()?;
    assert!(!has_committed(last, "swap")?);

    first.power_off()?;
    first.power_on()?;
    ensure_stays("a boot starts nothing", SEVERAL_DECISIONS, || {
        Ok(first.etcd_is_gone()? && first.api_server_is_gone()?)
    })?;
    scenario.refit(&["resume"])?.exited(2)?.saying(&["`refit rollback` is unfinished"])?;
    swap.release()
}

fn has_committed(node: &Node, phase: &str) -> Result<bool> {
    Ok(node
        .journal_steps()?
        .iter()
        .any(|(id, step)| id.ends_with(&format!("/{phase}")) && step["state"] == "committed"))
}

#[test]
#[ignore = "boots a lab"]
fn rolled_back_gently() -> Result<()> {
    scenario("rolled_back_gently", Shape::THREE_NODES, |scenario| {
        let (lab, artifacts) = (&scenario.lab, PathBuf::from(script("release.sh")?.arg(FIRST_PATCH).text()?));
        let (workload, to_first_patch) =
            (Workload::deploy(lab)?, lab.upgrade_args_with(FIRST_PATCH, &lab.inventory(), &artifacts));
        let kubelet = Hold::place(lab.node("cp1")?, Moment::KubeletStart)?;
        let mut first = scenario.start_refit(&to_first_patch)?;
        first.wait_until("the control plane's kubelet", || kubelet.is_reached())?;
        scenario.refit(&["abort"])?.exited(0)?;
        kubelet.release()?;
        first.finish()?.saying(&["aborted"])?;
        let kubelets = format!("{FIRST_PATCH} {OLD} {OLD}");
        assert_eq!(kubelets_of(lab)?, kubelets);

        // The workers alone, from the middle of their upgrade.
        let prober = Prober::start(&workload)?;
        let mut second = scenario.start_refit(&to_first_patch)?;
        second.wait_for_line(&["w2", "draining"])?;
        second.wait_until("the cordon", || Ok(!verdict::cordoned_nodes(lab)?.is_empty()))?;
        second.kill()?;
        roll_back_without_loss(scenario, "workers", &kubelets)?;

        // A patch, by the programs alone. The rollback is killed once.
        scenario.start_refit(&lab.upgrade_args())?.finish()?.exited(0)?;
        let mut killed = scenario.start_refit(&["rollback", "--yes"])?;
        killed.wait_for_line(&["/workers: applying"])?;
        killed.kill()?;
        roll_back_without_loss(scenario, "programs", &kubelets)?;
        verdict::assert_budget_kept(prober)?;

        // A patch whose API server does not start.
        let (server, mut third) = (lab.node("cp1")?, scenario.start_refit(&lab.upgrade_args())?);
        third.wait_for_phase(&rollout("api-servers"), "proving")?;
        third.kill()?;
        server.ssh("sed -i 's/--secure-port=/--no-such-flag=/' /etc/kubernetes/manifests/kube-apiserver.yaml")?;
        wait_until("the API server to go", PATIENCE, || server.api_server_is_gone())?;
        scenario.start_refit(&["rollback", "--yes"])?.finish()?.exited(0)?.saying(&["broken-nodes"])?;
        assert_back(lab, &kubelets)
    })
}

fn roll_back_without_loss(scenario: &Scenario, way: &str, kubelets: &str) -> Result<()> {
    let lab = &scenario.lab;
    lab.kubectl(&["create", "configmap", way])?;
    assert_eq!(plan(scenario)?["rollback"]["way"], way);
    scenario.start_refit(&["rollback", "--yes"])?.finish()?.exited(0)?;
    lab.kubectl(&["get", "configmap", way])?;
    scenario.refit(&["rollback", "--yes"])?.exited(0)?.saying(&["nothing to do"])?;
    assert_back(lab, kubelets)
}

fn assert_back(lab: &Lab, kubelets: &str) -> Result<()> {
    assert_eq!((kubelets_of(lab)?.as_str(), verdict::cordoned_nodes(lab)?.len()), (kubelets, 0));
    assert_eq!(lab.kubectl_json(&["get", "--raw=/version"])?["gitVersion"], FIRST_PATCH);
    assert_eq!(lab.node("cp1")?.ssh(&format!("cat /etc/kubernetes/manifests/* | grep -c {NEW} || true"))?, "0");
    way_back::assert_configured_for(lab, FIRST_PATCH)
}

fn plan(scenario: &Scenario) -> Result<Value> {
    let mut report: Value =
        serde_json::from_str(&scenario.refit(&["rollback", "--dry-run", "-o", "json"])?.exited(0)?.stdout)?;
    Ok(report["plan"].take())
}
