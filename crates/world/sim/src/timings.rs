//! How long things take in a simulated cluster.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// Sending and importing one host's artifacts.
    pub stage: Span,
    pub backup: Duration,
    /// `kubeadm upgrade` on a control-plane node.
    pub kubeadm: Duration,
    /// How long a static pod is away when it is recreated.
    pub static_pod_restart: Duration,
    /// From a pod's eviction until it is gone.
    pub pod_stop: Span,
    /// From a pod's scheduling until it is Ready.
    pub pod_start: Span,
    /// From a step's start until its node is Ready again, at the least.
    pub step: Span,
}

/// A time that is drawn anew for each use, evenly between two ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub Duration, pub Duration);

impl Span {
    pub const fn seconds(least: u64, most: u64) -> Self {
        Self(Duration::from_secs(least), Duration::from_secs(most))
    }

    pub(crate) fn draw(self, random: &mut fastrand::Rng) -> Duration {
        self.0 + self.1.saturating_sub(self.0).mul_f64(random.f64())
    }
}

/// About what the lab's small clusters take.
impl Default for Timings {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            stage: Span::seconds(15, 15),
            backup: seconds(2),
            kubeadm: seconds(165),
            static_pod_restart: seconds(7),
            pod_stop: Span::seconds(5, 5),
            pod_start: Span::seconds(5, 6),
            step: Span::seconds(0, 0),
        }
    }
}
