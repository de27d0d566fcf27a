//! What would keep a host from taking a configuration or a refresh. Nothing here changes it.

use std::path::{Path, PathBuf};

use refit_model::{
    Digest,
    host::UNIT_FOLDER,
    machine::{Configuration, Enablement, Managed, Refresh},
    step::Op,
};

use super::{Configure, changes::Changes, files::Found, units};
use crate::{Attributes, Disk, Error, Host, Loader, Os, System, UnitFile, durable};

const SSHD_SETTINGS: &str = "/etc/ssh";

/// A path that will be written or removed, which is left to be tried.
pub struct Write {
    pub path: PathBuf,
    /// The nearest above it that exists.
    pub folder: PathBuf,
    pub is_file_now: bool,
    /// For a file of the configuration.
    pub new: Option<(Digest, Attributes)>,
}

impl<D: Disk, S: System> Host<D, S> {
    /// Each outcome is either an obstacle, or a write to try.
    pub(crate) fn vet_configuration(
        &self,
        op: Configure,
        state_dir: &Path,
    ) -> Result<Vec<Result<Write, Error>>, Error> {
        let (os, record, to) = (self.system.os(), self.record(state_dir)?.unwrap_or_default(), op.to);
        let changes = self.changes(&record, op, state_dir)?;
        let mut found: Vec<_> = changes.paths.iter().map(|path| self.vet_path(path, to)).collect();
        if !changes.units.is_empty() {
            let folder = os.place(UNIT_FOLDER);
            found.push(Ok(Write { path: folder.clone(), folder, is_file_now: false, new: None }));
        }
        let mut checks: Vec<_> = changes.units.iter().map(|unit| self.vet_unit(unit, to, &changes)).collect();
        checks.push(os.try_labelling());
        checks.push(self.vet_account(to, &changes, state_dir));
        checks.push(self.plan_boot(&record, to, &changes).map(drop));
        if !op.repairs {
            checks.extend(self.drift(&record.configuration)?.into_iter().map(|it| Err(Error::Drifted(it.message))));
        }
        found.extend(checks.into_iter().filter_map(Result::err).map(Err));
        Ok(found)
    }

    /// `earlier` are the operations before it.
    pub(crate) fn vet_refresh(&self, what: &Refresh, earlier: &[&Op]) -> Result<(), Error> {
        self.require_systemd()?;
        let (Refresh::Reload(unit) | Refresh::Restart(unit)) = what else { return Ok(()) };
        let configuration =
            earlier.iter().rev().find_map(|op| if let Op::Configure { to, .. } = op { Some(to) } else { None });
        let brings =
            |is_part: fn(&str, &str) -> bool| configuration.is_some_and(|to| has_file(to, |path| is_part(path, unit)));
        let loaded = self.system.os().loaded_unit(unit)?;
        if loaded.is_none() && !brings(units::defines) {
            return Err(Error::NoUnit(unit.clone()));
        }
        let is_restarted =
            earlier.iter().any(|op| matches!(op, Op::Refresh { what: Refresh::Restart(it) } if it == unit));
        let cannot = |why| Err(Error::CannotReload { unit: unit.clone(), why });
        match what {
            Refresh::Reload(_) if loaded.is_none_or(|it| it.is_stopped) && !is_restarted => cannot("it is not running"),
            // The configuration's own files may teach it how.
            Refresh::Reload(_) if loaded.is_some_and(|it| !it.can_reload) && !brings(units::shapes) => {
                cannot("it has no ExecReload")
            }
            _ => Ok(()),
        }
    }

    /// The one that the operation would boot, if that is another.
    pub(crate) fn image_to_download(&self, op: &Op, state_dir: &Path) -> Result<Option<String>, Error> {
        let Op::Configure { to, .. } = op else { return Ok(None) };
        let wanted = to.os_image.clone().or(self.record(state_dir)?.and_then(|record| record.originals.os_image));
        Ok(self.other_image(wanted.as_deref())?.and(wanted))
    }

    pub(crate) fn download_image(&self, op: &Op, state_dir: &Path) -> Result<(), Error> {
        self.image_to_download(op, state_dir)?.map_or(Ok(()), |image| self.system.os().loader().download(&image))
    }

    fn vet_path(&self, name: &str, to: &Configuration) -> Result<Write, Error> {
        let path = Path::new(name);
        if let Some(file) = to.paths.keys().find(|other| *other != name && path.starts_with(other)) {
            return Err(Error::Occupied { path: path.to_owned(), by: format!("the configuration's own {file}") });
        }
        let missing = self.missing_folders(path)?;
        let folder = durable::folder_of(missing.first().map_or(path, PathBuf::as_path)).to_owned();
        let is_file_now = matches!(self.find(path)?, Found::File { .. });
        let new = match to.paths.get(name) {
            Some(Managed::File { content, mode, user, group }) => {
                Some((*content, self.attributes_for(path, *mode, user, group)?))
            }
            Some(Managed::Masked) | None => None,
        };
        Ok(Write { path: path.to_owned(), folder, is_file_now, new })
    }

    fn vet_unit(&self, unit: &str, to: &Configuration, changes: &Changes) -> Result<(), Error> {
        if to.units.get(unit) != Some(&Enablement::Enabled) {
            return Ok(());
        }
        let masked = || Err(Error::Unfit(format!("cannot enable {unit}, which is masked; unmask it, or leave it off")));
        if to.paths.iter().any(|(path, managed)| *managed == Managed::Masked && units::defines(path, unit)) {
            return masked();
        }
        match self.system.os().unit_file(unit)? {
            UnitFile::Absent if !has_file(to, |path| units::defines(path, unit)) => Err(Error::NoUnit(unit.to_owned())),
            UnitFile::Masked if !changes.paths.iter().any(|path| units::defines(path, unit)) => masked(),
            _ => Ok(()),
        }
    }

    fn vet_account(&self, to: &Configuration, changes: &Changes, state_dir: &Path) -> Result<(), Error> {
        let (os, Some(core)) = (self.system.os(), self.core_for(changes, to)?) else { return Ok(()) };
        if changes.ssh_keys {
            os.try_keys(&core)?;
            // With new settings for sshd, only the operation itself can tell.
            let sets_sshd = changes.paths.iter().any(|path| Path::new(path).starts_with(os.place(SSHD_SETTINGS)));
            if to.ssh_keys.is_some() && !sets_sshd {
                os.require_sshd_reads_keys(&core)?;
            }
        }
        if changes.password_hash {
            os.password_hash(&core.name)?;
            // A rehearsal is sent no contents.
            if let Some(hash) = to.password_hash.filter(|_| state_dir == self.state_dir) {
                self.staged_password(hash)?;
            }
        }
        Ok(())
    }
}

fn has_file(configuration: &Configuration, is_it: impl Fn(&str) -> bool) -> bool {
    configuration.paths.iter().any(|(path, managed)| matches!(managed, Managed::File { .. }) && is_it(path))
}
