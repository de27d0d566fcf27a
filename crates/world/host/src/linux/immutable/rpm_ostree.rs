//! Packages that are layered with rpm-ostree. It downloads them by itself, since such a host need not have dnf. The new
//! deployment stays locked until the reboot, and a locked one does not outlast a shutdown.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use refit_model::{Format, text::chain};
use serde::{Deserialize, Serialize};

use super::{TIMEOUT, boot_id};
use crate::{
    Boot, Error, Repository, Snapshots, Wanted, durable,
    kept::file_name_for,
    linux::{
        LinuxDisk,
        ostree_status::{Deployment, Status},
        packaging::{Sources, TRANSFER_TIMEOUT},
        program::Program,
        rpm::{self, Rpm},
        systemd,
    },
};

/// rpm-ostree can be given no repository but those in this folder. The new minor's is there only for the download, so
/// that no automatic update comes to see it.
const LENT_REPOSITORY: &str = "/etc/yum.repos.d/refit-upgrade.repo";

pub struct RpmOstree {
    pub rpm: Rpm,
}

/// What staging has found.
#[derive(Serialize, Deserialize)]
struct Download {
    format: Format<1>,
    repository: Option<Repository>,
}

impl Snapshots for RpmOstree {
    fn boot(&self) -> Result<Boot, Error> {
        let status = status()?;
        Ok(Boot {
            id: boot_id()?,
            running: status.booted()?.id.clone(),
            pending: status.pending().map(|it| it.id.clone()),
        })
    }

    fn runs(&self, wanted: Wanted) -> Result<bool, Error> {
        self.rpm.has(wanted)
    }

    fn download(&self, wanted: Wanted, cache: &Path) -> Result<(), Error> {
        take_back_repository()?;
        if self.runs(wanted)? {
            return Ok(());
        }
        let change = status()?.booted()?.change_to(wanted)?;
        // Any deployment since then has pruned rpm-ostree's cache, so only rpm-ostree can tell.
        if Download::read(wanted, cache)?.is_some()
            && self.install(["--cache-only", "--dry-run"], &change, TIMEOUT).is_ok()
        {
            return Ok(());
        }
        let download = || self.install(["--download-only"], &change, TRANSFER_TIMEOUT);
        let mut troubles = Vec::new();
        let sources = Sources::search(rpm::repositories(), wanted.version.minor, |candidate| {
            durable::write(&LinuxDisk, Path::new(LENT_REPOSITORY), rpm::second_copy(candidate).as_bytes())?;
            let has_it = download().map_err(|error| troubles.push(error)).is_ok();
            take_back_repository().map(|()| has_it)
        })?;
        if sources.moved().is_none() {
            download().map_err(|error| {
                let cause = chain(troubles.first().unwrap_or(&error));
                Error::Packages(format!("cannot download {wanted}; check that this host's repository has it ({cause})"))
            })?;
        }
        durable::create_folder(&LinuxDisk, cache)?;
        let download = Download { format: Format, repository: sources.repository() };
        durable::write_json(&LinuxDisk, &Download::path(wanted, cache), &download)
    }

    fn create(&self, wanted: Wanted, _: &Path, _: &Path, timeout: Duration) -> Result<String, Error> {
        let change = status()?.booted()?.change_to(wanted)?;
        self.install(["--cache-only", "--lock-finalization"], &change, timeout)?;
        let made = status()?.pending().map(|it| it.id.clone());
        made.ok_or_else(|| Error::Packages("rpm-ostree made no deployment; see `rpm-ostree status`".to_owned()))
    }

    fn discard(&self, wanted: Wanted) -> Result<(), Error> {
        let is_own =
            |it: &Deployment| wanted.names.iter().any(|name| it.requested_packages.contains(&pin(name, wanted)));
        let status = status()?;
        // One that is made on top of the running deployment has all its requests too.
        if status.pending().is_some_and(is_own) && !is_own(status.booted()?) {
            self.run(&["cleanup", "--pending"], TIMEOUT)?;
        }
        Ok(())
    }

    fn reboot_into(&self, snapshot: &str) -> Result<(), Error> {
        let deployments = status()?.deployments;
        match deployments.iter().enumerate().find(|(_, it)| it.id == snapshot) {
            Some((0, it)) if it.staged => {
                self.run(&["finalize-deployment", "--allow-missing-checksum", "--allow-unlocked"], TIMEOUT)
            }
            Some((0, _)) => systemd::reboot(),
            Some((1, _)) => self.run(&["rollback", "--reboot"], TIMEOUT),
            _ => Err(Error::Packages(format!("{snapshot} is gone or out of turn; see `rpm-ostree status`"))),
        }
    }

    /// It knows no version locks.
    fn settle(&self, wanted: Wanted, cache: &Path, _: &Path) -> Result<Option<Repository>, Error> {
        Ok(Download::read(wanted, cache)?.and_then(|staged| staged.repository))
    }
}

impl RpmOstree {
    fn install<const N: usize>(&self, flags: [&str; N], change: &[String], timeout: Duration) -> Result<(), Error> {
        let args: Vec<&str> = ["install"].into_iter().chain(flags).chain(change.iter().map(String::as_str)).collect();
        self.run(&args, timeout)
    }

    fn run(&self, args: &[&str], timeout: Duration) -> Result<(), Error> {
        Program::new("rpm-ostree").args(args).timeout(timeout).log_to(self.rpm.log())
    }
}

fn status() -> Result<Status, Error> {
    Status::parse(&Program::new("rpm-ostree").args(["status", "--json"]).output()?)
}

impl Deployment {
    /// The arguments that swap each request for one of these packages. What they require follows by itself.
    fn change_to(&self, wanted: Wanted) -> Result<Vec<String>, Error> {
        let mut change = Vec::new();
        for request in self.requested_packages.iter().chain(&self.requested_local_packages) {
            if let Some(name) = wanted.names.iter().find(|name| asks_for(request, name)) {
                change.extend([format!("--uninstall={request}"), pin(name, wanted)]);
            }
        }
        if change.is_empty() {
            let names = wanted.names.join(" or ");
            return Err(Error::Packages(format!(
                "{names} is not layered; move this host to an image that has {wanted}"
            )));
        }
        Ok(change)
    }
}

impl Download {
    fn read(wanted: Wanted, cache: &Path) -> Result<Option<Self>, Error> {
        durable::read_json(&LinuxDisk, &Self::path(wanted, cache))
    }

    fn path(wanted: Wanted, cache: &Path) -> PathBuf {
        cache.join(file_name_for(&wanted.to_string()) + ".ostree.json")
    }
}

/// `rke2-agent`, or that with a version.
fn asks_for(request: &str, name: &str) -> bool {
    let is_version = |rest: &str| rest.strip_prefix('-').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    request.strip_prefix(name).is_some_and(|rest| rest.is_empty() || is_version(rest))
}

fn pin(name: &str, wanted: Wanted) -> String {
    format!("{name}-{}", rpm::spelled(wanted.version))
}

fn take_back_repository() -> Result<(), Error> {
    durable::remove(&LinuxDisk, Path::new(LENT_REPOSITORY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_requests_for_the_wanted_packages_are_swapped() {
        let (names, version) = (["kubelet", "kubeadm", "kubectl"].map(String::from), "1.34.3".parse().unwrap());
        let change = |status| {
            serde_json::from_str::<Deployment>(status).unwrap().change_to(Wanted { names: &names, version: &version })
        };
        let status = r#"{"requested-packages": ["vim", "kubelet-docs", "kubelet"], "requested-local-packages": ["kubeadm-1.33.4-1.x86_64"]}"#;
        assert_eq!(
            change(status).unwrap().join(" "),
            "--uninstall=kubelet kubelet-1.34.3 --uninstall=kubeadm-1.33.4-1.x86_64 kubeadm-1.34.3"
        );
        assert!(change("{}").unwrap_err().to_string().contains("is not layered"));
    }
}
