//! Having running units take up a change, and its undo.

use std::{path::PathBuf, time::Duration};

use refit_model::{Format, machine::Refresh};
use serde::{Deserialize, Serialize};

use crate::{Disk, Error, Host, Os, System, UnitCommand, durable, kept::Kept, restart::Restart, wait::Wait};

/// For systemd to finish the job. It leaves time for the undo of a unit that hangs.
const JOB_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// After that the unit has been up, so this only has to outlast its pause between two starts.
const STEADY_WITHIN: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note {
    format: Format<1>,
    was_stopped: bool,
}

impl<D: Disk, S: System> Host<D, S> {
    /// If the step `has_configured`, the unit may have left with the old configuration.
    pub(crate) fn refresh(
        &self,
        kept: &Kept<D>,
        what: &Refresh,
        has_configured: bool,
        timeout: Duration,
    ) -> Result<Option<Wait>, Error> {
        let os = self.system.os();
        os.reload_unit_files()?;
        let Some((unit, command)) = command_for(what) else { return Ok(None) };
        let loaded = os.loaded_unit(unit)?;
        if self.refresh_note(kept)?.is_none() {
            kept.prepare_notes()?;
            let note = Note { format: Format, was_stopped: loaded.is_some_and(|it| it.is_stopped) };
            durable::write_json(&self.disk, &note_path(kept), &note)?;
        }
        match loaded {
            Some(_) => self.command(unit, command, timeout.min(JOB_TIMEOUT)),
            None if has_configured => self.command(unit, UnitCommand::Stop, timeout.min(JOB_TIMEOUT)),
            None => Err(Error::NoUnit(unit.to_owned())),
        }
    }

    /// For when the files are back.
    pub(crate) fn refresh_again(&self, kept: &Kept<D>, what: &Refresh) -> Result<Option<Wait>, Error> {
        let os = self.system.os();
        os.reload_unit_files()?;
        let (Some((unit, command)), Some(note)) = (command_for(what), self.refresh_note(kept)?) else {
            return Ok(None);
        };
        let command = match os.loaded_unit(unit)? {
            None => UnitCommand::Stop,
            Some(it) if note.was_stopped && (it.is_long_running || command == UnitCommand::Reload) => UnitCommand::Stop,
            // The reload may have ended it.
            Some(it) if it.is_stopped || !it.can_reload => UnitCommand::Restart,
            Some(_) => command,
        };
        self.command(unit, command, JOB_TIMEOUT)
    }

    fn command(&self, unit: &str, command: UnitCommand, timeout: Duration) -> Result<Option<Wait>, Error> {
        let began = self.system.now();
        self.system.command_unit(unit, command, timeout).map_err(|source| {
            match self.system.unit_error(unit, self.system.now().saturating_sub(began)) {
                Some(reason) => Error::UnitFailed { unit: unit.to_owned(), reason },
                None => source,
            }
        })?;
        let event = match command {
            UnitCommand::Reload => "its reload",
            UnitCommand::Restart => "its restart",
            UnitCommand::Stop => return Ok(None),
        };
        let must_stay = self.system.os().loaded_unit(unit)?.is_some_and(|it| it.is_long_running);
        Ok(must_stay.then(|| Wait::Unit(Restart::after(event, &self.system, unit, STEADY_WITHIN))))
    }

    fn refresh_note(&self, kept: &Kept<D>) -> Result<Option<Note>, Error> {
        durable::read_json(&self.disk, &note_path(kept))
    }
}

fn command_for(what: &Refresh) -> Option<(&str, UnitCommand)> {
    match what {
        Refresh::UnitFiles => None,
        Refresh::Reload(unit) => Some((unit, UnitCommand::Reload)),
        Refresh::Restart(unit) => Some((unit, UnitCommand::Restart)),
    }
}

fn note_path<D: Disk>(kept: &Kept<D>) -> PathBuf {
    kept.notes().join("unit.json")
}
