//! `refit check`, through the binary. The live clusters are real control planes without kubelets.
#![allow(clippy::unwrap_used)]

mod api;
mod forecast;
mod formats;
mod live;
mod machine_config;
mod random;
mod stage;

use std::{path::Path, process::Command};

use serde_json::Value;

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

fn refit(args: &[&str]) -> Outcome {
    let home = tempfile::tempdir().unwrap();
    let output =
        Command::new(env!("CARGO_BIN_EXE_refit")).args(args).env_clear().env("HOME", home.path()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { code: output.status.code().unwrap(), stdout, stderr }
}

impl Outcome {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}", self.stderr))
    }
}

fn check_live(kubeconfig: &Path) -> Value {
    refit(&["check", "-o=json", "--kubeconfig", kubeconfig.to_str().unwrap()]).json()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn blockers(answer: &Value) -> Vec<&Value> {
    items(&answer["findings"]).iter().filter(|finding| finding["severity"] == "blocker").collect()
}
