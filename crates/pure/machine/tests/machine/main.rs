//! The crate, through its public functions.
#![allow(clippy::unwrap_used)]

mod any_input;
mod changes;
mod merging;
mod pools;
mod real_data;
mod refusals;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzEncoder};
use refit_machine::{PREFIX, Pool, Rendered, render};
use refit_model::machine::Managed;
use serde_json::{Value, json};

fn pool_with(name: &str, spec: Value) -> Result<Pool, String> {
    Pool::read(&json!({"metadata": {"name": name}, "spec": spec}))
}

/// It takes the workers' configs too.
fn infra() -> Pool {
    let roles = json!({"key": format!("{PREFIX}role"), "operator": "In", "values": ["worker", "infra"]});
    pool_with("infra", json!({"machineConfigSelector": {"matchExpressions": [roles]}})).unwrap()
}

fn config(name: &str, role: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name, "labels": {format!("{PREFIX}role"): role}}, "spec": spec})
}

/// The configs are named c0, c1 and so on.
fn merged(specs: &[Value]) -> Result<Rendered, String> {
    let configs = specs.iter().enumerate().map(|(index, spec)| config(&format!("c{index}"), "worker", spec.clone()));
    render(&infra(), &configs.collect::<Vec<_>>())
}

fn ignition(mut sections: Value) -> Value {
    sections["ignition"]["version"] = "3.4.0".into();
    json!({"config": sections})
}

fn file(entry: Value) -> Value {
    ignition(json!({"storage": {"files": [entry]}}))
}

fn file_at(path: &str, source: &str) -> Value {
    file(json!({"path": path, "contents": {"source": source}}))
}

fn unit(entry: Value) -> Value {
    ignition(json!({"systemd": {"units": [entry]}}))
}

fn user(entry: Value) -> Value {
    ignition(json!({"passwd": {"users": [entry]}}))
}

fn packed(path: &str, bytes: &[u8]) -> Value {
    let mut gzip = Vec::new();
    std::io::copy(&mut GzEncoder::new(bytes, Compression::fast()), &mut gzip).unwrap();
    let source = format!("data:;base64,{}", BASE64_STANDARD.encode(gzip));
    file(json!({"path": path, "contents": {"source": source, "compression": "gzip"}}))
}

fn text_at<'a>(rendered: &'a Rendered, path: &str) -> &'a str {
    let Managed::File { content, .. } = rendered.configuration.paths[path] else { panic!("{path} is masked") };
    str::from_utf8(rendered.content(content).unwrap()).unwrap()
}

fn stored(rendered: &Rendered) -> Value {
    let metadata = json!({"name": rendered.name, "ownerReferences": [{"kind": "MachineConfigPool"}]});
    json!({"metadata": metadata, "spec": rendered.spec})
}
