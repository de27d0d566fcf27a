//! The Lease that says which engine should be working.

use k8s_openapi::{api::coordination::v1 as coordination, apimachinery::pkg::apis::meta::v1::MicroTime};
use refit_engine::world::{ReadError, Stored, Versioned, Write};
use refit_model::{ledger::Lease, node::Revision};
use serde_json::json;

use super::{put, saved, versioned};
use crate::Kube;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const NAME: &str = "refit";
const SUBJECT: &str = "Lease kube-system/refit";

impl Stored<Lease> for Kube {
    async fn load(&self) -> Result<Option<Versioned<Lease>>, ReadError> {
        let found = self.api.get::<coordination::Lease>(LEASES, NAME).await;
        Ok(found.map_err(|failure| failure.of_read(&format!("reading {SUBJECT}")))?.map(|found| {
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
        saved(put(&self.api, LEASES, NAME, object, expected).await, SUBJECT)
    }
}
