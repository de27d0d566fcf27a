//! Images through bootc, on a host that has no rpm-ostree. A download is a deployment that no boot starts yet.

use std::time::Duration;

use serde_json::Value;

use super::{NativeOs, loader::TIMEOUT};
use crate::{Deployments, Error, linux::packaging::TRANSFER_TIMEOUT};

pub struct Bootc<'a>(pub &'a NativeOs);

struct Status {
    booted: Deployment,
    staged: Option<Deployment>,
    rollback: Option<Deployment>,
    is_rollback_queued: bool,
}

struct Deployment {
    image: String,
    /// With the digest, since a tag may move.
    id: String,
    is_download_only: bool,
    checks_signatures: bool,
}

impl Bootc<'_> {
    pub fn booted_image(&self) -> Result<String, Error> {
        Ok(self.status()?.booted.image)
    }

    pub fn deployments(&self) -> Result<Deployments, Error> {
        let Status { booted, staged, rollback, is_rollback_queued } = self.status()?;
        let pending = staged.filter(|it| !it.is_download_only).or(rollback.filter(|_| is_rollback_queued));
        Ok(Deployments { running: booted.id, pending: pending.map(|it| it.id) })
    }

    pub fn download(&self, image: &str) -> Result<(), Error> {
        let status = self.status()?;
        if status.staged.as_ref().is_some_and(|staged| staged.image == image) {
            return Ok(());
        }
        self.stage(&status, &["--download-only"], image, TRANSFER_TIMEOUT)
    }

    pub fn switch(&self, image: &str, timeout: Duration) -> Result<bool, Error> {
        let status = self.status()?;
        match &status.staged {
            Some(staged) if staged.image == image && staged.is_download_only => {
                self.run(&["upgrade", "--from-downloaded"], timeout).map(|_| true)
            }
            Some(staged) if staged.image == image => Ok(false),
            None if status.booted.image == image => Ok(false),
            _ => self.stage(&status, &[], image, timeout).map(|()| true),
        }
    }

    pub fn take_back(&self, deployment: &str) -> Result<(), Error> {
        let status = self.status()?;
        if status.booted.id == deployment {
            // bootc itself can only replace a staged deployment.
            let discard = || self.0.tool("ostree")?.args(["admin", "undeploy", "0"]).timeout(TIMEOUT).output();
            return status.staged.filter(|it| !it.is_download_only).map_or(Ok(()), |_| discard().map(drop));
        }
        if status.rollback.is_none_or(|previous| previous.id != deployment) {
            return Err(Error::Unfit(format!("{deployment} is gone or out of turn; see `bootc status`")));
        }
        // A second call would take the first back.
        if status.is_rollback_queued { Ok(()) } else { self.run(&["rollback"], TIMEOUT).map(drop) }
    }

    /// A host that checks its images' signatures goes on doing so.
    fn stage(&self, status: &Status, flags: &[&str], image: &str, timeout: Duration) -> Result<(), Error> {
        let policy = status.booted.checks_signatures.then_some("--enforce-container-sigpolicy");
        self.run(&[&["switch"], flags, policy.as_slice(), &["--", image]].concat(), timeout).map(drop)
    }

    fn status(&self) -> Result<Status, Error> {
        let host: Value = serde_json::from_str(&self.run(&["status", "--json"], TIMEOUT)?).unwrap_or_default();
        let status = &host["status"];
        let unbooted = || Error::Unfit("this host has booted no image; see `bootc status --json`".to_owned());
        Ok(Status {
            booted: Deployment::of(&status["booted"]).ok_or_else(unbooted)?,
            staged: Deployment::of(&status["staged"]),
            rollback: Deployment::of(&status["rollback"]),
            is_rollback_queued: status["rollbackQueued"] == true,
        })
    }

    fn run(&self, args: &[&str], timeout: Duration) -> Result<String, Error> {
        self.0.tool("bootc")?.args(args).timeout(timeout).output()
    }
}

impl Deployment {
    fn of(entry: &Value) -> Option<Self> {
        let reference = &entry["image"]["image"];
        let image = reference["image"].as_str()?.to_owned();
        Some(Self {
            id: format!("{image} ({})", entry["image"]["imageDigest"].as_str()?),
            is_download_only: entry["downloadOnly"] == true,
            checks_signatures: reference["signature"] == "containerPolicy",
            image,
        })
    }
}
