//! Three control-plane nodes, upgraded past a refit that sleeps through its Lease and past a lost etcd member.

use std::fs;

use anyhow::Result;
use refit_lab::{Hold, Lab, Moment, Node, OutageWatcher, Prober, Running, Scenario, Shape, Workload, ensure_stays};

use crate::verdict::{Baseline, assert_upgraded};
use crate::{SEVERAL_DECISIONS, rollout, scenario};

#[test]
#[ignore = "boots a lab"]
fn control_plane_in_trouble() -> Result<()> {
    scenario("control_plane_in_trouble", Shape::HIGHLY_AVAILABLE, |scenario| {
        let lab = &scenario.lab;
        let [cp1, cp2, cp3] = [lab.node("cp1")?, lab.node("cp2")?, lab.node("cp3")?];
        let kubeconfig = kubeconfig_flag_for(lab, cp1)?;
        let mut args = lab.upgrade_args();
        args.push(kubeconfig.clone());
        let workload = Workload::deploy(lab)?;
        let baseline = Baseline::take(lab)?;
        let (prober, watcher) = (Prober::start(&workload)?, OutageWatcher::start(lab));
        let cp2_api_server = Hold::place(cp2, Moment::NewApiServerStart)?;

        let mut first = scenario.start_refit(&args)?;
        first.wait_until("cp1's step to start", || cp1.has_step("running"))?;
        first.freeze()?;
        assert!(cp2.journal_steps()?.is_empty(), "the first refit got to cp2 before it was frozen");
        let mut second = scenario.start_refit(&args)?;
        second.wait_for_line(&["following"])?;

        // The worst moment to wake: one node is down, and the sleeper has not heard of it.
        second.wait_until("cp2's API server to be replaced", || cp2_api_server.is_reached())?;
        first.wake()?;
        first.finish()?.exited(1)?.saying(&["taken over"])?;

        scenario.refit(&["pause", &kubeconfig])?.exited(0)?;
        cp2_api_server.release()?;
        second.wait_for_line(&[&format!("cp2 {}: done", rollout("api-servers"))])?;
        second.wait_for_line(&[&format!("{}: paused", rollout("api-servers"))])?;
        a_lost_member_keeps_the_next_node_back(scenario, &mut second, &kubeconfig, cp2, cp3)?;
        second.finish()?.exited(0)?;

        let outages = watcher.finish()?;
        assert!(outages.down_together.is_empty(), "{outages:?}");
        assert_eq!(Vec::from_iter(outages.ever_down), ["cp1", "cp2", "cp3"], "the watcher missed a restart");
        assert_upgraded(lab, &baseline, prober)
    })
}

fn a_lost_member_keeps_the_next_node_back(
    scenario: &Scenario,
    paused: &mut Running,
    kubeconfig: &str,
    lost: &Node,
    next: &Node,
) -> Result<()> {
    lost.ssh("mv /etc/kubernetes/manifests/etcd.yaml /etc/kubernetes/")?;
    paused.wait_until("the member to stop", || lost.etcd_is_gone())?;
    // The node's own step has had refit speak of its member already.
    paused.forget_output()?;
    scenario.refit(&["resume", kubeconfig])?.exited(0)?;
    paused.wait_for_line(&[&format!("etcd on {}", lost.name)])?;
    ensure_stays("the next node has no step", SEVERAL_DECISIONS, || Ok(next.journal_steps()?.is_empty()))?;
    lost.ssh("mv /etc/kubernetes/etcd.yaml /etc/kubernetes/manifests/").map(drop)
}

/// `--kubeconfig` with a file whose server is that node, and not the load balancer.
fn kubeconfig_flag_for(lab: &Lab, node: &Node) -> Result<String> {
    let path = lab.run_dir().join(format!("{}.conf", node.name));
    fs::copy(lab.run_dir().join("admin.conf"), &path)?;
    let flag = format!("--kubeconfig={}", path.display());
    lab.kubectl(&["config", &flag, "set-cluster", "kubernetes", &node.server_flag()])?;
    let server =
        lab.kubectl(&["config", &flag, "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}"])?;
    assert_eq!(format!("--server={server}"), node.server_flag());
    Ok(flag)
}
