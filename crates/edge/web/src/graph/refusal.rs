//! The protocol's errors.

use http::StatusCode;
use serde_json::json;

pub struct Refusal {
    pub status: StatusCode,
    kind: &'static str,
    value: String,
}

impl Refusal {
    pub fn unacceptable() -> Self {
        let value = "invalid Content-Type requested".to_owned();
        Self { status: StatusCode::NOT_ACCEPTABLE, kind: "invalid_content_type", value }
    }

    pub fn missing(parameter: &str) -> Self {
        let value = format!("mandatory client parameters missing: {parameter}");
        Self { status: StatusCode::BAD_REQUEST, kind: "missing_params", value }
    }

    pub fn malformed(parameter: &str, given: &str, regex: &str) -> Self {
        let value = format!("invalid client parameters: {parameter} '{given}' does not match regex '{regex}'");
        Self { status: StatusCode::BAD_REQUEST, kind: "invalid_params", value }
    }

    pub fn unwritable(cause: std::io::Error) -> Self {
        let value = format!("failed to serialize JSON: {cause}");
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, kind: "failed_json_out", value }
    }

    pub fn json(&self) -> String {
        json!({"kind": self.kind, "value": self.value}).to_string()
    }
}
