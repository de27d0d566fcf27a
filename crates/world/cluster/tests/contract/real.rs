//! A real API server, with the real disruption controller. The tests share it, each with a node and a namespace.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use refit_cluster::Kube;
use refit_engine::world::Cluster;
use refit_lab::Light;
use refit_model::pod::{ObjectName, PodPhase};
use serde_json::json;

use crate::{
    Fixture, healthy_pods,
    support::{Admin, connect, eventually},
};

static LIGHT: LazyLock<Result<Light>> = LazyLock::new(Light::start_with_controllers);

pub struct Real {
    name: String,
    admin: Admin,
    kube: Kube,
}

impl Fixture for Real {
    async fn new(name: &str) -> Result<Self> {
        let kubeconfig = LIGHT.as_ref().map_err(|error| anyhow!("{error:#}"))?.kubeconfig();
        let admin = Admin::new(&kubeconfig)?;
        // A controller would otherwise add this annotation, and change the node's revision under the test.
        let node = json!({"metadata": {"name": name, "annotations": {"node.alpha.kubernetes.io/ttl": "0"}}});
        admin.create("/api/v1/nodes", node).await?;
        admin.create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await?;
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        eventually("the namespace takes pods", async || admin.get(&account).await.ok()).await?;
        Ok(Self { name: name.into(), admin, kube: connect(&kubeconfig).await? })
    }

    async fn run(&self, case: impl Future<Output = Result<()>>) -> Result<()> {
        case.await
    }

    fn cluster(&self) -> &impl Cluster {
        &self.kube
    }

    fn node(&self) -> &str {
        &self.name
    }

    async fn add_pod(&self, name: &str, phase: PodPhase, ready: bool) -> Result<()> {
        let ready = if ready { "True" } else { "False" };
        let pod = json!({
            "metadata": {"name": name},
            "spec": {"nodeName": self.name, "containers": [{"name": "app", "image": "app"}]},
            "status": {"phase": format!("{phase:?}"), "conditions": [{"type": "Ready", "status": ready}]},
        });
        self.admin.create(&format!("/api/v1/namespaces/{}/pods", self.name), pod).await.map(drop)
    }

    async fn remove_pod(&self, pod: &ObjectName) -> Result<()> {
        self.admin.remove(&format!("/api/v1/namespaces/{}/pods/{}", pod.namespace, pod.name)).await
    }

    async fn add_budget(&self, name: &str, min_available: u32, always_evicts_unhealthy: bool) -> Result<()> {
        let budgets = format!("/apis/policy/v1/namespaces/{}/poddisruptionbudgets", self.name);
        let policy = if always_evicts_unhealthy { "AlwaysAllow" } else { "IfHealthyBudget" };
        let spec = json!({"selector": {}, "minAvailable": min_available, "unhealthyPodEvictionPolicy": policy});
        self.admin.create(&budgets, json!({"metadata": {"name": name}, "spec": spec})).await?;
        let healthy = healthy_pods(self).await?;
        let counted = async || {
            let status = self.admin.get(&format!("{budgets}/{name}")).await.ok()?["status"].take();
            (status["observedGeneration"] == 1 && status["currentHealthy"] == healthy).then_some(())
        };
        eventually("the budget has its status", counted).await
    }
}
