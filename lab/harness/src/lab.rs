//! A kubeadm cluster of real nodes, from boot to take-down.

use std::fs::{self, File, TryLockError};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::hub;
use crate::node::Node;
use crate::paths::{lab_dir, script};
use crate::process::Run;
use crate::tools::{NEW, tools};

/// In the run folder, marks a lab that was left up on purpose.
const KEPT: &str = "kept";

/// How many nodes of each role. With no workers, the control plane takes workloads.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub control_planes: u8,
    pub workers: u8,
}

impl Shape {
    pub const THREE_NODES: Self = Self { control_planes: 1, workers: 2 };
    pub const HIGHLY_AVAILABLE: Self = Self { control_planes: 3, workers: 2 };

    /// On the hosts `e1` to `e3`. Then there need be no nodes.
    pub fn with_external_etcd(self, version: &'static str) -> Setup {
        Setup { external_etcd: Some(version), ..self.into() }
    }

    /// In place of [`crate::OLD`].
    pub fn starting_at(self, kubernetes: &'static str) -> Setup {
        Setup { first: Some(kubernetes), ..self.into() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    shape: Shape,
    external_etcd: Option<&'static str>,
    first: Option<&'static str>,
}

impl From<Shape> for Setup {
    fn from(shape: Shape) -> Self {
        Self { shape, external_etcd: None, first: None }
    }
}

/// A running cluster at [`crate::OLD`], taken down on drop. There is one at a time: booting a second one waits.
#[derive(Debug)]
pub struct Lab {
    dir: PathBuf,
    nodes: Vec<Node>,
    _turn: File,
}

impl Lab {
    /// What keeps this process from booting a lab, if anything.
    pub fn obstacle() -> Option<&'static str> {
        if cfg!(target_os = "linux") {
            (!rustix::process::geteuid().is_root()).then_some("the lab needs root")
        } else {
            Some("the lab needs Linux")
        }
    }

    /// Fetches and builds what is out of date, boots the nodes, and waits for the cluster to be ready.
    pub fn boot(setup: impl Into<Setup>) -> Result<Self> {
        let Setup { shape, external_etcd, first } = setup.into();
        if let Some(obstacle) = Self::obstacle() {
            bail!(obstacle);
        }
        let mut lab = Self::wait_for_turn()?;
        ensure!(!lab.is_kept(), "a lab was left up on purpose: end it with `cargo xtask lab down`");
        take_down()?;
        script("build.sh")?.run()?;
        script("up.sh")?
            .args([shape.control_planes, shape.workers].map(|count| count.to_string()))
            .args(external_etcd)
            .env("REFIT_LAB_FIRST", first.unwrap_or_default())
            .run()?;
        let run_dir = lab.run_dir();
        let listing = fs::read_to_string(run_dir.join("nodes"))?;
        lab.nodes = listing.lines().map(|line| Node::parse(line, &run_dir)).collect::<Result<_>>()?;
        Ok(lab)
    }

    /// Leaves the lab up until [`Lab::down`].
    pub fn keep(&self) -> Result<()> {
        Ok(fs::write(self.run_dir().join(KEPT), "")?)
    }

    /// Takes down whatever lab is up, once no process uses it.
    pub fn down() -> Result<()> {
        let _lab = Self::wait_for_turn()?;
        take_down()
    }

    /// Takes down a lab whose owner was killed. One that is in use or was kept stays up.
    pub fn down_if_abandoned() -> Result<()> {
        let dir = lab_dir()?;
        let turn = open_lock(&dir)?;
        if turn.try_lock().is_ok() && !dir.join("run").join(KEPT).exists() {
            take_down()?;
        }
        Ok(())
    }

    /// Control-plane nodes `cp1`…, then workers `w1`….
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn control_planes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_control_plane())
    }

    pub fn workers(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| !node.is_control_plane())
    }

    /// Those of an external etcd, which are no nodes.
    pub fn etcd_hosts(&self) -> Result<[Node; 3]> {
        let [one, two, three] = [1, 2, 3].map(|n| Node::parse(&format!("e{n} 10.99.0.3{n}"), &self.run_dir()));
        Ok([one?, two?, three?])
    }

    /// etcdctl for some of [`Lab::etcd_hosts`].
    pub fn etcdctl(&self, hosts: &[Node]) -> Result<Command> {
        let urls: Vec<_> = hosts.iter().map(|host| format!("https://{}:2379", host.address)).collect();
        let mut etcdctl = self.command(&tools()?.etcdctl)?;
        etcdctl.current_dir(self.run_dir().join("etcd-pki")).arg(format!("--endpoints={}", urls.join(",")));
        etcdctl.args(["--cacert=ca.crt", "--cert=etcd.crt", "--key=etcd.key"]);
        Ok(etcdctl)
    }

    pub fn node(&self, name: &str) -> Result<&Node> {
        self.nodes.iter().find(|node| node.name == name).with_context(|| format!("the lab has no node {name}"))
    }

    /// Runs kubectl and returns its stdout.
    pub fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.kubectl_command()?.args(args).text()
    }

    /// Runs kubectl and parses its stdout.
    pub fn kubectl_json(&self, args: &[&str]) -> Result<Value> {
        serde_json::from_str(&self.kubectl(args)?).with_context(|| format!("parsing `kubectl {}`", args.join(" ")))
    }

    /// Creates the objects in a YAML or JSON manifest.
    pub fn create(&self, manifest: &str) -> Result<()> {
        self.kubectl_command()?.args(["create", "--filename=-"]).feed(manifest).map(drop)
    }

    /// A command that runs `program` as the cluster's administrator would: see `lab/enter.sh`.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let mut command = script("enter.sh")?;
        command.arg(program);
        Ok(command)
    }

    /// Moves this thread, and the programs that it starts, to where [`Lab::command`] runs.
    pub fn enter(&self) -> Result<()> {
        hub::move_thread_in()
    }

    /// The arguments with which refit upgrades this lab to [`NEW`].
    pub fn upgrade_args(&self) -> Vec<String> {
        self.upgrade_args_with(NEW, &self.inventory(), &self.artifacts())
    }

    pub fn upgrade_args_with(&self, version: &str, inventory: &Path, artifacts: &Path) -> Vec<String> {
        let mut args = ["upgrade", "--to", version, "--yes"].map(String::from).to_vec();
        for (flag, path) in [("--inventory", inventory), ("--artifacts", artifacts), ("--backup-to", &self.backups())] {
            args.extend([flag.to_owned(), path.display().to_string()]);
        }
        args
    }

    /// An Ansible inventory of the nodes.
    pub fn inventory(&self) -> PathBuf {
        self.run_dir().join("hosts.ini")
    }

    /// The file with the nodes' host keys that the inventory names.
    pub fn known_hosts(&self) -> PathBuf {
        self.run_dir().join("known_hosts")
    }

    /// Binaries and images of both versions. They outlive the lab, so tests must not change them.
    pub fn artifacts(&self) -> PathBuf {
        self.dir.join("artifacts")
    }

    /// A place for backups, which [`Lab::command`] sees as a mount point.
    pub fn backups(&self) -> PathBuf {
        self.run_dir().join("backups")
    }

    /// The folder that goes when the lab does. Tests may put files of their own in it.
    pub fn run_dir(&self) -> PathBuf {
        self.dir.join("run")
    }

    fn wait_for_turn() -> Result<Self> {
        let dir = lab_dir()?;
        let turn = open_lock(&dir)?;
        if let Err(TryLockError::WouldBlock) = turn.try_lock() {
            eprintln!("lab: waiting for another process to finish with the lab");
        }
        turn.lock().context("locking the lab")?;
        Ok(Self { dir, nodes: Vec::new(), _turn: turn })
    }

    fn is_kept(&self) -> bool {
        self.run_dir().join(KEPT).exists()
    }

    fn kubectl_command(&self) -> Result<Command> {
        let mut kubectl = hub::command(&tools()?.kubectl);
        kubectl.env("KUBECONFIG", self.run_dir().join("admin.conf"));
        kubectl.env("KUBECACHEDIR", self.run_dir().join("kubectl-cache"));
        Ok(kubectl)
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if !self.is_kept()
            && let Err(error) = take_down()
        {
            eprintln!("lab: could not be taken down: {error:#}");
        }
    }
}

fn open_lock(dir: &Path) -> Result<File> {
    fs::create_dir_all(dir)?;
    let path = dir.join("run.lock");
    File::create(&path).with_context(|| format!("creating {}", path.display()))
}

fn take_down() -> Result<()> {
    // In a process group of its own, out of the reach of a second Ctrl-C.
    script("down.sh")?.process_group(0).text().map(drop)
}
