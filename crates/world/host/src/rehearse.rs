//! Staging's own checks and downloads, from a temporary state folder. It goes on past a failure, to find them all.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use refit_model::{
    rehearsal::{Obstacle, ObstacleKind, Rehearsal, Rehearsed},
    step::{Op, Step},
    text::chain,
};

use crate::{Disk, Error, Host, System, stage};

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn rehearse(&self, rehearsal: &Rehearsal) -> Rehearsed {
        let Rehearsal { steps, state_dir, blobs, trial, .. } = rehearsal;
        let ops: Vec<&Op> = steps.iter().flat_map(|step| &step.ops).collect();
        let state_dir = Path::new(state_dir);
        let sized = steps.iter().flat_map(Step::blobs).filter_map(|it| Some((it, blobs.get(&it)?.bytes)));
        let blob_bytes: BTreeMap<_, _> = sized.collect();
        let on_files = self.obstacles(&ops, state_dir, &blob_bytes, blob_bytes.values().sum());

        let obstacles = on_files.iter().map(|error| obstacle(error, ObstacleKind::Other)).collect();
        let mut found = Rehearsed { obstacles, ..Rehearsed::default() };
        self.try_os_images(&ops, rehearsal, &mut found);
        if !self.try_packages(&ops, rehearsal, &mut found) {
            found.untried = Some("the program that lists the images may be in one of the packages".to_owned());
        } else if let Err(error) = self.try_images(&ops, rehearsal, &mut found) {
            found.obstacles.push(obstacle(&error, ObstacleKind::Other));
            found.untried = Some(chain(&error));
        }
        Rehearsed { trial: trial.as_ref().map(|trial| self.try_out(trial).map_err(|error| chain(&error))), ..found }
    }

    /// A host that can boot no image has said so among the obstacles.
    fn try_os_images(&self, ops: &[&Op], rehearsal: &Rehearsal, found: &mut Rehearsed) {
        let state_dir = Path::new(&rehearsal.state_dir);
        for op in ops.iter().filter(|op| matches!(self.image_to_download(op, state_dir), Ok(Some(_)))) {
            // It would take the place of a pending deployment, which is one of them.
            if rehearsal.keeps_downloads && found.obstacles.is_empty() {
                let failure = self.download_image(op, state_dir).err();
                found.obstacles.extend(failure.map(|error| obstacle(&error, ObstacleKind::Image)));
            } else {
                found.untried = Some("an OS image stays on the host, so only staging gets it".to_owned());
            }
        }
    }

    /// Returns whether all that were tried can be had.
    fn try_packages(&self, ops: &[&Op], rehearsal: &Rehearsal, found: &mut Rehearsed) -> bool {
        let mut errors: Vec<_> = ops.iter().filter_map(|op| self.fetch_packages(op).err()).collect();
        if rehearsal.keeps_downloads {
            errors.extend(rehearsal.steps.iter().filter_map(|step| self.download_for_snapshot(step, false).err()));
        } else if ops.iter().any(|op| matches!(op, Op::InstallInSnapshot { .. })) {
            found.untried = Some("a snapshot's packages may stay on the host, so only an upgrade gets them".to_owned());
        }
        found.obstacles.extend(errors.iter().map(|error| obstacle(error, ObstacleKind::Packages)));
        errors.is_empty()
    }

    fn try_images(&self, ops: &[&Op], rehearsal: &Rehearsal, found: &mut Rehearsed) -> Result<(), Error> {
        let listing = |archive| rehearsal.blobs.get(&archive)?.images.as_ref();
        let listings: Vec<_> = stage::archives(ops).into_iter().map(listing).collect();
        for (image, through) in self.wanted_images(ops)? {
            if listings.iter().flatten().any(|it| it.contains(&image)) || self.system.has_image(&image, through)? {
                continue;
            }
            let pulled = if listings.contains(&None) {
                found.untried = Some(format!("an archive that does not list its images may hold {image}"));
                continue;
            } else if rehearsal.keeps_downloads {
                self.system.pull_image(&image, through)
            } else {
                self.system.try_pulling(&image, through)
            };
            found.obstacles.extend(pulled.err().map(|error| obstacle(&error, ObstacleKind::Image)));
        }
        Ok(())
    }
}

fn obstacle(error: &Error, otherwise: ObstacleKind) -> Obstacle {
    let no_room = |folder: &Path| ObstacleKind::NoRoom { folder: folder.display().to_string() };
    let kind = match error {
        Error::Obstructed { obstruction, .. } => ObstacleKind::Obstructed(obstruction.clone()),
        Error::NoRoom { folder, .. } => no_room(folder),
        Error::Unwritable { folder, source } => match source.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => no_room(folder),
            _ => ObstacleKind::Unwritable,
        },
        Error::Unlabelled { .. } => ObstacleKind::Unwritable,
        _ => otherwise,
    };
    Obstacle { kind, error: chain(error) }
}
