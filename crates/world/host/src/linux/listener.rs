//! Ending a program that no unit looks after. Its name alone would also fit a tenant's pod, so it is known by its port.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Error, error::During};

/// An API server would wait a minute for its watchers.
const SIGNALS: [(Signal, Duration); 2] =
    [(Signal::TERM, Duration::from_secs(10)), (Signal::KILL, Duration::from_secs(60))];
const LISTENING: &str = "0A";
/// The kernel keeps this much of a program's name.
const NAME_BYTES: usize = 15;

pub fn end(name: &str, port: u16) -> Result<(), Error> {
    let mut left = listeners(name, port)?;
    for (signal, patience) in SIGNALS {
        // One that has just ended is no failure, and one that will not end shows below.
        for pid in &left {
            kill_process(*pid, signal).ok();
        }
        let sent = Instant::now();
        while !left.is_empty() && sent.elapsed() < patience {
            sleep(Duration::from_millis(50));
            // A zombie has no program.
            left.retain(|pid| fs::read_link(folder_of(*pid).join("exe")).is_ok());
        }
    }
    let failure = format!("on port {port} does not end; see whether its disk hangs");
    if left.is_empty() { Ok(()) } else { Err(Error::Program { program: name.to_owned(), failure }) }
}

fn listeners(name: &str, port: u16) -> Result<Vec<Pid>, Error> {
    let tables = ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let sockets: BTreeSet<PathBuf> = tables.iter().flat_map(|table| listening_sockets(table, port)).collect();
    let short_name = name.get(..NAME_BYTES).unwrap_or(name);
    let is_it = |pid: &Pid| {
        let mut files = fs::read_dir(folder_of(*pid).join("fd")).into_iter().flatten().flatten();
        fs::read_to_string(folder_of(*pid).join("comm")).is_ok_and(|found| found.trim_end() == short_name)
            && files.any(|file| fs::read_link(file.path()).is_ok_and(|target| sockets.contains(&target)))
    };
    let processes = fs::read_dir("/proc").during("list", Path::new("/proc"))?.flatten();
    Ok(processes.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)).filter(is_it).collect())
}

/// As a descriptor's link names them.
fn listening_sockets(table: &str, port: u16) -> impl Iterator<Item = PathBuf> {
    table.lines().filter_map(move |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if local.ends_with(&format!(":{port:04X}")) => {
            Some(format!("socket:[{inode}]").into())
        }
        _ => None,
    })
}

fn folder_of(pid: Pid) -> PathBuf {
    format!("/proc/{}", pid.as_raw_nonzero()).into()
}

#[cfg(test)]
mod tests {
    use std::{net::TcpListener, os::fd::OwnedFd, process::Command};

    use super::*;

    #[test]
    fn only_the_program_with_both_the_name_and_the_port_ends() {
        let (socket, other) = (TcpListener::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let port = socket.local_addr().unwrap().port();
        let holding = |socket| Command::new("sleep").arg("600").stdin(OwnedFd::from(socket)).spawn().unwrap();
        let (mut wanted, mut namesake): (_, std::process::Child) = (holding(socket), holding(other));

        end("etcd", port).unwrap();
        assert_eq!(wanted.try_wait().unwrap(), None);
        end("sleep", port).unwrap();
        assert!(!wanted.wait().unwrap().success());
        assert_eq!(namesake.try_wait().unwrap(), None);
        namesake.kill().and_then(|()| namesake.wait()).unwrap();
    }
}
