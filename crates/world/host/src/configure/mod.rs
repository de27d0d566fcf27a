//! Taking a host from one configuration to another, and back.
//!
//! ```text
//! kept/<step>/<operation>-notes/   all that the operation will change, as it was. Undo reads this; tidying removes it
//! machine/record.json              the configuration, and what each of its items was before refit first wrote it
//! machine/originals/<digest>       the contents of those
//! ```
//!
//! Both are durable before the first write. The record names the new configuration only after the last.

mod accounts;
mod audit;
mod before;
mod boot;
mod changes;
mod contents;
mod files;
mod record;
mod units;
mod vetting;

use std::{path::Path, time::Duration};

use refit_model::{
    Digest,
    machine::{Configuration, FORCE_FILE},
};

use crate::{Disk, Error, Host, Loader, Os, System, durable, kept::Kept};
use before::Before;
pub use boot::BootChange;
use contents::Contents;
use record::Record;
pub use vetting::Write;

/// One [`refit_model::step::Op::Configure`].
#[derive(Clone, Copy)]
pub struct Configure<'a> {
    pub to: &'a Configuration,
    pub from: Option<Digest>,
    pub repairs: bool,
}

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn configure(&self, kept: &Kept<D>, op: Configure, timeout: Duration) -> Result<(), Error> {
        let (before, contents, to) = (self.note_before(kept, op)?, self.contents(kept.notes()), op.to);
        let mut record = before.record_with_originals(to);
        self.save_record(Some(&record), &contents)?;

        for path in before.paths.keys() {
            match (to.paths.get(path), record.originals.paths.get(path)) {
                (Some(managed), _) => self.write_managed(Path::new(path), managed, &before.missing_folders)?,
                (None, Some(original)) => self.put_back(Path::new(path), original, &contents)?,
                (None, None) => {}
            }
        }
        self.remove_empty_folders(record.originals.folders.iter().filter(|folder| !holds_any(folder, to)))?;
        self.configure_units(&before, to, &mut record, &contents)?;
        self.configure_account(&before, to, &record.originals, &contents)?;
        if let Some(change) = &before.boot {
            self.system.os().loader().prepare(&change.after, timeout)?;
        }

        self.save_record(Some(&record.arrived_at(to)), &contents)?;
        if op.repairs { durable::remove(&self.disk, &self.system.os().place(FORCE_FILE)) } else { Ok(()) }
    }

    /// Goes on past a failure, since each part that is back makes a host more likely to work.
    pub(crate) fn unconfigure(&self, kept: &Kept<D>) -> Result<(), Error> {
        // Without it, nothing was changed.
        let Some(before) = self.read_before(kept)? else { return Ok(()) };
        if !before.leads_to(&self.record(&self.state_dir)?.unwrap_or_default()) {
            return Err(Error::Unfit("cannot undo a configuration that another has followed; undo that first".into()));
        }
        let contents = self.contents(kept.notes());
        let mut outcomes = vec![self.unconfigure_units(&before)];
        // The last first, so that a folder is empty by its turn.
        outcomes
            .extend(before.paths.iter().rev().map(|(path, found)| self.put_back(Path::new(path), found, &contents)));
        outcomes.push(self.remove_empty_folders(before.missing_folders.iter()));
        outcomes.push(self.restore_account(before.keys.as_ref(), before.password, &contents));
        let loader = self.system.os().loader();
        outcomes.extend(before.boot.iter().map(|it| loader.take_back(&it.before, it.deployment.as_deref())));
        outcomes.into_iter().collect::<Result<(), _>>()?;
        self.save_record(before.record.as_ref(), &contents)
    }

    pub(crate) fn boot_change(&self, kept: &Kept<D>) -> Result<Option<BootChange>, Error> {
        Ok(self.read_before(kept)?.and_then(|before| before.boot))
    }
}

fn holds_any(folder: &Path, configuration: &Configuration) -> bool {
    configuration.paths.keys().any(|path| Path::new(path).starts_with(folder))
}
