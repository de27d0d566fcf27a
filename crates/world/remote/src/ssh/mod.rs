//! Hosts through the system's `ssh`, which brings the user's config, agent and jump hosts with it.
//!
//! A [`Link`] is the way to one host. It runs each [`Script`] in a [`session::Session`] over the host's
//! [`master::Master`] connection. With [`Options::pods`] the same scripts run through a pod instead.

mod arguments;
mod backups;
mod bundle;
mod database;
mod dial;
mod elf;
mod failure;
mod hold;
mod inspect;
mod link;
mod logs;
mod manifest;
mod master;
mod node_binary;
mod pipe;
mod probe;
mod process;
mod script;
mod session;
mod stage;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod trial;
mod unit;
mod visit;

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub use bundle::files_to_run;
pub use elf::{NodeBinaryError, check_node_binary};
use futures::future::BoxFuture;
use link::{Link, promptly};
use master::Masters;
use node_binary::NodeBinary;
use refit_engine::world::{Hosts, SnapshotStream};
use refit_model::{
    Digest,
    host::{HostError, HostFacts, Probe, STATE_DIR},
    journal::Journal,
    machine::Audit,
    node::Arch,
    request::{Order, Reply, Request},
    step::Step,
};
use script::Script;
use stage::unexpected;
use tokio::net::UnixStream;

use crate::{Inventory, Login, Pods, Secret, WayIn};

const MAX_ARCHIVE_MIB: usize = 64;
const MAX_READ_MIB: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Without one, a node is reached at its first address, as the user's SSH config says.
    pub inventory: Option<Inventory>,
    /// refit itself, built for Linux on each architecture.
    pub node_binaries: BTreeMap<Arch, PathBuf>,
    /// For hosts whose inventory gives none that can be read.
    pub sudo_password: Option<Secret>,
    /// In place of SSH, and of the inventory.
    pub pods: Option<Arc<dyn Pods>>,
}

/// Dropping it closes its connections, those of streams that it dialled included.
pub struct Ssh {
    inventory: Option<Inventory>,
    /// Where the artifacts that steps name lie on this machine.
    blobs: Mutex<BTreeMap<Digest, PathBuf>>,
    node_binaries: BTreeMap<Arch, NodeBinary>,
    sudo_password: Option<Secret>,
    pods: Option<Arc<dyn Pods>>,
    state_dir: String,
    /// Each node's addresses.
    nodes: Mutex<BTreeMap<String, Vec<String>>>,
    /// By inventory name, or without an inventory by address.
    links: Mutex<BTreeMap<String, Arc<Link>>>,
    /// Last, since the links need their sockets in order to close.
    masters: Arc<Masters>,
}

impl Ssh {
    /// Connects to nothing yet. Fails if it cannot make a folder for its sockets.
    pub fn new(options: Options) -> io::Result<Self> {
        let Options { inventory, node_binaries, sudo_password, pods } = options;
        Ok(Self {
            inventory,
            blobs: Mutex::default(),
            node_binaries: node_binaries.into_iter().map(|(arch, path)| (arch, NodeBinary::new(path))).collect(),
            sudo_password,
            pods,
            state_dir: STATE_DIR.to_owned(),
            nodes: Mutex::default(),
            links: Mutex::default(),
            masters: Arc::new(Masters::new()?),
        })
    }

    /// Adds to the artifacts that can be staged.
    pub fn provide(&self, blobs: BTreeMap<Digest, PathBuf>) {
        lock(&self.blobs).extend(blobs);
    }

    pub fn inventory(&self) -> Option<&Inventory> {
        self.inventory.as_ref()
    }

    /// How the host stands to its configuration. Installs refit's host part there if need be.
    pub async fn audit(&self, host: &str) -> Result<Audit, HostError> {
        let link = self.link(host)?;
        self.install_node_binary(&link).await?;
        match promptly(self.serve(&link, &Request::Audit)).await? {
            Reply::Audited(audit) => Ok(audit),
            other => Err(unexpected(other)),
        }
    }

    fn link(&self, node: &str) -> Result<Arc<Link>, HostError> {
        if let Some(pods) = &self.pods {
            let new = || Arc::new(Link::through_pod(pods.clone(), node));
            return Ok(lock(&self.links).entry(node.to_owned()).or_insert_with(new).clone());
        }
        let (name, login) = self.find(node).map_err(HostError::Unreachable)?;
        let new = || Arc::new(Link::new(login, self.sudo_password.as_ref(), &self.masters));
        Ok(lock(&self.links).entry(name).or_insert_with(new).clone())
    }

    fn find(&self, node: &str) -> Result<(String, Login), String> {
        let nodes = lock(&self.nodes);
        let Some(inventory) = &self.inventory else {
            let address = nodes.get(node).and_then(|addresses| addresses.first()).map_or(node, String::as_str);
            let invalid = || format!("{address:?} is not a host name or an address; give an --inventory");
            return Ok((address.to_owned(), Login::by_address(address).ok_or_else(invalid)?));
        };
        let found = inventory.host_of(node, &nodes).and_then(|host| inventory.login(&host).map(|login| (host, login)));
        found.map_err(|error| error.to_string())
    }
}

impl Hosts for Ssh {
    fn introduce(&self, host: &str, addresses: &[String]) {
        lock(&self.nodes).insert(host.to_owned(), addresses.to_vec());
    }

    async fn probe(&self, host: &str, probe: &Probe) -> Result<HostFacts, HostError> {
        let link = self.link(host)?;
        link.prepare().await?;
        promptly(probe::run(&link, &self.state_dir, probe)).await
    }

    async fn stage(&self, host: &str, steps: &[Step]) -> Result<(), HostError> {
        let link = self.link(host)?;
        self.install_node_binary(&link).await?;
        self.send_missing_blobs(&link, steps).await?;
        match self.serve(&link, &Request::Stage { steps: steps.to_vec() }).await? {
            Reply::Done => Ok(()),
            other => Err(unexpected(other)),
        }
    }

    async fn start(&self, host: &str, order: &Order) -> Result<Journal, HostError> {
        match promptly(self.serve(&*self.link(host)?, &Request::Start(order.clone()))).await? {
            Reply::Started { journal } => Ok(journal),
            other => Err(unexpected(other)),
        }
    }

    async fn archive(&self, host: &str, paths: &[String]) -> Result<Vec<u8>, HostError> {
        paths.iter().try_for_each(|path| require_absolute(path))?;
        let script = Script::new(include_str!("scripts/archive.sh"), paths)?;
        self.link(host)?.run(&script, tokio::io::empty(), MAX_ARCHIVE_MIB).await
    }

    async fn copy_database(&self, host: &str, path: &str) -> Result<SnapshotStream, HostError> {
        self.stream_database(host, path).await
    }

    async fn tidy(&self, host: &str, blobs: &[Digest], steps: &[String]) -> Result<(), HostError> {
        let request = Request::Tidy { blobs: blobs.to_vec(), steps: steps.to_vec() };
        match promptly(self.serve(&*self.link(host)?, &request)).await? {
            Reply::Done => Ok(()),
            other => Err(unexpected(other)),
        }
    }
}

impl WayIn for Ssh {
    fn needs_the_api(&self) -> bool {
        self.pods.is_some()
    }

    fn dial<'a>(&'a self, host: &'a str, address: &'a str, port: u16) -> BoxFuture<'a, Result<UnixStream, HostError>> {
        Box::pin(async move { promptly(dial::open(&*self.link(host)?, address, port)).await })
    }

    fn read<'a>(&'a self, host: &'a str, path: &'a str) -> BoxFuture<'a, Result<Vec<u8>, HostError>> {
        Box::pin(async move {
            require_absolute(path)?;
            let script = Script::new(r#"cat "$1""#, [path])?;
            promptly(self.link(host)?.run(&script, tokio::io::empty(), MAX_READ_MIB)).await
        })
    }
}

/// Also keeps a path from passing for an option.
fn require_absolute(path: &str) -> Result<(), HostError> {
    if path.starts_with('/') { Ok(()) } else { Err(HostError::Failed(format!("{path:?} is not an absolute path"))) }
}

/// No update to these maps can be left half done, so a poisoned lock is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
