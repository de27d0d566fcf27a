//! Moving an immutable host to a new snapshot, and back.
//!
//! The repository and the locks move only once the new snapshot runs. So the previous one keeps its own, and an undo
//! has nothing to restore but the choice of snapshot.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use refit_model::{
    Format,
    journal::Entry,
    step::{Op, Step},
};
use serde::{Deserialize, Serialize};

use crate::{Boot, Disk, Error, Host, Snapshots, System, Wanted, durable, restart::Restart, wait::Wait};

/// For each way and attempt. The first may be lost to a power cut, and a third would be a loop.
const MAX_REBOOTS: usize = 2;

/// One step's [`Op::InstallInSnapshot`] and [`Op::Reboot`].
pub struct Switch<'a, D, S> {
    host: &'a Host<D, S>,
    entry: &'a Entry,
    ops: SwitchOps<'a>,
}

pub struct SwitchOps<'a> {
    index: usize,
    pub wanted: Wanted<'a>,
    unit: &'a str,
    within: Duration,
}

/// What outlasts the reboots.
#[derive(Default, Serialize, Deserialize)]
struct Note {
    format: Format<1>,
    made: Option<Made>,
    attempt: u32,
    /// The boots in which that attempt has asked for the new snapshot.
    forth: Vec<String>,
    /// And for the previous one.
    back: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Made {
    snapshot: String,
    previous: String,
    boot: String,
}

impl<'a> SwitchOps<'a> {
    /// `None` for a step that makes no snapshot.
    pub fn of(step: &'a Step) -> Result<Option<Self>, Error> {
        let is_part = |(_, op): &(usize, &Op)| matches!(op, Op::InstallInSnapshot { .. } | Op::Reboot { .. });
        match step.ops.iter().enumerate().filter(is_part).collect::<Vec<_>>()[..] {
            [] | [(_, Op::Reboot { .. })] => Ok(None),
            [(index, Op::InstallInSnapshot { names, version }), (_, Op::Reboot { unit, within_seconds })] => {
                let within = Duration::from_secs(*within_seconds);
                Ok(Some(Self { index, wanted: Wanted { names, version }, unit, within }))
            }
            _ => Err(Error::UnpairedSnapshot),
        }
    }
}

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn switch<'a>(&'a self, entry: &'a Entry) -> Result<Switch<'a, D, S>, Error> {
        Ok(Switch { host: self, entry, ops: SwitchOps::of(&entry.step)?.ok_or(Error::UnpairedSnapshot)? })
    }

    /// For a step that goes no further: its node may be given pods again, and no reboot must then change it.
    pub(crate) fn abandon_snapshot(&self, entry: &Entry) -> Result<(), Error> {
        self.switch(entry).map_or(Ok(()), |switch| switch.discard())
    }
}

impl<D: Disk, S: System> Switch<'_, D, S> {
    pub fn prepare(&self, timeout: Duration) -> Result<(), Error> {
        self.snapshot(timeout).map(drop)
    }

    /// Asks for the reboot, or after it proves the new boot.
    pub fn go_forth(&self, timeout: Duration) -> Result<Wait, Error> {
        let (boot, mut note) = self.look()?;
        let has_arrived = |made: &Made| made.snapshot == boot.running && made.boot != boot.id;
        // Gives up before yet another snapshot is made.
        if let Some(made) = note.made.as_ref().filter(|made| !has_arrived(made)) {
            count_reboot(&mut note.forth, &boot, &made.snapshot)?;
        }
        match self.snapshot(timeout)? {
            Some(made) if !has_arrived(&made) => {
                count_reboot(&mut note.forth, &boot, &made.snapshot)?;
                self.reboot_into(&made.snapshot, &Note { made: Some(made.clone()), ..note })
            }
            Some(made) if boot.pending.as_ref() == Some(&made.previous) => Err(Error::Pending(made.previous)),
            _ => self.settle(&boot).map(|()| self.await_unit()),
        }
    }

    /// Asks for a reboot if the new snapshot runs, and else removes it.
    pub fn go_back(&self) -> Result<Option<Wait>, Error> {
        let (boot, mut note) = self.look()?;
        if let Some(made) = note.made.as_ref().filter(|made| made.snapshot == boot.running) {
            count_reboot(&mut note.back, &boot, &made.previous)?;
            return self.reboot_into(&made.previous, &note).map(Some);
        }
        self.discard()?;
        let has_rebooted = note.forth.iter().chain(&note.back).any(|asked_in| *asked_in != boot.id);
        Ok(has_rebooted.then(|| self.await_unit()))
    }

    /// The step's own, which is made anew if a boot has passed it by. `None` if the host needs none.
    fn snapshot(&self, timeout: Duration) -> Result<Option<Made>, Error> {
        let ((boot, note), wanted) = (self.look()?, self.ops.wanted);
        if let Some(made) = note.made.clone().filter(|made| made.snapshot == boot.running || made.boot == boot.id) {
            return Ok(Some(made));
        }
        self.discard()?;
        if self.snapshots().runs(wanted)? {
            return Ok(None);
        }
        self.refuse_pending_but(None)?;
        // rpm-ostree prunes its downloads whenever a deployment comes or goes.
        self.snapshots().download(wanted, &self.host.package_cache())?;
        let snapshot = self.snapshots().create(wanted, &self.host.package_cache(), &self.folder()?, timeout)?;
        let made = Some(Made { snapshot, previous: boot.running, boot: boot.id });
        self.save(&Note { made: made.clone(), ..note }).map(|()| made)
    }

    fn discard(&self) -> Result<(), Error> {
        let (boot, note) = self.look()?;
        match &note.made {
            Some(made) if made.snapshot == boot.running => Ok(()),
            // In this order, since a boot may start the snapshot for as long as it is there.
            Some(_) => self.snapshots().discard(self.ops.wanted).and_then(|()| self.save(&Note { made: None, ..note })),
            None => self.snapshots().discard(self.ops.wanted),
        }
    }

    fn reboot_into(&self, snapshot: &str, note: &Note) -> Result<Wait, Error> {
        self.refuse_pending_but(Some(snapshot))?;
        self.save(note)?;
        self.snapshots().reboot_into(snapshot)?;
        Ok(Wait::Shutdown { since: self.host.system.now() })
    }

    /// Whoever made it would lose it without a word.
    fn refuse_pending_but(&self, own: Option<&str>) -> Result<(), Error> {
        match self.snapshots().boot()?.pending {
            Some(pending) if Some(pending.as_str()) != own => Err(Error::Pending(pending)),
            _ => Ok(()),
        }
    }

    fn settle(&self, boot: &Boot) -> Result<(), Error> {
        let wanted = self.ops.wanted;
        if !self.snapshots().runs(wanted)? {
            return Err(Error::SnapshotLacks { snapshot: boot.running.clone(), wanted: wanted.to_string() });
        }
        let repository = self.snapshots().settle(wanted, &self.host.package_cache(), &self.folder()?)?;
        let Some(repository) = repository else { return Ok(()) };
        let file = Path::new(&repository.file);
        durable::rewrite(&self.host.disk, file, &repository.moved_in(&self.host.editable_text(file)?))
    }

    fn await_unit(&self) -> Wait {
        Wait::Unit(Restart::by_boot(&self.host.system, self.ops.unit, self.ops.within))
    }

    fn snapshots(&self) -> &impl Snapshots {
        self.host.system.snapshots()
    }

    fn look(&self) -> Result<(Boot, Note), Error> {
        let boot = self.snapshots().boot()?;
        let mut note: Note = durable::read_json(&self.host.disk, &self.note_path())?.unwrap_or_default();
        if note.attempt != self.entry.attempt {
            note = Note { made: note.made, attempt: self.entry.attempt, ..Note::default() };
        }
        // Someone may have built on the new snapshot, and booted the result.
        if let Some(made) = note.made.as_mut().filter(|made| made.previous != boot.running)
            && self.snapshots().runs(self.ops.wanted)?
        {
            made.snapshot.clone_from(&boot.running);
        }
        Ok((boot, note))
    }

    fn save(&self, note: &Note) -> Result<(), Error> {
        self.folder()?;
        durable::write_json(&self.host.disk, &self.note_path(), note)
    }

    fn note_path(&self) -> PathBuf {
        self.host.kept(&self.entry.step.id, self.ops.index).packages().join("snapshot.json")
    }

    fn folder(&self) -> Result<PathBuf, Error> {
        self.host.kept(&self.entry.step.id, self.ops.index).prepare_packages()
    }
}

/// To ask again within one boot adds no reboot.
fn count_reboot(asked_in: &mut Vec<String>, boot: &Boot, snapshot: &str) -> Result<(), Error> {
    if asked_in.contains(&boot.id) {
        return Ok(());
    }
    if asked_in.len() >= MAX_REBOOTS {
        return Err(Error::WrongBoot { expected: snapshot.to_owned(), found: boot.running.clone() });
    }
    asked_in.push(boot.id.clone());
    Ok(())
}
