//! The simulator. Each test has one of its own.

use anyhow::{Context, Result};
use refit_engine::world::Cluster;
use refit_model::{
    labels::Selector,
    pod::{Budget, ObjectName, Pod, PodPhase},
};
use refit_sim::{Faults, sample};

use crate::{Fixture, healthy_pods};

const NAMESPACE: &str = "contract";

pub struct Simulated(refit_sim::Fixture);

impl Fixture for Simulated {
    async fn new(_: &str) -> Result<Self> {
        let mut origin = sample::cluster(1, 1);
        origin.snapshot.pods.remove("worker-1");
        Ok(Self(refit_sim::Fixture::new(origin)))
    }

    async fn run(&self, case: impl Future<Output = Result<()>>) -> Result<()> {
        self.0.run(case).context("the test did not end")?
    }

    fn cluster(&self) -> &impl Cluster {
        self.0.cluster()
    }

    fn node(&self) -> &str {
        "worker-1"
    }

    async fn add_pod(&self, name: &str, phase: PodPhase, ready: bool) -> Result<()> {
        // From here on, only the focus can make a pod seen.
        self.0.set_faults(Faults { stale_read: 1.0, ..Faults::default() });
        self.0.add_pod(self.node(), Pod { name: ObjectName::new(NAMESPACE, name), phase, ready, ..Pod::default() });
        Ok(())
    }

    async fn remove_pod(&self, pod: &ObjectName) -> Result<()> {
        self.0.remove_pod(pod);
        Ok(())
    }

    async fn add_budget(&self, name: &str, min_available: u32, always_evicts_unhealthy: bool) -> Result<()> {
        let current_healthy = healthy_pods(self).await?;
        let budget = Budget {
            selector: Some(Selector::default()),
            disruptions_allowed: current_healthy.saturating_sub(min_available),
            current_healthy,
            desired_healthy: min_available,
            always_evicts_unhealthy,
        };
        self.0.add_budget(ObjectName::new(NAMESPACE, name), budget);
        Ok(())
    }
}
