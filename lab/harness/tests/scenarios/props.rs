//! The faults and holds that scenarios rely on, tried without refit. One that had no effect would pass every upgrade.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use refit_lab::{Hold, JumpHost, Lab, Moment, NEW, Node, OLD, OutageWatcher, Run, Shape, wait_until};

use crate::apt::assert_held_packages_at;
use crate::footprint::Activity;

const LIMIT: Duration = Duration::from_secs(90);

#[test]
#[ignore = "boots a lab"]
fn props_work_without_refit() -> Result<()> {
    let lab = &Lab::boot(Shape { control_planes: 1, workers: 1 })?;
    let (worker, jump_host) = (lab.node("w1")?, JumpHost::add_to(lab)?);
    only_the_jump_host_leads_in(&jump_host, worker)?;
    packages_come_from_the_repository(&jump_host, worker)?;
    an_unplugged_node_is_silent(worker)?;
    a_node_boots_again_from_a_held_kubelet(worker)?;
    a_held_api_server_stays_down(lab)
}

fn only_the_jump_host_leads_in(jump_host: &JumpHost, node: &Node) -> Result<()> {
    let ssh = |route: &str, command: &str, input: &str| {
        let mut ssh = jump_host.command_outside(Path::new("ssh"))?;
        ssh.arg("-F").arg(jump_host.ssh_config()).args(["-o", route, &node.address.to_string(), command]).feed(input)
    };
    let direct = ssh("ProxyJump=none", "true", "").expect_err("a node can be reached from outside");
    assert!(direct.to_string().contains("Network is unreachable"), "{direct}");
    assert_eq!(ssh("ProxyJump=jump", "whoami", "")?, "ops");
    assert!(ssh("ProxyJump=jump", "sudo --non-interactive true", "").is_err(), "sudo needs no password");
    assert_eq!(ssh("ProxyJump=jump", "sudo --stdin whoami", &format!("{}\n", JumpHost::PASSWORD))?, "root");
    Ok(())
}

fn packages_come_from_the_repository(jump_host: &JumpHost, node: &Node) -> Result<()> {
    jump_host.serve_and_install_packages()?;
    assert_held_packages_at(node, OLD)?;
    let download = "cd /tmp && rm -f kubectl_*.deb && apt-get -o Acquire::Retries=0 download kubectl";
    node.ssh(download)?;
    jump_host.stop_serving_packages()?;
    assert!(node.ssh(download).is_err(), "the repository still answers");
    Ok(())
}

fn an_unplugged_node_is_silent(worker: &Node) -> Result<()> {
    // A worker has no API server, so it refuses connections for as long as it can be reached.
    worker.unplug()?;
    assert!(!worker.api_server_is_gone()?, "the node still answers");
    worker.plug_in()?;
    wait_until("the node to answer", LIMIT, || worker.api_server_is_gone())
}

fn a_node_boots_again_from_a_held_kubelet(node: &Node) -> Result<()> {
    let boot_id = || node.ssh("cat /proc/sys/kernel/random/boot_id");
    let (first_boot, before) = (boot_id()?, Activity::of(node)?);
    let hold = Hold::place(node, Moment::KubeletStart)?;
    assert!(!hold.is_reached()?);
    node.ssh("systemctl restart --no-block kubelet")?;
    wait_until("the hold", LIMIT, || hold.is_reached())?;
    assert_eq!(Activity::of(node)?, before, "the kubelet started despite the hold");

    node.power_off()?;
    hold.release()?;
    node.power_on()?;
    assert_ne!(boot_id()?, first_boot);
    let runs_kube_proxy = || Ok(node.ssh("pgrep --exact kube-proxy").is_ok());
    wait_until("the node's pods to run again", LIMIT, runs_kube_proxy)
}

fn a_held_api_server_stays_down(lab: &Lab) -> Result<()> {
    let (node, watcher) = (lab.node("cp1")?, OutageWatcher::start(lab));
    let hold = Hold::place(node, Moment::NewApiServerStart)?;
    fs::hard_link(lab.artifacts().join(NEW).join("images/kube-apiserver.tar"), node.var().join("image.tar"))?;
    node.ssh(&format!(
        "ctr --namespace k8s.io images import /var/image.tar && \
         sed 's/apiserver:{OLD}/apiserver:{NEW}/' /etc/kubernetes/manifests/kube-apiserver.yaml >/etc/kubernetes/new && \
         mv /etc/kubernetes/new /etc/kubernetes/manifests/kube-apiserver.yaml"
    ))?;
    wait_until("the hold", LIMIT, || hold.is_reached())?;
    assert!(node.api_server_is_gone()? && !node.etcd_is_gone()?);
    hold.release()?;
    wait_until("the API server to be back", LIMIT, || Ok(!node.api_server_is_gone()?))?;
    assert!(watcher.finish()?.ever_down.contains("cp1"), "the watcher missed the outage");
    Ok(())
}
