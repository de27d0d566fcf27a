//! A reboot that switches no snapshot, and its undo. Each is noted before it is asked for, so none can become a loop.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use refit_model::{
    Format,
    journal::Entry,
    step::{Op, REBOOT_REQUIRED},
};
use serde::{Deserialize, Serialize};

use crate::{Disk, Error, Host, Loader, Os, System, configure::BootChange, durable, restart::Restart, wait::Wait};

/// The first, the one that is asked for, and two for ill luck.
const MAX_BOOTS: usize = 4;

/// One [`Op::Reboot`] or [`Op::RebootIfRequired`].
pub struct Reboot<'a, D, S> {
    pub host: &'a Host<D, S>,
    pub entry: &'a Entry,
    pub operation: usize,
    pub unit: &'a str,
    pub within_seconds: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Note {
    format: Format<1>,
    attempt: u32,
    /// The boots in which that attempt has asked for a reboot.
    forth: Vec<String>,
    /// And those in which its undo has.
    back: Vec<String>,
}

/// Those that one attempt has run in since it configured the host.
#[derive(Default, Serialize, Deserialize)]
struct Boots {
    format: Format<1>,
    seen: BTreeSet<String>,
}

impl<D: Disk, S: System> Host<D, S> {
    /// A watchdog or a panic ends the process, and so all its deadlines, before any proof can fail.
    pub(crate) fn require_few_boots(&self, entry: &Entry) -> Result<(), Error> {
        let Some(index) = configuring(entry, entry.applied) else { return Ok(()) };
        let path = self.kept(&entry.step.id, index).notes().join(format!("boots-{}.json", entry.attempt));
        let mut boots: Boots = durable::read_json(&self.disk, &path)?.unwrap_or_default();
        if boots.seen.insert(self.system.boot_id()?) {
            durable::write_json(&self.disk, &path, &boots)?;
        }
        let is_looping = boots.seen.len() > MAX_BOOTS;
        if is_looping { Err(Error::Unfit("the host keeps rebooting by itself".to_owned())) } else { Ok(()) }
    }
}

impl<D: Disk, S: System> Reboot<'_, D, S> {
    /// Asks for the reboot, or after it proves the new boot.
    pub fn go_forth(&self, timeout: Duration) -> Result<Wait, Error> {
        let (boot, note, change) = (self.host.system.boot_id()?, self.current_note()?, self.change()?);
        let prepare = || change.as_ref().map_or(Ok(false), |change| self.loader().prepare(&change.after, timeout));
        let reboots = ended(&note.forth, &boot);
        if reboots == 0 {
            // A power cut since the configuration was written has taken its deployment along.
            prepare()?;
            return self.ask(note, |note| &mut note.forth, boot);
        }
        match self.prove(change.as_ref()) {
            Ok(()) => Ok(self.await_unit()),
            // And so has one that came in place of the shutdown.
            Err(_) if reboots == 1 && prepare()? => self.ask(note, |note| &mut note.forth, boot),
            Err(error) => Err(error),
        }
    }

    /// Once only, also if the new boot asks for another.
    pub fn if_required(&self) -> Result<Option<Wait>, Error> {
        let (boot, note) = (self.host.system.boot_id()?, self.current_note()?);
        if ended(&note.forth, &boot) > 0 {
            return Ok(Some(self.await_unit()));
        }
        let is_required = durable::exists(&self.host.disk, &self.host.system.os().place(REBOOT_REQUIRED))?;
        (is_required || !note.forth.is_empty()).then(|| self.ask(note, |note| &mut note.forth, boot)).transpose()
    }

    /// For when all else is back.
    pub fn go_back(&self) -> Result<Option<Wait>, Error> {
        let (boot, mut note, change) = (self.host.system.boot_id()?, self.note()?, self.change()?);
        if ended(&note.forth, &boot) == 0 {
            return Ok(None);
        }
        if note.attempt != self.entry.attempt {
            note = Note { attempt: self.entry.attempt, back: Vec::new(), ..note };
        }
        // The previous image has an /etc of its own, whose files can be put back only while it runs.
        let needed = if change.as_ref().is_some_and(|change| change.after.image.is_some()) { 2 } else { 1 };
        let reboots = ended(&note.back, &boot);
        if reboots >= needed {
            let is_pending = || Ok::<_, Error>(self.loader().deployments()?.is_some_and(|it| it.pending.is_some()));
            match change.map_or(Ok(()), |change| self.host.require_booted(&change.before, &change.after)) {
                Ok(()) => return Ok(Some(self.await_unit())),
                Err(_) if reboots == needed && is_pending()? => {}
                Err(error) => return Err(error),
            }
        }
        self.ask(note, |note| &mut note.back, boot).map(Some)
    }

    fn prove(&self, change: Option<&BootChange>) -> Result<(), Error> {
        change.map_or(Ok(()), |change| self.host.require_booted(&change.after, &change.before))?;
        self.configuring().map_or(Ok(()), |_| self.host.require_configured_boot())
    }

    /// To ask again within one boot adds no reboot.
    fn ask(&self, mut note: Note, way: fn(&mut Note) -> &mut Vec<String>, boot: String) -> Result<Wait, Error> {
        if !way(&mut note).contains(&boot) {
            way(&mut note).push(boot);
        }
        self.host.kept(&self.entry.step.id, self.operation).prepare_notes()?;
        durable::write_json(&self.host.disk, &self.note_path(), &note)?;
        self.host.system.reboot()?;
        Ok(Wait::Shutdown { since: self.host.system.now() })
    }

    fn await_unit(&self) -> Wait {
        Wait::Unit(Restart::by_boot(&self.host.system, self.unit, Duration::from_secs(self.within_seconds)))
    }

    fn configuring(&self) -> Option<usize> {
        configuring(self.entry, self.operation)
    }

    fn change(&self) -> Result<Option<BootChange>, Error> {
        self.configuring().map_or(Ok(None), |index| self.host.boot_change(&self.host.kept(&self.entry.step.id, index)))
    }

    fn loader(&self) -> &impl Loader {
        self.host.system.os().loader()
    }

    fn current_note(&self) -> Result<Note, Error> {
        let (note, attempt) = (self.note()?, self.entry.attempt);
        Ok(if note.attempt == attempt { note } else { Note { attempt, ..Note::default() } })
    }

    fn note(&self) -> Result<Note, Error> {
        Ok(durable::read_json(&self.host.disk, &self.note_path())?.unwrap_or_default())
    }

    fn note_path(&self) -> PathBuf {
        self.host.kept(&self.entry.step.id, self.operation).notes().join("reboots.json")
    }
}

/// The operation before that one which configures the host.
fn configuring(entry: &Entry, operation: usize) -> Option<usize> {
    entry.step.ops.iter().take(operation).rposition(|op| matches!(op, Op::Configure { .. }))
}

/// How many of these boots are over.
fn ended(asked_in: &[String], boot: &str) -> usize {
    asked_in.iter().filter(|id| *id != boot).count()
}
