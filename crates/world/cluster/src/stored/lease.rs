//! The Lease that says which engine should be working, and the one that says which operator leads.

use k8s_openapi::{api::coordination::v1 as coordination, apimachinery::pkg::apis::meta::v1::MicroTime};
use refit_engine::world::{ReadError, Stored, Versioned, Write};
use refit_model::{ledger::Lease, node::Revision};
use serde_json::json;

use super::{put, saved, versioned};
use crate::Kube;

pub struct NamedLease<'a> {
    cluster: &'a Kube,
    namespace: &'a str,
    name: &'a str,
}

impl Kube {
    pub fn lease<'a>(&'a self, namespace: &'a str, name: &'a str) -> NamedLease<'a> {
        NamedLease { cluster: self, namespace, name }
    }

    fn engines_lease(&self) -> NamedLease<'_> {
        self.lease("kube-system", "refit")
    }
}

impl Stored<Lease> for Kube {
    async fn load(&self) -> Result<Option<Versioned<Lease>>, ReadError> {
        self.engines_lease().load().await
    }

    async fn save(&self, lease: &Lease, expected: Option<&Revision>) -> Write<Revision> {
        self.engines_lease().save(lease, expected).await
    }
}

impl NamedLease<'_> {
    fn collection(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", self.namespace)
    }

    fn subject(&self) -> String {
        format!("Lease {}/{}", self.namespace, self.name)
    }
}

impl Stored<Lease> for NamedLease<'_> {
    async fn load(&self) -> Result<Option<Versioned<Lease>>, ReadError> {
        let found = self.cluster.api.get::<coordination::Lease>(&self.collection(), self.name).await;
        Ok(found.map_err(|failure| failure.of_read(&format!("reading {}", self.subject())))?.map(|found| {
            let spec = found.spec.unwrap_or_default();
            let lease = Lease {
                holder: spec.holder_identity.filter(|holder| !holder.is_empty()),
                renewed: spec.renew_time.map(|time| time.0).unwrap_or_default(),
                duration_seconds: spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).unwrap_or(0),
            };
            versioned(lease, found.metadata.resource_version)
        }))
    }

    async fn save(&self, lease: &Lease, expected: Option<&Revision>) -> Write<Revision> {
        let object = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {
            "holderIdentity": lease.holder,
            "renewTime": MicroTime(lease.renewed),
            "leaseDurationSeconds": lease.duration_seconds,
        }});
        saved(put(&self.cluster.api, &self.collection(), self.name, object, expected).await, &self.subject())
    }
}
