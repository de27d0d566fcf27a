//! A kubelet's start and end, and what the cluster sees of them.

use std::time::Duration;

use super::{World, control_plane::StaticPods};
use crate::{Defect, MemoryOs, trace::Fact};

const UNTIL_READY: Duration = Duration::from_secs(1);
/// A new kubelet recreates its pods this long after its Node has said Ready.
const UNTIL_PODS_RESTART: Duration = Duration::from_secs(2);
/// How long the node controller bears a kubelet's silence.
const GRACE: Duration = Duration::from_secs(40);

pub const UNIT: &str = "kubelet";

impl World {
    /// Starts whichever version is on the disk.
    pub(super) fn start_kubelet(&mut self, host: &str) {
        let version = self.installed_version(host, UNIT);
        let starts = version.clone().is_some_and(|it| !self.has_defect(host, &Defect::KubeletWillNotStart(it)));
        self.stop_kubelet(host);
        if !starts {
            return self.fail_service(host);
        }
        self.set_unit(host, UNIT, true);
        version.iter().for_each(|version| self.start_service(host, version));
        let ready = version.clone().is_some_and(|it| !self.has_defect(host, &Defect::KubeletNeverReady(it)));
        let message = if ready { "" } else { "container runtime network not ready" }.to_owned();
        self.unless_kubelet_changes(host, self.left_of_step(host).max(UNTIL_READY), move |world, host| {
            let boot = world.os(host).boot_id();
            world.change_node(host, |node| {
                (node.kubelet, node.ready, node.ready_message, node.boot_id) = (version, ready, message, boot)
            });
            world.note_node(host);
            world.unless_kubelet_changes(host, UNTIL_PODS_RESTART, Self::recreate_own_pods);
        });
    }

    pub(super) fn stop_kubelet(&mut self, host: &str) {
        self.set_unit(host, UNIT, false);
        self.unless_kubelet_changes(host, GRACE, |world, host| {
            let message = "Kubelet stopped posting node status.".to_owned();
            world.change_node(host, |node| (node.ready, node.ready_message) = (false, message));
            world.note_node(host);
        });
    }

    /// What kubectl prints when a step asks it for the host's own node. `None` while the API is away.
    pub(super) fn readiness(&self, host: &str, args: &[String]) -> Option<String> {
        let node = self.api.nodes.get(host).filter(|_| self.api_is_up())?;
        let status = if node.ready { "True" } else { "False" };
        // A node that is as it was at the origin has had no other boot.
        let id = if node.boot_id.is_empty() { MemoryOs::default().boot_id() } else { node.boot_id.clone() };
        let boot =
            if args.iter().any(|arg| arg.contains("bootID")) { format!("in boot {id}, ") } else { String::new() };
        Some(format!("{boot}Ready={status} at {}: {}", node.kubelet.as_ref()?, node.ready_message))
    }

    pub(super) fn note_node(&mut self, host: &str) {
        let Some(node) = self.api.nodes.get(host) else { return };
        let own_pods_ready = self.own_pods(host).all(|pod| pod.ready);
        self.note(Fact::Node {
            node: host.to_owned(),
            kubelet: node.kubelet.clone(),
            ready: node.ready,
            own_pods_ready,
        });
    }

    fn recreate_own_pods(&mut self, host: &str) {
        let outage = if self.is_control_plane(host) { self.timings.static_pod_restart } else { UNTIL_PODS_RESTART };
        self.stop_static_pods(host, StaticPods::Both, outage);
        let (restarted, host) = (self.set_own_pods_ready(host, false), host.to_owned());
        self.note_node(&host);
        self.through_api(outage, move |world| {
            restarted.iter().for_each(|name| world.change_pod(name, |pod| pod.ready = true));
            world.note_node(&host);
        });
    }

    /// Through the API, provided that the kubelet has been neither started nor stopped until then.
    fn unless_kubelet_changes(&mut self, host: &str, delay: Duration, then: impl FnOnce(&mut Self, &str) + 'static) {
        let (before, host) = (self.unit(host, UNIT), host.to_owned());
        self.through_api(delay, move |world| {
            if world.unit(&host, UNIT) == before {
                then(world, &host);
            }
        });
    }
}
