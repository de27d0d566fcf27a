//! Against a real sshd on loopback, from the package openssh-server.

mod connection;
mod dial;
mod files;
mod hold;
mod inspect;
mod node_binary;
mod probe;
mod server;
mod services;
mod stage;
mod sudo;
mod trial;

use std::{fs, path::Path, time::Duration};

use super::*;
use server::Server;

/// Breaks out of any quoting that is not right.
const AWKWARD: &str = "-a 'b' \"c\" $(d) `e` \\n \\' %s !f *;\n# é";

/// An `Ssh` for an INI inventory, with its state folder in `folder`.
fn ssh_for(folder: &Path, hosts: &str, options: Options) -> Ssh {
    fs::write(folder.join("hosts"), hosts).unwrap();
    let inventory = Some(Inventory::read(folder.join("hosts")).unwrap());
    Ssh { state_dir: folder.join("state").display().to_string(), ..Ssh::new(Options { inventory, ..options }).unwrap() }
}

async fn reach(ssh: &Ssh) -> Result<(), HostError> {
    ssh.read("node", "/dev/null").await.map(|content| assert_eq!(content, b""))
}

/// Compares as text, which names the kind of error too.
#[track_caller]
fn assert_fails<T>(result: Result<T, HostError>, expected: &[&str]) {
    let error = format!("{:?}", result.err().expect("it succeeded"));
    assert!(expected.iter().all(|text| error.contains(text)), "{error} lacks one of {expected:?}");
    assert!(!error.contains("hunter2") && !error.contains("refit:"), "{error} shows a password or a mark");
}

async fn eventually(what: &str, condition: impl Fn() -> bool) {
    let met = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    // Shorter than a master persists, which would otherwise hide a leak.
    tokio::time::timeout(Duration::from_secs(15), met).await.unwrap_or_else(|_| panic!("never happened: {what}"));
}

fn processes_naming(text: &str) -> usize {
    let command_lines =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    command_lines.filter(|line| String::from_utf8_lossy(line).contains(text)).count()
}

fn socket_folder(socket: &Path) -> String {
    socket.parent().unwrap().display().to_string()
}

async fn master_socket(ssh: &Ssh) -> PathBuf {
    let link = ssh.link("node").unwrap();
    let super::link::Way::Ssh(master) = &link.way else { panic!("it is not reached over SSH") };
    master.socket().await.unwrap()
}
