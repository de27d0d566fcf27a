//! Upgrades that must not start. Each has exactly one thing wrong with it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use refit_lab::{Lab, NEW, OLD, Run, Scenario};

use crate::footprint::Footprint;

const BLOCKED: i32 = 1;
const COULD_NOT_RUN: i32 = 2;
const OLDER: &str = "v1.32.3";

pub fn each_names_its_cause_and_changes_nothing(scenario: &Scenario) -> Result<()> {
    let lab = &scenario.lab;
    let before = Footprint::take(lab)?;
    assert!(before.is_pristine(), "{before:#?}");
    let refused = |args: Vec<String>, code, cause: &[&str]| -> Result<()> {
        scenario.refit(&args)?.exited(code)?.saying(cause)?;
        assert_eq!(Footprint::take(lab)?, before, "after the refusal that names {cause:?}");
        Ok(())
    };

    refused(wrong_checksum(lab)?, COULD_NOT_RUN, &["kubelet", "checksum"])?;
    refused(downgrade(lab)?, BLOCKED, &["downgrade", OLDER])?;
    refused(unreachable_host(lab)?, BLOCKED, &["w2", "reach"])?;
    refused(unknown_host_key(lab)?, BLOCKED, &["w2", "host key"])?;
    refused(malformed_inventory(lab)?, COULD_NOT_RUN, &["edited.ini:4", "bracket"])?;
    without_kubeadm_config(lab, || refused(lab.upgrade_args(), COULD_NOT_RUN, &["distribution"]))
}

fn wrong_checksum(lab: &Lab) -> Result<Vec<String>> {
    let artifacts = linked_artifacts(lab, "altered", NEW, NEW)?;
    let arch = fs::read_dir(artifacts.join(NEW).join("bin/linux"))?.next().context("no binaries")??;
    let checksum = arch.path().join("kubelet.sha256");
    // Writing through the link would change the original.
    fs::remove_file(&checksum)?;
    fs::write(&checksum, "0".repeat(64))?;
    Ok(lab.upgrade_args_with(NEW, &lab.inventory(), &artifacts))
}

fn downgrade(lab: &Lab) -> Result<Vec<String>> {
    Ok(lab.upgrade_args_with(OLDER, &lab.inventory(), &linked_artifacts(lab, "relabelled", OLD, OLDER)?))
}

fn unreachable_host(lab: &Lab) -> Result<Vec<String>> {
    const UNUSED_ADDRESS_ON_THE_BRIDGE: &str = "10.99.0.99";
    with_edited_inventory(lab, &lab.node("w2")?.address.to_string(), UNUSED_ADDRESS_ON_THE_BRIDGE)
}

fn unknown_host_key(lab: &Lab) -> Result<Vec<String>> {
    let (fewer_keys, w2) = (lab.run_dir().join("fewer_known_hosts"), lab.node("w2")?.address.to_string());
    let keys = fs::read_to_string(lab.known_hosts())?;
    fs::write(&fewer_keys, keys.split_inclusive('\n').filter(|line| !line.starts_with(&w2)).collect::<String>())?;
    with_edited_inventory(lab, &lab.known_hosts().to_string_lossy(), &fewer_keys.to_string_lossy())
}

fn malformed_inventory(lab: &Lab) -> Result<Vec<String>> {
    with_edited_inventory(lab, "[kube_node]", "[kube_node")
}

fn without_kubeadm_config(lab: &Lab, body: impl FnOnce() -> Result<()>) -> Result<()> {
    let saved = lab.kubectl(&["get", "--namespace=kube-system", "configmap/kubeadm-config", "--output=json"])?;
    lab.kubectl(&["delete", "--namespace=kube-system", "configmap/kubeadm-config"])?;
    let outcome = body();
    lab.create(&saved)?;
    outcome
}

/// A new artifacts folder, with hard links to the files of `version` under the name `label`.
fn linked_artifacts(lab: &Lab, folder: &str, version: &str, label: &str) -> Result<PathBuf> {
    let artifacts = lab.run_dir().join(folder);
    fs::create_dir(&artifacts)?;
    Command::new("cp").arg("-al").arg(lab.artifacts().join(version)).arg(artifacts.join(label)).run()?;
    Ok(artifacts)
}

fn with_edited_inventory(lab: &Lab, from: &str, to: &str) -> Result<Vec<String>> {
    let (original, edited) = (fs::read_to_string(lab.inventory())?, lab.run_dir().join("edited.ini"));
    assert!(original.contains(from), "the inventory has no `{from}`");
    fs::write(&edited, original.replace(from, to))?;
    Ok(lab.upgrade_args_with(NEW, &edited, &lab.artifacts()))
}
