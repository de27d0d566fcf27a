//! Kubernetes objects that are kept as plain JSON.

use serde_json::Value;

/// Empty if it has none.
pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}
