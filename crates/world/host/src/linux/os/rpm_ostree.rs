//! Kernel arguments and images through rpm-ostree. Each change is a deployment, which a clean shutdown finishes.

use std::time::Duration;

use super::{
    NativeOs,
    loader::{TIMEOUT, split},
};
use crate::{
    Deployments, Error, NextBoot,
    linux::{
        ostree_status::{Deployment, Status},
        packaging::TRANSFER_TIMEOUT,
    },
    next_boot::image_name,
};

/// Marks a branch of an OSTree remote, which is no container image.
const BRANCH: &str = "ostree://";
const UNVERIFIED: &str = "ostree-unverified-registry:";

pub struct RpmOstree<'a>(pub &'a NativeOs);

impl RpmOstree<'_> {
    pub fn arguments(&self) -> Result<Vec<String>, Error> {
        Ok(split(&self.run(&["kargs"], TIMEOUT)?))
    }

    pub fn replace_arguments(&self, found: &[String], wanted: &[String]) -> Result<(), Error> {
        let staying = found.iter().zip(wanted).take_while(|(found, wanted)| found == wanted).count();
        let deleted = found.iter().skip(staying).map(|argument| format!("--delete={argument}"));
        let appended = wanted.iter().skip(staying).map(|argument| format!("--append={argument}"));
        self.0.tool("rpm-ostree")?.args(["kargs"]).args(deleted.chain(appended)).timeout(TIMEOUT).output().map(drop)
    }

    pub fn booted_image(&self) -> Result<String, Error> {
        Ok(self.status()?.booted()?.image())
    }

    pub fn deployments(&self) -> Result<Deployments, Error> {
        let status = self.status()?;
        Ok(Deployments { running: status.booted()?.id.clone(), pending: status.pending().map(|it| it.id.clone()) })
    }

    pub fn download(&self, image: &str) -> Result<(), Error> {
        self.run(&["rebase", "--download-only", &self.reference_to(image)?], TRANSFER_TIMEOUT).map(drop)
    }

    pub fn switch(&self, image: &str, timeout: Duration) -> Result<bool, Error> {
        if self.status()?.deployments.first().is_some_and(|next| image_name(&next.image()) == image_name(image)) {
            return Ok(false);
        }
        self.run(&["rebase", &self.reference_to(image)?], timeout).map(|_| true)
    }

    /// Arguments alone are left to be set anew, which unlike a rollback takes the present /etc along.
    pub fn take_back(&self, before: &NextBoot, deployment: &str) -> Result<(), Error> {
        let status = self.status()?;
        let booted = status.booted()?;
        let has_other_image = before.image.as_ref().is_some_and(|image| *image != booted.image());
        match status.pending() {
            Some(pending) if pending.id == deployment => return Ok(()),
            Some(_) if booted.id == deployment || has_other_image => {
                drop(self.run(&["cleanup", "--pending"], TIMEOUT)?)
            }
            _ => {}
        }
        if !has_other_image {
            return Ok(());
        }
        if self.status()?.deployments.get(1).is_none_or(|previous| previous.id != deployment) {
            return Err(Error::Unfit(format!("{deployment} is gone or out of turn; see `rpm-ostree status`")));
        }
        self.run(&["rollback"], TIMEOUT).map(drop)
    }

    /// A host that checks its images' signatures goes on doing so.
    fn reference_to(&self, image: &str) -> Result<String, Error> {
        if let Some(branch) = image.strip_prefix(BRANCH) {
            return Ok(branch.to_owned());
        }
        if image_name(image) != image {
            return Ok(image.to_owned());
        }
        let booted = self.booted_image()?;
        let transport = booted.strip_suffix(image_name(&booted)).filter(|it| it.ends_with("docker://"));
        Ok(format!("{}{image}", transport.unwrap_or(UNVERIFIED)))
    }

    fn status(&self) -> Result<Status, Error> {
        Status::parse(&self.run(&["status", "--json"], TIMEOUT)?)
    }

    fn run(&self, args: &[&str], timeout: Duration) -> Result<String, Error> {
        self.0.tool("rpm-ostree")?.args(args).timeout(timeout).output()
    }
}

impl Deployment {
    fn image(&self) -> String {
        self.container_image_reference.clone().unwrap_or_else(|| format!("{BRANCH}{}", self.origin))
    }
}
