//! Undoing a step. It is safe to repeat after a crash at any point.

use std::{path::Path, task::Poll};

use refit_model::{
    journal::Entry,
    machine::Refresh,
    step::{Op, Undo},
};

use crate::{
    Disk, Error, Host, System, durable,
    operation::{Attempt, makes_snapshot},
};

/// One piece of a revert.
pub enum Reversal {
    RestoreFile { operation: usize, path: String },
    PutBackFile { operation: usize, path: String },
    RestorePackages { operation: usize },
    RestartUnit { unit: String, within_seconds: u64 },
    RemoveFolder(String),
    LeaveSnapshot,
    Unconfigure { operation: usize },
    Refresh { operation: usize, what: Refresh },
    Reboot { operation: usize, unit: String, within_seconds: u64 },
}

/// Undoes all that may have begun, last first. Restarts and reboots come at the end, so that units find everything
/// back. After a reboot the revert begins anew, which restores the files in that snapshot too.
pub fn reversals(entry: &Entry) -> Vec<Reversal> {
    let (mut files, mut units) = (Vec::new(), Vec::new());
    for (operation, op) in entry.step.ops.iter().enumerate().take(entry.applied.saturating_add(1)) {
        let restore = |path: &String| Reversal::RestoreFile { operation, path: path.clone() };
        match op {
            Op::ReplaceFile { path, .. } | Op::EditFile { path, .. } => files.push(restore(path)),
            Op::PlaceFile { path, .. } | Op::RemoveFile { path } => {
                files.push(Reversal::PutBackFile { operation, path: path.clone() })
            }
            Op::InstallPackages { .. } => files.push(Reversal::RestorePackages { operation }),
            Op::Run { undo: Undo::RestoreFiles(paths), .. } => files.extend(paths.iter().map(restore)),
            Op::RestartUnit { unit, within_seconds } => {
                units.push(Reversal::RestartUnit { unit: unit.clone(), within_seconds: *within_seconds })
            }
            Op::RestoreEtcd { folder, .. } => files.push(Reversal::RemoveFolder(folder.clone())),
            Op::InstallInSnapshot { .. } => units.push(Reversal::LeaveSnapshot),
            Op::Configure { .. } => files.push(Reversal::Unconfigure { operation }),
            Op::Refresh { what } => units.push(Reversal::Refresh { operation, what: what.clone() }),
            Op::Reboot { .. } if makes_snapshot(entry) => {}
            Op::Reboot { unit, within_seconds } => {
                units.push(Reversal::Reboot { operation, unit: unit.clone(), within_seconds: *within_seconds })
            }
            Op::Run { undo: Undo::Impossible, .. }
            | Op::PointOfNoReturn
            | Op::RebootIfRequired { .. }
            | Op::Linger { .. }
            | Op::Expect { .. }
            | Op::ImportImage { .. }
            | Op::PullImages { .. }
            | Op::Undo { .. }
            | Op::StopUnit { .. }
            | Op::ReleaseUnit { .. }
            | Op::EndProgram { .. }
            | Op::Move { .. }
            | Op::RunUnitOnce { .. } => {}
        }
    }
    files.into_iter().rev().chain(units).collect()
}

impl<D: Disk, S: System> Host<D, S> {
    /// One move of a revert.
    pub(crate) fn reverse(&self, entry: &Entry, reversal: &Reversal, attempt: &mut Attempt) -> Result<Poll<()>, Error> {
        let step = &entry.step.id;
        match reversal {
            Reversal::RemoveFolder(folder) => durable::remove(&self.disk, Path::new(folder)).map(Poll::Ready),
            Reversal::LeaveSnapshot => attempt.wait(&self.system, || self.switch(entry)?.go_back()),
            Reversal::Unconfigure { operation } => self.unconfigure(&self.kept(step, *operation)).map(Poll::Ready),
            Reversal::Refresh { operation, what } => {
                attempt.wait(&self.system, || self.refresh_again(&self.kept(step, *operation), what))
            }
            Reversal::Reboot { operation, unit, within_seconds } => {
                attempt.wait(&self.system, || self.reboot(entry, *operation, unit, *within_seconds).go_back())
            }
            Reversal::RestoreFile { operation, path } => self.kept(step, *operation).restore(path).map(Poll::Ready),
            Reversal::PutBackFile { operation, path } => self.kept(step, *operation).put_back(path).map(Poll::Ready),
            Reversal::RestorePackages { operation } => {
                self.restore_packages(&self.kept(step, *operation)).map(Poll::Ready)
            }
            Reversal::RestartUnit { unit, within_seconds } => attempt.restart(&self.system, unit, *within_seconds),
        }
    }
}
