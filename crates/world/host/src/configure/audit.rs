//! How a host has strayed from its configuration.

use std::path::Path;

use refit_model::{
    Digest,
    machine::{Audit, CORE_USER, Configuration, Drift, Enablement, FORCE_FILE, Item, Managed},
    step::Op,
    text::chain,
};

use super::files::{Found, MASK};
use crate::{Disk, Error, Host, Keys, Kind, Os, System, UnitFile, durable};

const MAX_SHOWN_BYTES: u64 = 64 << 10;
const OTHERS_READ: u32 = 0o004;
const OTHERS_ENTER: u32 = 0o001;

impl<D: Disk, S: System> Host<D, S> {
    pub(crate) fn audit(&self) -> Result<Audit, Error> {
        let forced = durable::exists(&self.disk, &self.system.os().place(FORCE_FILE))?;
        if let Some(configuration) = self.configuration_being_left()? {
            return Ok(Audit { configuration, drift: Vec::new(), forced });
        }
        let configuration = self.record(&self.state_dir)?.unwrap_or_default().configuration;
        let drift = self.drift(&configuration)?;
        // What was seen of a step that has begun meanwhile is no drift either.
        Ok(match self.configuration_being_left()? {
            Some(configuration) => Audit { configuration, drift: Vec::new(), forced },
            None => Audit { configuration, drift, forced },
        })
    }

    /// Until its step has an outcome, the new one is not proven, and the host may be anywhere between the two.
    fn configuration_being_left(&self) -> Result<Option<Configuration>, Error> {
        let journal = self.journal()?;
        let Some(step) = journal.active().map(|entry| &entry.step) else { return Ok(None) };
        let Some(index) = step.ops.iter().position(|op| matches!(op, Op::Configure { .. })) else { return Ok(None) };
        Ok(self.read_before(&self.kept(&step.id, index))?.map(|before| before.configuration()))
    }

    pub(super) fn drift(&self, configuration: &Configuration) -> Result<Vec<Drift>, Error> {
        let mut drift = Vec::new();
        for (path, managed) in &configuration.paths {
            drift.extend(self.path_drift(path, managed));
        }
        let mut note =
            |item, message: Option<String>| drift.extend(message.map(|message| Drift { item, message, found: None }));
        for (unit, &enablement) in &configuration.units {
            note(Item::Unit(unit.clone()), self.unit_drift(unit, enablement)?);
        }
        note(
            Item::SshKeys,
            configuration.ssh_keys.and_then(|keys| self.keys_drift(keys).unwrap_or_else(|it| Some(chain(&it)))),
        );
        note(Item::KernelArguments, self.missing_arguments(&configuration.kernel_arguments)?);
        note(Item::OsImage, self.other_image(configuration.os_image.as_deref())?);
        Ok(drift)
    }

    fn path_drift(&self, path: &str, managed: &Managed) -> Option<Drift> {
        let mut found = None;
        let message = match (managed, self.find(Path::new(path))) {
            (Managed::Masked, Ok(Found::Link(target))) if target == Path::new(MASK) => return None,
            (Managed::Masked, _) => format!("mask mismatch for unit {path:?}: it is no link to {MASK}"),
            (_, Err(error)) => format!("content mismatch for file {path:?}: {}", chain(&error)),
            (_, Ok(Found::Absent)) => format!("could not stat file {path:?}: it does not exist"),
            (_, Ok(Found::Link(_))) => format!("content mismatch for file {path:?}: it is a symbolic link"),
            (Managed::File { content, mode, .. }, Ok(Found::File { content: has, attributes })) => {
                if has != *content {
                    found = (mode & attributes.mode & OTHERS_READ != 0)
                        .then(|| self.public_text(Path::new(path), has))
                        .flatten();
                    format!("content mismatch for file {path:?}")
                } else if attributes.mode != *mode {
                    format!("mode mismatch for file: {path:?}; expected: {mode:04o}; received: {:04o}", attributes.mode)
                } else {
                    return None;
                }
            }
        };
        Some(Drift { item: Item::Path(path.to_owned()), message, found })
    }

    /// By its `digest` it is the very file whose mode was seen.
    fn public_text(&self, path: &Path, digest: Digest) -> Option<String> {
        let is_open = |folder| self.disk.attributes(folder).is_ok_and(|it| it.mode & OTHERS_ENTER != 0);
        let is_small = matches!(self.disk.kind(path), Ok(Some(Kind::File { bytes })) if bytes <= MAX_SHOWN_BYTES);
        let content = (is_small && path.ancestors().skip(1).all(is_open)).then(|| self.disk.read(path).ok())??;
        String::from_utf8(content).ok().filter(|text| Digest::of(text.as_bytes()) == digest && !text.contains('\0'))
    }

    fn unit_drift(&self, unit: &str, enablement: Enablement) -> Result<Option<String>, Error> {
        if enablement == Enablement::Preset {
            return Ok(None);
        }
        let (expected, found) = match (enablement, self.system.os().unit_file(unit)?) {
            (Enablement::Enabled, UnitFile::Disabled) => ("enabled", "disabled"),
            (Enablement::Enabled, UnitFile::Masked) => ("enabled", "masked"),
            (Enablement::Enabled, UnitFile::Absent) => ("enabled", "absent"),
            (Enablement::Disabled, UnitFile::Enabled) => ("disabled", "enabled"),
            _ => return Ok(None),
        };
        Ok(Some(format!("state mismatch for unit {unit:?}; expected: {expected}; received: {found}")))
    }

    fn keys_drift(&self, keys: Digest) -> Result<Option<String>, Error> {
        let core = self.system.os().user(CORE_USER)?.ok_or(Error::NoCoreUser)?;
        let path = Keys::path(&core);
        Ok(match self.system.os().keys(&core)?.file {
            None => Some(format!("could not stat file {path:?}: it does not exist")),
            Some((content, _)) if Digest::of(&content) != keys => Some(format!("content mismatch for file {path:?}")),
            Some((_, attributes)) => (attributes.mode != Keys::MODE).then(|| {
                format!(
                    "mode mismatch for file: {path:?}; expected: {:04o}; received: {:04o}",
                    Keys::MODE,
                    attributes.mode
                )
            }),
        })
    }
}
