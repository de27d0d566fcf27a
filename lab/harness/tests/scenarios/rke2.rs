//! A stand-in for RKE2 without a registry, with every role and every way of installing it.

use std::time::Duration;

use anyhow::Result;
use refit_lab::{Lab, NEW, Node, OLD, Run, Shape, StandIn, Workload, script, wait_until};

use crate::way_back::CONFIRM;
use crate::{backups, restores, scenario, verdict};

const IMAGES: &str = "ls /var/lib/rancher/rke2/agent/images";
const PACKAGE: &str = "rpm --query --file --queryformat=%{VERSION} /usr/bin/rke2";

#[test]
#[ignore = "boots a lab"]
fn rke2_on_every_kind_of_host() -> Result<()> {
    scenario("rke2_on_every_kind_of_host", Shape { control_planes: 3, workers: 1 }, |scenario| {
        let (lab, rke2) = (&scenario.lab, StandIn::rke2(&scenario.lab)?);
        let [packaged, immutable, etcd_only, agent] = ["cp1", "cp2", "cp3", "w1"].map(|name| lab.node(name));
        let (packaged, immutable, etcd_only, agent) = (packaged?, immutable?, etcd_only?, agent?);
        for (node, role) in [(packaged, "server"), (immutable, "server"), (agent, "agent")] {
            rke2.convert_with_rpms(node, role)?;
        }
        rke2.convert(etcd_only, "etcd", "/opt/rke2/bin/rke2")?;
        rke2.break_for(agent, NEW)?;
        make_immutable(lab, immutable, &[])?;
        make_immutable(lab, agent, &["rke2-agent"])?;
        Workload::deploy(lab)?;
        let (new, old_images) = (rke2.version(NEW), agent.ssh(IMAGES)?);

        immutable.ssh("transactional-update run true")?;
        scenario.refit(&rke2.upgrade_args(&new))?.exited(1)?.saying(&["snapshot-pending", "cp2"])?;
        immutable.ssh("transactional-update rollback")?;

        let mut first = scenario.start_refit(&rke2.upgrade_args(&new))?;
        first.wait_until("the immutable server to reboot", || Ok(is_rebooting(immutable)))?;
        first.kill()?;
        assert!(etcd_only.has_step("committed")? && packaged.has_step("committed")? && !agent.has_step("running")?);

        let second = scenario.start_refit(&rke2.upgrade_args(&new))?.finish()?;
        second.exited(1)?.saying(&["w1 failed its step", StandIn::REFUSAL])?;
        assert_eq!(agent.ssh(&format!("systemctl is-active --quiet rke2-agent && {PACKAGE}"))?, rpm_version(OLD));
        assert_eq!(agent.ssh(IMAGES)?, old_images);

        rke2.mend(agent)?;
        scenario.start_refit(&["retry"])?.finish()?.exited(0)?;
        assert_eq!(verdict::cordoned_nodes(lab)?, [""; 0]);
        assert_eq!(verdict::kubelets_of(lab)?, [&*new; 4].join(" "));
        for server in [packaged, immutable] {
            assert_eq!(lab.kubectl_json(&["get", "--raw=/version", &server.server_flag()])?["gitVersion"], *new);
        }
        for node in [packaged, immutable, agent] {
            assert_eq!(node.ssh(PACKAGE)?, rpm_version(NEW), "on {}", node.name);
            assert!(node.ssh("cat /etc/yum.repos.d/*")?.contains("/stable/1.34/"), "on {}", node.name);
        }
        for node in lab.nodes() {
            assert_eq!(node.ssh(IMAGES)?, old_images.replace(".gz", ""), "on {}", node.name);
            verdict::assert_each_step_committed(node, if node.is_control_plane() { 1 } else { 2 })?;
        }
        let snapshots = backups::snapshots(lab)?;
        assert!(!snapshots.is_empty(), "the upgrade left no backup");
        snapshots.iter().try_for_each(|snapshot| backups::assert_restorable(snapshot))?;

        lab.kubectl(&["create", "configmap", "marker"])?;
        scenario.start_refit(&["rollback", CONFIRM])?.finish()?.exited(0)?;
        let found =
            lab.kubectl(&["get", "configmap/marker", "deployment/web", "--ignore-not-found", "--output=name"])?;
        assert_eq!(found, "deployment.apps/web");
        for node in [packaged, immutable, agent] {
            assert_eq!(
                (node.ssh(PACKAGE)?, node.ssh(IMAGES)?),
                (rpm_version(OLD), old_images.clone()),
                "on {}",
                node.name
            );
        }
        for node in lab.nodes() {
            let running = node.ssh("readlink /proc/$(pgrep --exact --oldest kubelet)/exe")?;
            assert!(running.contains(OLD), "{} runs {running}", node.name);
        }
        scenario.refit(&["etcd", "status", &restores::inventory(lab)])?.exited(0)?.saying(&["3 voters"]).map(drop)
    })
}

/// With transactional-update or, if packages are named, rpm-ostree.
fn make_immutable(lab: &Lab, node: &Node, layered: &[&str]) -> Result<()> {
    script("immutable.sh")?.arg(&node.name).args(layered).run()?;
    let boot =
        format!("--for=jsonpath={{.status.nodeInfo.bootID}}={}", node.ssh("cat /proc/sys/kernel/random/boot_id")?);
    let name = format!("node/{}", node.name);
    wait_until("it to be back", Duration::from_secs(240), || {
        let is_ready = [&*boot, "--for=condition=Ready"].iter().all(|it| lab.kubectl(&["wait", &name, it]).is_ok());
        Ok(is_ready
            && (!node.is_control_plane() || lab.kubectl(&["get", "--raw=/readyz", &node.server_flag()]).is_ok()))
    })
}

/// Its journal can be read while it is off.
fn is_rebooting(node: &Node) -> bool {
    node.journal_steps().unwrap_or_default().iter().any(|(_, step)| step["forwardOnly"] == true)
}

fn rpm_version(kubernetes: &str) -> String {
    format!("{}~rke2r1", &kubernetes[1..])
}
