//! Kernel arguments in the boot entries of a host that has packages and no images.

use super::{
    NativeOs,
    loader::{TIMEOUT, split},
};
use crate::{Error, NextBoot};

pub struct Grubby<'a>(pub &'a NativeOs);

impl Grubby<'_> {
    /// It is a shell script, which splits arguments at spaces and hands them to sed.
    pub fn check(argument: &str) -> Result<(), Error> {
        let is_plain = argument.chars().all(|c| c.is_ascii_graphic() && !"\"'\\&$`*?[]".contains(c));
        let refusal = || Error::Unfit(format!("grubby cannot set the kernel argument {argument:?}; set it by hand"));
        is_plain.then_some(()).ok_or_else(refusal)
    }

    pub fn arguments(&self) -> Result<Vec<String>, Error> {
        let entry = self.0.tool("grubby")?.args(["--info=DEFAULT"]).output()?;
        let line = entry.lines().find_map(|line| line.strip_prefix("args=\"")?.strip_suffix('"'));
        line.map(split)
            .ok_or_else(|| Error::Unfit("grubby finds no boot entry; see `grubby --info=DEFAULT`".to_owned()))
    }

    /// To add a key, it removes all that have it. So the host's own are given anew, in the same call. With `ALL`,
    /// kernels that are installed later get them too.
    pub fn set_arguments(&self, next: &NextBoot) -> Result<(), Error> {
        let remove = format!("--remove-args={}", Vec::from_iter(next.keys.iter().cloned()).join(" "));
        let add = (!next.arguments.is_empty()).then(|| format!("--args={}", next.arguments.join(" ")));
        self.0.tool("grubby")?.args(["--update-kernel=ALL", &remove]).args(add).timeout(TIMEOUT).output()?;
        rustix::fs::sync();
        Ok(())
    }
}
