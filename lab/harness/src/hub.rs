//! The hub: the network namespace that holds the bridge between the nodes. Nothing else can reach them.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;

const NAMESPACE: &str = "/run/netns/refit-lab";

/// A command that runs in the hub.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("nsenter");
    command.arg(format!("--net={NAMESPACE}")).arg(program);
    command
}

/// Moves the calling thread, and the threads that it goes on to start, into the hub.
#[cfg(target_os = "linux")]
pub fn move_thread_in() -> Result<()> {
    use std::os::fd::AsFd;

    use anyhow::Context;
    use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

    let namespace = std::fs::File::open(NAMESPACE).with_context(|| format!("opening {NAMESPACE}"))?;
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).context("entering the hub")
}

#[cfg(not(target_os = "linux"))]
pub fn move_thread_in() -> Result<()> {
    anyhow::bail!("the lab needs Linux")
}
