//! Applying each kind of operation. It is safe to repeat after a crash at any point.

use std::{collections::BTreeMap, path::Path, task::Poll, time::Duration};

use refit_model::{
    Digest,
    journal::Entry,
    step::{BOOT_ID, Op, Undo},
};

use crate::{
    Disk, Error, Host, System, Wanted, configure::Configure, durable, edit, error::During, expect, reboot::Reboot,
    restart::Restart, scratch::Scratch, wait::Wait,
};

const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// What this process remembers of the operation in hand. After a crash the operation begins anew.
pub struct Attempt {
    pub began: Duration,
    /// How many pieces of an undo are done.
    pub undone: usize,
    wait: Option<Wait>,
}

impl Attempt {
    pub fn new(began: Duration) -> Self {
        Self { began, undone: 0, wait: None }
    }

    /// One move: `begin` first, and then a look at what that has set going. Once it is ready, the next may begin.
    pub fn wait(
        &mut self,
        system: &impl System,
        begin: impl FnOnce() -> Result<Option<Wait>, Error>,
    ) -> Result<Poll<()>, Error> {
        let Some(mut wait) = self.wait.take() else {
            self.wait = begin()?;
            return Ok(if self.wait.is_some() { Poll::Pending } else { Poll::Ready(()) });
        };
        let poll = wait.watch(system)?;
        self.wait = poll.is_pending().then_some(wait);
        Ok(poll)
    }

    pub fn restart(&mut self, system: &impl System, unit: &str, seconds: u64) -> Result<Poll<()>, Error> {
        self.wait(system, || Ok(Some(Wait::Unit(Restart::begin(system, unit, Duration::from_secs(seconds))?))))
    }
}

pub fn is_point_of_no_return(op: &Op) -> bool {
    matches!(
        op,
        Op::PointOfNoReturn
            | Op::Run { undo: Undo::Impossible, .. }
            | Op::Undo { .. }
            | Op::StopUnit { .. }
            | Op::ReleaseUnit { .. }
            | Op::EndProgram { .. }
            | Op::Move { .. }
            | Op::RunUnitOnce { .. }
    )
}

pub fn makes_snapshot(entry: &Entry) -> bool {
    entry.step.ops.iter().any(|op| matches!(op, Op::InstallInSnapshot { .. }))
}

impl<D: Disk, S: System> Host<D, S> {
    /// One move of applying `op`, the entry's next operation.
    pub(crate) fn apply(
        &self,
        entry: &Entry,
        op: &Op,
        attempt: &mut Attempt,
        time_left: Duration,
    ) -> Result<Poll<()>, Error> {
        self.require_few_boots(entry)?;
        let kept = self.kept(&entry.step.id, entry.applied);
        match op {
            Op::ImportImage { .. } | Op::PullImages { .. } | Op::PointOfNoReturn => {}
            Op::Configure { to, from, repairs } => {
                self.configure(&kept, Configure { to, from: *from, repairs: *repairs }, time_left)?
            }
            Op::Refresh { what } => {
                let has_configured =
                    entry.step.ops.iter().take(entry.applied).any(|op| matches!(op, Op::Configure { .. }));
                return attempt.wait(&self.system, || self.refresh(&kept, what, has_configured, time_left));
            }
            Op::PlaceFile { path, content } => self.place_file(&kept, path, *content)?,
            Op::RemoveFile { path } => self.remove_file(&kept, path)?,
            Op::InstallInSnapshot { .. } => self.switch(entry)?.prepare(time_left)?,
            Op::Reboot { .. } if makes_snapshot(entry) => {
                return attempt.wait(&self.system, || self.switch(entry)?.go_forth(time_left).map(Some));
            }
            Op::Reboot { unit, within_seconds } => {
                let reboot = self.reboot(entry, entry.applied, unit, *within_seconds);
                return attempt.wait(&self.system, || reboot.go_forth(time_left).map(Some));
            }
            Op::RebootIfRequired { unit, within_seconds } => {
                let reboot = self.reboot(entry, entry.applied, unit, *within_seconds);
                return attempt.wait(&self.system, || reboot.if_required());
            }
            Op::ReplaceFile { path, content } => {
                self.size_of(Path::new(path))?;
                kept.keep(path)?;
                self.replace(Path::new(path), *content)?;
            }
            Op::EditFile { path, from, to } => {
                let text = self.editable_text(Path::new(path))?;
                let edited = edit::replace_once(Path::new(path), &text, from, to)?;
                self.change_text(&kept, path, &text, &edited)?;
            }
            Op::InstallPackages { names, version } => {
                self.install_packages(Wanted { names, version }, &kept, time_left)?
            }
            Op::Linger { seconds } if self.system.now().saturating_sub(attempt.began).as_secs() >= *seconds => {}
            Op::Linger { .. } => {
                self.system.pause(RETRY_PAUSE);
                return Ok(Poll::Pending);
            }
            Op::Expect { witness, text, within_seconds, .. } => {
                let text = if text.contains(BOOT_ID) { &text.replace(BOOT_ID, &self.system.boot_id()?) } else { text };
                let objection = self.objection(witness, text);
                return expect::judge(&self.system, entry, objection, attempt.began, *within_seconds);
            }
            Op::Run { argv, files, undo, retry_within_seconds, .. } => {
                let paths = match undo {
                    Undo::RestoreFiles(paths) => paths.as_slice(),
                    Undo::Impossible => &[],
                };
                paths.iter().try_for_each(|path| kept.keep(path))?;
                let started = self.system.now();
                if let Err(error) = self.run(argv, files, time_left) {
                    let since = |time| self.system.now().saturating_sub(time);
                    let is_passing = since(attempt.began) < Duration::from_secs(*retry_within_seconds);
                    if !is_passing || since(started) + RETRY_PAUSE >= time_left {
                        return Err(error);
                    }
                    self.system.pause(RETRY_PAUSE);
                    return Ok(Poll::Pending);
                }
                // Few programs sync what they write, and the journal is about to say that it is there.
                paths.iter().try_for_each(|path| durable::sync_file(&self.disk, Path::new(path)))?;
            }
            Op::RestartUnit { unit, within_seconds } => return attempt.restart(&self.system, unit, *within_seconds),
            Op::Undo { step, restarts } => return self.undo(step, *restarts, entry.attempt, attempt),
            Op::StopUnit { unit } => self.system.stop_unit(unit)?,
            Op::ReleaseUnit { unit } => self.system.release_unit(unit)?,
            Op::EndProgram { name, port } => self.system.end_program(name, *port)?,
            Op::Move { from, to, may_be_absent } => {
                durable::rename_once(&self.disk, Path::new(from), Path::new(to), *may_be_absent)?
            }
            Op::RestoreEtcd { snapshot, tool, flags, folder, user } => {
                self.prepare_data_folder(Path::new(folder), user.as_deref(), time_left)?;
                self.restore_etcd(*snapshot, tool, flags, Path::new(folder), time_left)?
            }
            Op::RunUnitOnce { unit, program, args } => {
                self.system.run_unit_once(unit, Path::new(program), args, time_left)?
            }
        }
        Ok(Poll::Ready(()))
    }

    pub(crate) fn reboot<'a>(
        &'a self,
        entry: &'a Entry,
        operation: usize,
        unit: &'a str,
        within_seconds: u64,
    ) -> Reboot<'a, D, S> {
        Reboot { host: self, entry, operation, unit, within_seconds }
    }

    fn run(&self, argv: &[String], files: &BTreeMap<String, String>, timeout: Duration) -> Result<(), Error> {
        let scratch = self.scratch(files)?;
        self.system.run(&scratch.expand_all(argv), timeout)
    }

    pub(crate) fn scratch(&self, files: &BTreeMap<String, String>) -> Result<Scratch<'_, D>, Error> {
        Scratch::create(&self.disk, self.state_dir.join("scratch"), files)
    }

    fn replace(&self, path: &Path, content: Digest) -> Result<(), Error> {
        let blob = self.blob(content);
        self.disk.attributes(&blob).during("find the staged file", &blob)?;
        let attributes = self.disk.attributes(path).during("inspect", path)?;
        durable::copy(&self.disk, &blob, path, content, &attributes)
    }
}
