//! One node of a running lab.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, panic, thread};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::hub;
use crate::paths::script;
use crate::process::Run;

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub address: Ipv4Addr,
    run_dir: PathBuf,
}

impl Node {
    pub(crate) fn parse(line: &str, run_dir: &Path) -> Result<Self> {
        let (name, address) = line.split_once(' ').with_context(|| format!("`{line}` is not NAME ADDRESS"))?;
        Ok(Self { name: name.to_owned(), address: address.parse()?, run_dir: run_dir.to_owned() })
    }

    pub fn is_control_plane(&self) -> bool {
        self.name.starts_with("cp")
    }

    /// Runs a shell command on the node as root, and returns its stdout.
    pub fn ssh(&self, command: &str) -> Result<String> {
        let config = self.run_dir.join("ssh_config");
        hub::command("ssh").arg("-F").arg(config).arg(self.address.to_string()).arg(command).text()
    }

    /// The node's `/var` as this host sees it. Reading there is quicker than SSH, and leaves no trace on the node.
    pub fn var(&self) -> PathBuf {
        self.run_dir.join(&self.name).join("var")
    }

    /// The steps in refit's journal on this node, by their ids. There are none before refit has been there.
    pub fn journal_steps(&self) -> Result<Vec<(String, Value)>> {
        let path = self.var().join("lib/refit/journal.json");
        let journal: Value = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => serde_json::from_slice(&bytes?).with_context(|| format!("parsing {}", path.display()))?,
        };
        let steps = journal["steps"].as_object().with_context(|| format!("{} has no steps", path.display()))?;
        Ok(steps.clone().into_iter().collect())
    }

    /// Whether the journal has a step in that state.
    pub fn has_step(&self, state: &str) -> Result<bool> {
        Ok(self.journal_steps()?.iter().any(|(_, step)| step["state"] == state))
    }

    /// kubectl's flag for asking this node's own API server, past any load balancer.
    pub fn server_flag(&self) -> String {
        format!("--server=https://{}", self.api_address())
    }

    /// Whether nothing listens on the API server's port.
    pub fn api_server_is_gone(&self) -> Result<bool> {
        refuses_connections(self.api_address())
    }

    /// Whether nothing listens on etcd's client port.
    pub fn etcd_is_gone(&self) -> Result<bool> {
        refuses_connections((self.address, 2379).into())
    }

    /// Kills every process on the node at once. Its disk stays.
    pub fn power_off(&self) -> Result<()> {
        script("power.sh")?.args(["off", &self.name]).run()
    }

    /// Boots the node again, and waits until it can be logged in to.
    pub fn power_on(&self) -> Result<()> {
        script("power.sh")?.args(["on", &self.name]).run()
    }

    /// Pulls the node's cable at the bridge. Packets are lost without a word, and the node runs on.
    pub fn unplug(&self) -> Result<()> {
        hub::command("ip").args(["link", "set", &self.name, "down"]).run()
    }

    pub fn plug_in(&self) -> Result<()> {
        hub::command("ip").args(["link", "set", &self.name, "up"]).run()
    }

    /// The addresses that the node's network plugin has handed to pods, read from the plugin's own files.
    pub(crate) fn pod_addresses(&self) -> Vec<Ipv4Addr> {
        let leases = fs::read_dir(self.var().join("lib/cni/networks/lab")).into_iter().flatten().flatten();
        leases.filter_map(|lease| lease.file_name().to_str()?.parse().ok()).collect()
    }

    fn api_address(&self) -> SocketAddr {
        (self.address, 6443).into()
    }
}

/// Unlike a time-out, a busy machine cannot cause a refusal.
fn refuses_connections(address: SocketAddr) -> Result<bool> {
    let probe = thread::spawn(move || {
        hub::move_thread_in()?;
        let attempt = TcpStream::connect_timeout(&address, Duration::from_secs(1));
        Ok(attempt.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused))
    });
    probe.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}
