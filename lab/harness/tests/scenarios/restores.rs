//! `refit etcd restore`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use refit_lab::{AgeKey, Lab, Light, OLD, Outcome, Run, S3, Scenario, Workload, wait_until};
use serde_json::Value;

use crate::backups;
use crate::footprint::Footprint;
use crate::way_back::{self, CONFIRM, Earlier, Later, PATIENCE};

pub fn bad_backups_stop_nothing(scenario: &Scenario, backup: &Path) -> Result<()> {
    let (lab, folder) = (&scenario.lab, tempfile::tempdir()?);
    let (before, sound) = (Footprint::take(lab)?, fs::read(backup.join("etcd.db"))?);
    let refused = |path: &Path, cause: &str| restore(scenario, path, &[])?.exited(1)?.saying(&[cause]).map(drop);
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for (content, cause) in [(&sound[..sound.len() / 2], "truncated"), (&flipped, "corrupt"), (&[], "empty")] {
        fs::write(folder.path().join("plain.db"), content)?;
        refused(&folder.path().join("plain.db"), cause)?;
    }
    Light::start()?.save_snapshot(&folder.path().join("other.db"))?;
    refused(&folder.path().join("other.db"), "another cluster's")?;

    let copy = folder.path().join("copy");
    Command::new("cp").arg("-r").args([backup, &copy]).run()?;
    let mut manifest: Value = serde_json::from_slice(&fs::read(copy.join("backup.json"))?)?;
    manifest["cluster"]["fingerprint"] = "0".repeat(64).into();
    fs::write(copy.join("backup.json"), manifest.to_string())?;
    refused(&copy, "another cluster's")?;

    restore(scenario, backup, &["--dry-run"])?.exited(0)?.saying(&["swap", "nothing was changed"])?;
    assert_eq!(Footprint::take(lab)?, before);
    Ok(())
}

pub fn from_a_bucket_after_a_total_loss(scenario: &Scenario, workload: &Workload) -> Result<()> {
    let (lab, s3) = (&scenario.lab, S3::start(true)?);
    let key = AgeKey::generate(lab.run_dir().join("key.txt"), &[])?;
    scenario.set_variables(s3.variables());
    lab.kubectl(&["delete", "configmap", "early"])?;
    let earlier = Earlier::take(lab)?;
    let to_bucket = format!("--backup-to=s3://{}/nightly", S3::BUCKET);
    let args = ["etcd", "backup", &inventory(lab), &to_bucket, "--encrypt-to", &key.recipient, "-o", "json"];
    let saved: Value = serde_json::from_str(&scenario.refit(&args)?.exited(0)?.stdout)?;
    let backup = saved["path"].as_str().context("the backup has no path")?;
    let later = Later::write(lab)?;

    let [encrypted, plain] = ["etcd.db.age", "plain.db"].map(|name| lab.run_dir().join(name));
    let object = format!("{}/etcd.db.age", backup.trim_start_matches(&format!("s3://{}/", S3::BUCKET)));
    s3.curl(&object, &["--output", &encrypted.display().to_string()])?;
    key.decrypt(&encrypted, &plain)?;
    backups::assert_restorable(&plain)?;

    // The kubelets start the members again, and the first founds a new, empty cluster.
    for node in lab.control_planes() {
        node.ssh("pkill -KILL -x etcd; rm -rf /var/lib/etcd; pkill -KILL -x kube-apiserver; true")?;
    }
    wait_until("the cluster to be lost", PATIENCE, || {
        Ok(lab.kubectl(&["get", "deployment/web", "--request-timeout=3s"]).is_err())
    })?;
    restore(scenario, Path::new(backup), &[])?.exited(2)?.saying(&["encrypted", "--identity"])?;
    let identity = format!("--identity={}", key.identity.display());
    let said = restore(scenario, Path::new(backup), &[&identity])?.exited(0)?.said;
    assert!(!said.contains(S3::SECRET));
    way_back::assert_restored(lab, OLD, &earlier, &later)?;
    way_back::assert_serving(workload)?;
    scenario.refit(&["etcd", "status", &inventory(lab)])?.exited(0)?.saying(&["3 voters"]).map(drop)
}

/// From a snapshot by etcdctl.
pub fn without_a_fenced_member(scenario: &Scenario) -> Result<()> {
    let lab = &scenario.lab;
    let snapshot = backups::snapshot_with_etcdctl(lab)?;
    restore(scenario, &snapshot, &["--fenced=cp3"])?.exited(1)?.saying(&["cp3 answers"])?;
    lab.node("cp3")?.power_off()?;
    wait_until("the API", PATIENCE, || {
        Ok(lab.kubectl(&["create", "configmap", "marker", "--request-timeout=5s"]).is_ok())
    })?;
    restore(scenario, &snapshot, &[])?.exited(1)?.saying(&["--fenced cp3"])?;
    lab.kubectl(&["get", "configmap/marker"])?;

    restore(scenario, &snapshot, &["--fenced=cp3"])?.exited(0)?.saying(&["before-restore"])?;
    assert_eq!(
        lab.kubectl(&["get", "configmap/marker", "deployment/web", "--ignore-not-found", "--output=name"])?,
        "deployment.apps/web"
    );
    scenario.refit(&["etcd", "status", &inventory(lab), "-o", "json"])?.saying(&[r#""voters": 2"#]).map(drop)
}

fn restore(scenario: &Scenario, backup: &Path, more: &[&str]) -> Result<Outcome> {
    let (backup, inventory) = (backup.display().to_string(), inventory(&scenario.lab));
    scenario.start_refit(&[&["etcd", "restore", &backup, &inventory, CONFIRM], more].concat())?.finish()
}

pub fn inventory(lab: &Lab) -> String {
    format!("--inventory={}", lab.inventory().display())
}
