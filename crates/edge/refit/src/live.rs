//! Puts the real world together.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use refit_cluster::{AccessPods, Kube, PodSetup};
use refit_engine::world::{Clock, Hosts, Parts, ReadError, Store, Stored, World};
use refit_etcd::EtcdClient;
use refit_model::{
    Snapshot,
    backup::{ClusterIdentity, Record},
    node::Arch,
    text::some_of,
};
use refit_remote::{Inventory, Pods, Secret, Ssh};
use refit_store::{Backups, Location, Recipients};

use crate::{
    cli::{BackupArgs, ClusterArgs, HostArgs, Reach, Via},
    places, view,
};

/// Where the inventories of Kubespray, OpenShift, k3s and RKE2 list the control plane.
const CONTROL_PLANE_GROUPS: [&str; 7] =
    ["kube_control_plane", "kube-master", "control_plane", "masters", "server", "rke2_servers", "etcd"];

pub struct Live {
    pub cluster: Kube,
    pub ssh: Arc<Ssh>,
    pub store: Backups,
    /// Those that there is a refit binary for.
    pub node_archs: Vec<Arch>,
    pub etcd: EtcdClient,
    pods: Option<Arc<AccessPods>>,
}

impl Live {
    /// Reads local files only.
    pub async fn connect(cluster: &ClusterArgs, reach: &Reach) -> Result<Self> {
        Self::connect_with(cluster, reach, None).await
    }

    /// `own` pods are the way to the hosts, unless the flags name one.
    pub async fn connect_with(
        cluster: &ClusterArgs,
        Reach { hosts, backups, machines }: &Reach,
        own: Option<PodSetup>,
    ) -> Result<Self> {
        let setup = match hosts.via {
            Some(Via::Ssh) => None,
            Some(Via::Pod) => own.or_else(|| Some(plain_pods(&hosts.pod_image))),
            None => own,
        };
        let pods = match setup {
            Some(setup) => Some(Arc::new(AccessPods::new(Kube::connect_directly(cluster.options()).await?, setup))),
            None => None,
        };
        let (ssh, node_archs) = open_ssh(hosts, pods.clone().map(|pods| pods as _))?;
        let management = machines.options(cluster);
        let cluster = Kube::connect(cluster.options(), ssh.clone()).await?.with_management_cluster(management);
        let store = open_store(backups, &cluster.identity())?;
        let live = Self { cluster, etcd: EtcdClient::new(ssh.clone()), ssh, store, node_archs, pods };
        // The API's address may be reachable only from the hosts.
        live.cluster.add_detours(live.known_control_plane().await?.into_keys());
        Ok(live)
    }

    /// Tells the way in where the nodes are.
    pub fn introduce(&self, snapshot: &Snapshot) {
        snapshot.nodes.values().for_each(|node| self.ssh.introduce(&node.name, &node.addresses));
    }

    pub fn is_through_pods(&self) -> bool {
        self.pods.is_some()
    }

    /// New ones are made as they are needed.
    pub async fn close_pods(&self) {
        let Some(pods) = &self.pods else { return };
        if let left @ [_, ..] = &pods.close().await[..] {
            view::warning(&format!("privileged pods may be left until they end by themselves: {}", some_of(left)));
        }
    }

    pub fn world(&self) -> impl Parts {
        World { cluster: &self.cluster, hosts: &*self.ssh, etcd: &self.etcd, store: &self.store, clock: &SystemClock }
    }

    pub async fn load<T>(&self) -> Result<Option<T>, ReadError>
    where
        Kube: Stored<T>,
    {
        Ok(self.cluster.load().await?.map(|stored| stored.value))
    }

    /// The control plane's hosts and their addresses, as far as they are known without the API.
    pub async fn known_control_plane(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let recorded = self.recall().await?.map(|record| {
            let hosts = record.hosts.into_iter().filter(|(_, host)| host.control_plane);
            (record.completed, hosts.map(|(name, host)| (name, host.addresses)).collect())
        });
        let groups = self
            .ssh
            .inventory()
            .into_iter()
            .flat_map(|inventory| CONTROL_PLANE_GROUPS.map(|name| inventory.group(name)));
        Ok(match (recorded, groups.into_iter().find(|group| !group.is_empty())) {
            // The record of an upgrade that is over may be years old.
            (Some((false, hosts)), _) | (Some((true, hosts)), None) => hosts,
            (_, group) => group.into_iter().flatten().map(|name| (name, Vec::new())).collect(),
        })
    }

    /// The last upgrade's record, whose hosts can then be reached without the API's help.
    pub async fn recall(&self) -> Result<Option<Record>> {
        let record = self.store.load_record().await.map_err(anyhow::Error::msg)?;
        for (name, host) in record.iter().flat_map(|record| &record.hosts) {
            self.ssh.introduce(name, &host.addresses);
        }
        Ok(record)
    }
}

/// However a command ends, short of a kill.
impl Drop for Live {
    fn drop(&mut self) {
        if self.is_through_pods() {
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(self.close_pods()));
        }
    }
}

fn plain_pods(image: &str) -> PodSetup {
    PodSetup {
        namespace: "kube-system".to_owned(),
        image: image.to_owned(),
        enter: ["nsenter", "-t", "1", "-m", "--"].map(String::from).into(),
        sleep: vec!["sleep".to_owned()],
        pull_secrets: serde_json::Value::Null,
        owner: None,
    }
}

/// With the architectures that there is a refit binary for.
pub fn open_ssh(args: &HostArgs, pods: Option<Arc<dyn Pods>>) -> Result<(Arc<Ssh>, Vec<Arch>)> {
    let options = refit_remote::Options { pods, ..ssh_options(args)? };
    let node_archs = options.node_binaries.keys().cloned().collect();
    Ok((Arc::new(Ssh::new(options).context("cannot make a folder for SSH's sockets")?), node_archs))
}

pub fn open_store(args: &BackupArgs, cluster: &ClusterIdentity) -> Result<Backups> {
    let state = places::state()?;
    let destination = match &args.backup_to {
        Some(chosen) => chosen.clone(),
        // An upgrade goes on where it began.
        None => match refit_store::remembered(&state, cluster)? {
            Some((record, destination)) if !record.completed => destination,
            _ => state.join("backups"),
        },
    };
    let store = Backups::open(Location::parse(&destination)?, cluster, args.keep_backups.get(), &state)?;
    Ok(store.or_encrypting_to(Recipients::read(&args.encrypt_to)?))
}

fn ssh_options(args: &HostArgs) -> Result<refit_remote::Options> {
    let inventory = args.inventory.as_ref().map(Inventory::read).transpose()?;
    let unchecked = inventory.as_ref().map(Inventory::hosts_with_unchecked_keys).unwrap_or_default();
    if !unchecked.is_empty() {
        view::warning(&format!("the inventory turns host key checking off for {}", some_of(&unchecked)));
    }

    let own = env::current_exe().context("cannot find refit's own binary")?;
    let mut node_binaries = BTreeMap::from_iter(builds_beside(&own));
    if cfg!(target_os = "linux") {
        node_binaries.insert(Arch::new(env::consts::ARCH), own);
    }
    node_binaries.extend(args.node_binary.iter().cloned());

    let password = args.ask_become_pass.then(|| rpassword::prompt_password("sudo password: "));
    let password = password.transpose().context("cannot ask for the sudo password without a terminal")?;
    let sudo_password = password.map(|password| Secret::new(&password));
    Ok(refit_remote::Options { inventory, node_binaries, sudo_password, ..Default::default() })
}

/// The Linux builds that a release's archive has beside the program.
fn builds_beside(program: &Path) -> impl Iterator<Item = (Arch, PathBuf)> + use<> {
    // On macOS it may be the link that krew has made.
    let program = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    let builds =
        ["amd64", "arm64"].map(|arch| (Arch::new(arch), program.with_file_name(format!("refit-linux-{arch}"))));
    builds.into_iter().filter(|(_, path)| path.is_file())
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn uptime(&self) -> SignedDuration {
        static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
        START.elapsed().try_into().unwrap_or(SignedDuration::MAX)
    }

    async fn sleep(&self, duration: SignedDuration) {
        tokio::time::sleep(duration.try_into().unwrap_or_default()).await;
    }
}
