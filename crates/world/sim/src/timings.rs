//! How long things take in a simulated cluster.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// Sending and importing one host's artifacts.
    pub stage: Duration,
    pub backup: Duration,
    /// `kubeadm upgrade` on a control-plane node.
    pub kubeadm: Duration,
    /// How long a static pod is away when it is recreated.
    pub static_pod_restart: Duration,
    /// From a pod's eviction until it is gone.
    pub pod_stop: Duration,
    /// From a pod's scheduling until it is Ready.
    pub pod_start: Duration,
}

/// About what the lab's small clusters take.
impl Default for Timings {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            stage: seconds(15),
            backup: seconds(2),
            kubeadm: seconds(165),
            static_pod_restart: seconds(7),
            pod_stop: seconds(5),
            pod_start: seconds(5),
        }
    }
}
