//! How a configuration changes the next boot, and whether a boot has come out so.

use refit_model::machine::Configuration;
use serde::{Deserialize, Serialize};

use super::{Record, changes::Changes};
use crate::{
    Disk, Error, Host, Loader, NextBoot, Os, System,
    next_boot::{image_name, key_of, without},
};

#[derive(Serialize, Deserialize)]
pub struct BootChange {
    pub before: NextBoot,
    pub after: NextBoot,
    /// The one that ran before.
    pub deployment: Option<String>,
}

impl<D: Disk, S: System> Host<D, S> {
    /// Changes nothing, and refuses what the host has no tool for.
    pub(super) fn plan_boot(
        &self,
        record: &Record,
        to: &Configuration,
        changes: &Changes,
    ) -> Result<Option<BootChange>, Error> {
        if !changes.kernel_arguments && !changes.os_image {
            return Ok(None);
        }
        let (loader, mut before, mut after) = (self.system.os().loader(), NextBoot::default(), NextBoot::default());
        if changes.kernel_arguments {
            let (old, new) = (&record.configuration.kernel_arguments, &to.kernel_arguments);
            before.keys = old.iter().chain(new).map(|argument| key_of(argument).to_owned()).collect();
            before.arguments = before.among(loader.next_arguments()?);
            after.keys.clone_from(&before.keys);
            after.arguments = [without(&before.arguments, old), new.clone()].concat();
            loader.try_arguments(&[&before.arguments[..], new].concat())?;
        }
        if changes.os_image {
            let booted = loader.booted_image()?;
            let wanted = to.os_image.clone().or_else(|| record.originals.os_image.clone());
            after.image = wanted.filter(|wanted| image_name(wanted) != image_name(&booted));
            before.image = Some(booted);
        }
        let (deployment, pending) = loader.deployments()?.map(|it| (it.running, it.pending)).unzip();
        // Whoever made it would lose it without a word, or have it booted unasked.
        pending.flatten().map(Error::Pending).map_or(Ok(Some(BootChange { before, after, deployment })), Err)
    }

    /// `earlier` is what it has replaced.
    pub(crate) fn require_booted(&self, wanted: &NextBoot, earlier: &NextBoot) -> Result<(), Error> {
        let mut mismatch = self.missing_arguments(&wanted.arguments)?;
        if mismatch.is_none() && !wanted.keys.is_empty() {
            let booted = self.system.os().loader().booted_arguments()?;
            let left = earlier.arguments.iter().find(|it| !wanted.arguments.contains(it) && booted.contains(it));
            mismatch = left.map(|argument| format!("the kernel still has the argument {argument}"));
        }
        mismatch.or(self.other_image(wanted.image.as_deref())?).map(Error::BootMismatch).map_or(Ok(()), Err)
    }

    pub(crate) fn require_configured_boot(&self) -> Result<(), Error> {
        let Configuration { kernel_arguments, os_image, .. } =
            self.record(&self.state_dir)?.unwrap_or_default().configuration;
        let wanted = NextBoot { arguments: kernel_arguments, image: os_image, ..NextBoot::default() };
        self.require_booted(&wanted, &NextBoot::default())
    }

    pub(super) fn missing_arguments(&self, wanted: &[String]) -> Result<Option<String>, Error> {
        if wanted.is_empty() {
            return Ok(None);
        }
        let missing = without(wanted, &self.system.os().loader().booted_arguments()?);
        Ok((!missing.is_empty()).then(|| format!("missing expected kernel arguments: [{}]", missing.join(" "))))
    }

    pub(super) fn other_image(&self, wanted: Option<&str>) -> Result<Option<String>, Error> {
        let Some(wanted) = wanted.map(image_name) else { return Ok(None) };
        let booted = self.system.os().loader().booted_image()?;
        let booted = image_name(&booted);
        Ok((booted != wanted).then(|| format!("expected target osImageURL {wanted:?}, have {booted:?}")))
    }
}
