//! refit's own objects in the cluster. They are changed by merge patches, which leave others' fields alone.

mod cluster_version;
mod definition;
mod lease;
mod ledger;

pub use cluster_version::NAME as CLUSTER_VERSION;
pub use definition::{DEFINITIONS, Group, define, group, install};
use refit_engine::world::{Versioned, Write};
use refit_model::node::Revision;
use serde_json::{Value, json};

use crate::{api::Api, failure::Failure};

pub const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

/// Creates the object, or patches the one at `expected`.
async fn put(
    api: &Api,
    collection: &str,
    name: &str,
    mut object: Value,
    expected: Option<&Revision>,
) -> Result<Revision, Failure> {
    object["metadata"] = own_metadata(name);
    match expected {
        Some(revision) => api.patch(collection, name, revision, object).await,
        None => api.create(collection, &object).await,
    }
}

/// Makes `new` a merge patch that also removes what only `old` has.
pub fn replacing(old: &Value, mut new: Value) -> Value {
    if let (Some(old), Some(fields)) = (old.as_object(), new.as_object_mut()) {
        for (key, before) in old {
            let field = fields.entry(key).or_insert(Value::Null);
            *field = replacing(before, field.take());
        }
    }
    new
}

fn own_metadata(name: &str) -> Value {
    json!({"name": name, "labels": {"app.kubernetes.io/managed-by": "refit"}})
}

fn saved(outcome: Result<Revision, Failure>, subject: &str) -> Write<Revision> {
    crate::failure::written(outcome, &format!("saving {subject}"))
}

fn versioned<T>(value: T, resource_version: Option<String>) -> Versioned<T> {
    Versioned { value, revision: Revision(resource_version.unwrap_or_default()) }
}
