//! The slow and harmless part of each operation, done before a node is taken out of service.

use std::collections::{BTreeMap, BTreeSet};

use refit_model::{
    journal::StepState,
    step::{Crictl, Images, NewProgram, Op, Step},
};

use crate::{
    Disk, Error, Host, Packages, Snapshots, System, Wanted, error::During, scratch::Scratch, switch::SwitchOps,
};

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn stage(&self, steps: &[Step]) -> Result<(), Error> {
        let journal = self.journal()?;
        let steps: Vec<&Step> = steps.iter().filter(|step| !journal.is_committed(&step.id)).collect();
        let ops: Vec<&Op> = steps.iter().flat_map(|step| &step.ops).collect();
        // Hashed on arrival or by `Missing` just now, and once more when it is installed.
        let sized = steps.iter().flat_map(|step| step.blobs()).map(|it| Ok((it, self.size_of(&self.blob(it))?)));
        let blob_bytes = sized.collect::<Result<_, Error>>()?;
        // An applied operation's file may since have been changed by the next.
        let applied = |step: &Step| journal.steps.get(&step.id).map_or(0, |entry| entry.applied);
        // Half a configuration would pass for drift, and its deployment for someone else's.
        let has_begun = |step: &Step| journal.steps.get(&step.id).is_some_and(|it| it.state != StepState::Reverted);
        let is_vetted =
            |step: &Step, op: &Op| has_begun(step) && matches!(op, Op::Configure { .. } | Op::Refresh { .. });
        let ahead = steps.iter().flat_map(|step| step.ops.iter().skip(applied(step)).filter(|op| !is_vetted(step, op)));
        let ahead: Vec<&Op> = ahead.collect();
        let lock = self.state_dir.join("stage.lock");
        let _lock = self.disk.lock(&lock).during("lock", &lock)?;
        self.obstacles(&ahead, &self.state_dir, &blob_bytes, 0).into_iter().try_for_each(Err)?;

        ops.iter().try_for_each(|op| self.fetch_packages(op))?;
        // A step that is under way may have a snapshot pending, which a download would take for the host's state.
        let mut waiting = steps.iter().filter(|step| journal.active().is_none_or(|active| active.step.id != step.id));
        waiting.try_for_each(|step| self.download_for_snapshot(step, !journal.steps.contains_key(&step.id)))?;
        ahead.iter().try_for_each(|op| self.download_image(op, &self.state_dir))?;
        for archive in archives(&ops) {
            self.system.import_images(&self.blob(archive))?;
        }
        for (image, through) in self.wanted_images(&ops)? {
            if !self.system.has_image(&image, through)? {
                self.system.pull_image(&image, through)?;
            }
        }
        self.system.install_service()
    }

    pub(crate) fn fetch_packages(&self, op: &Op) -> Result<(), Error> {
        let Op::InstallPackages { names, version } = op else { return Ok(()) };
        self.system.packages().fetch(Wanted { names, version }, &self.package_cache())
    }

    /// Before a step's first run, no pending snapshot can be its own.
    pub(crate) fn download_for_snapshot(&self, step: &Step, refuses_pending: bool) -> Result<(), Error> {
        let (Some(switch), snapshots) = (SwitchOps::of(step)?, self.system.snapshots()) else { return Ok(()) };
        if refuses_pending && !snapshots.runs(switch.wanted)? {
            snapshots.boot()?.pending.map(Error::Pending).map_or(Ok(()), Err)?;
        }
        snapshots.download(switch.wanted, &self.package_cache())
    }

    pub(crate) fn wanted_images<'a>(&self, ops: &[&'a Op]) -> Result<BTreeMap<String, Option<&'a Crictl>>, Error> {
        let mut wanted = BTreeMap::new();
        for op in ops {
            let Op::PullImages { images, through } = op else { continue };
            let listed = match images {
                Images::Named(names) => names.join("\n"),
                Images::ListedBy { program, args, input } => self.ask_staged(program, args, input)?,
            };
            wanted.extend(listed.split_whitespace().map(|image| (image.to_owned(), through.as_ref())));
        }
        Ok(wanted)
    }

    fn ask_staged(&self, program: &NewProgram, args: &[String], input: &str) -> Result<String, Error> {
        let unpacked = Scratch::create(&self.disk, self.state_dir.join("unpacked"), &BTreeMap::new())?;
        let program = self.new_program(program, &self.package_cache(), unpacked.path())?;
        self.system.ask(&program, args, &[], input)
    }
}

/// The image archives to import, each once.
pub fn archives(ops: &[&Op]) -> BTreeSet<refit_model::Digest> {
    ops.iter().filter_map(|op| if let Op::ImportImage { archive, .. } = op { Some(*archive) } else { None }).collect()
}
