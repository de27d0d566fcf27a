//! From a privileged pod into its host, as `nsenter --target 1 --mount` does. refit's image has no other program.

use std::{ffi::OsString, io};

/// Returns only if it fails. The process must have no other thread.
#[cfg(target_os = "linux")]
pub fn enter(program: &OsString, arguments: &[OsString]) -> io::Result<()> {
    use std::os::{fd::AsFd, unix::process::CommandExt};

    use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

    let mounts = std::fs::File::open("/proc/1/ns/mnt")?;
    move_into_link_name_space(mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
    Err(std::process::Command::new(program).args(arguments).exec())
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: &OsString, _: &[OsString]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
