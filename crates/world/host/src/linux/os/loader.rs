//! Hands each request about the next boot to the tool that this host has for it.

use std::{fs, time::Duration};

use super::{NativeOs, bootc::Bootc, grubby::Grubby, rpm_ostree::RpmOstree};
use crate::{Deployments, Error, Loader, NextBoot, Os, error::During, next_boot::without};

/// For commands that write boot entries.
pub const TIMEOUT: Duration = Duration::from_secs(10 * 60);

enum Manager<'a> {
    /// Also where there is a bootc, which refuses a host with layered packages.
    RpmOstree(RpmOstree<'a>),
    Bootc(Bootc<'a>),
    Grubby(Grubby<'a>),
    None,
}

impl NativeOs {
    fn manager(&self) -> Manager<'_> {
        let has = |tool| self.find(tool).is_some();
        match self.place("/run/ostree-booted").exists() {
            true if has("rpm-ostree") => Manager::RpmOstree(RpmOstree(self)),
            true if has("bootc") => Manager::Bootc(Bootc(self)),
            false if has("grubby") => Manager::Grubby(Grubby(self)),
            _ => Manager::None,
        }
    }
}

impl Loader for NativeOs {
    fn booted_arguments(&self) -> Result<Vec<String>, Error> {
        let path = self.place("/proc/cmdline");
        Ok(split(&String::from_utf8_lossy(&fs::read(&path).during("read", &path)?)))
    }

    fn next_arguments(&self) -> Result<Vec<String>, Error> {
        match self.manager() {
            Manager::RpmOstree(tool) => tool.arguments(),
            Manager::Grubby(tool) => tool.arguments(),
            Manager::Bootc(_) | Manager::None => Err(Error::NoArgumentTool),
        }
    }

    fn try_arguments(&self, arguments: &[String]) -> Result<(), Error> {
        match self.manager() {
            Manager::Grubby(_) => arguments.iter().try_for_each(|argument| Grubby::check(argument)),
            _ => Ok(()),
        }
    }

    fn booted_image(&self) -> Result<String, Error> {
        match self.manager() {
            Manager::RpmOstree(tool) => tool.booted_image(),
            Manager::Bootc(tool) => tool.booted_image(),
            Manager::Grubby(_) | Manager::None => Err(Error::NoImageTool),
        }
    }

    fn deployments(&self) -> Result<Option<Deployments>, Error> {
        match self.manager() {
            Manager::RpmOstree(tool) => tool.deployments().map(Some),
            Manager::Bootc(tool) => tool.deployments().map(Some),
            Manager::Grubby(_) | Manager::None => Ok(None),
        }
    }

    fn download(&self, image: &str) -> Result<(), Error> {
        match self.manager() {
            Manager::RpmOstree(tool) => tool.download(image),
            Manager::Bootc(tool) => tool.download(image),
            Manager::Grubby(_) | Manager::None => Err(Error::NoImageTool),
        }
    }

    fn prepare(&self, next: &NextBoot, timeout: Duration) -> Result<bool, Error> {
        let has_switched = match (&next.image, self.manager()) {
            (None, _) => false,
            (Some(image), Manager::RpmOstree(tool)) => tool.switch(image, timeout)?,
            (Some(image), Manager::Bootc(tool)) => tool.switch(image, timeout)?,
            (Some(_), Manager::Grubby(_) | Manager::None) => return Err(Error::NoImageTool),
        };
        Ok(self.set_arguments(next)? || has_switched)
    }

    fn take_back(&self, before: &NextBoot, deployment: Option<&str>) -> Result<(), Error> {
        match (self.manager(), deployment) {
            (Manager::RpmOstree(tool), Some(deployment)) => tool.take_back(before, deployment)?,
            (Manager::Bootc(tool), Some(deployment)) => tool.take_back(deployment)?,
            _ => {}
        }
        self.set_arguments(before).map(drop)
    }
}

impl NativeOs {
    /// Returns whether there was anything to do.
    fn set_arguments(&self, next: &NextBoot) -> Result<bool, Error> {
        let found = if next.keys.is_empty() { Vec::new() } else { next.among(self.next_arguments()?) };
        if found == next.arguments {
            return Ok(false);
        }
        match self.manager() {
            Manager::RpmOstree(tool) => tool.replace_arguments(&found, &next.arguments)?,
            Manager::Grubby(tool) => tool.set_arguments(next)?,
            Manager::Bootc(_) | Manager::None => return Err(Error::NoArgumentTool),
        }
        // Some releases of grubby drop a repeated key without a word.
        let found = next.among(self.next_arguments()?);
        if found.len() != next.arguments.len() || !without(&found, &next.arguments).is_empty() {
            let (found, wanted) = (found.join(" "), next.arguments.join(" "));
            return Err(Error::Unfit(format!(
                "the boot entry has come to hold {found:?} in place of {wanted:?}; see it"
            )));
        }
        Ok(true)
    }
}

/// As the kernel does it: a space within double quotes ends no argument.
pub fn split(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let ends_one = |c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    };
    line.split(ends_one).filter(|argument| !argument.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_space_stays_in_its_argument() {
        assert_eq!(super::split("ro  dyndbg=\"file a.c +p\" quiet\n"), ["ro", "dyndbg=\"file a.c +p\"", "quiet"]);
    }
}
