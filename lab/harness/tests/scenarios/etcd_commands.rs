//! `refit etcd status`, `backup`, `verify` and `defrag`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use refit_lab::{Outcome, Scenario};

use crate::{backups, restores};

pub fn report_back_up_and_verify(scenario: &Scenario) -> Result<()> {
    let lab = &scenario.lab;
    let inventory = format!("--inventory={}", lab.inventory().display());
    let backup_to = format!("--backup-to={}", lab.backups().display());
    scenario.refit(&["etcd", "status", &inventory])?.exited(0)?.saying(&["cp1", "3.5.16"])?;

    scenario.refit(&["etcd", "backup", &inventory, &backup_to])?.exited(0)?;
    let snapshots = backups::snapshots(lab)?;
    let [snapshot] = snapshots.as_slice() else { bail!("there should be one snapshot, and not {snapshots:?}") };
    backups::assert_restorable(snapshot)?;
    backups::assert_private(lab)?;
    let backup = snapshot.parent().context("a snapshot is in a folder")?;
    verify(scenario, backup)?.exited(0)?;
    restores::bad_backups_stop_nothing(scenario, backup)?;
    scenario.refit(&["etcd", "defrag", &inventory])?.exited(0)?.saying(&["Defragmented 1 member"])?;

    let plain = backups::snapshot_with_etcdctl(lab)?;
    verify(scenario, &plain)?.exited(0)?;
    flip_a_bit(&plain)?;
    assert_ne!(verify(scenario, &plain)?.code, Some(0), "a damaged snapshot passed");
    Ok(())
}

fn verify(scenario: &Scenario, path: &Path) -> Result<Outcome> {
    scenario.refit(&["etcd".as_ref(), "verify".as_ref(), path.as_os_str()])
}

fn flip_a_bit(file: &Path) -> Result<()> {
    let mut bytes = fs::read(file)?;
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    Ok(fs::write(file, bytes)?)
}
