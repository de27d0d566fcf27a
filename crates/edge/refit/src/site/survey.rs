//! A look at the datastore and its hosts. They matter most when the API is down, so it does without.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use futures::future::{join_all, select_ok};
use jiff::Timestamp;
use refit_distro::{
    Datastore, Distribution, detect_on_host, detection_probe,
    etcd_host::{self, EtcdHost},
    kubeadm::Kubeadm,
};
use refit_engine::{Incoming, Observer, ask_members, begin_backup, begin_etcd_backup, world::Hosts};
use refit_model::{
    Snapshot,
    etcd::{Endpoints, EtcdView},
    host::{HostError, HostFacts, Probe},
    node::{CONTROL_PLANE_LABEL, Node},
};
use refit_remote::Ssh;

use super::Site;
use crate::{live::Live, view};

/// No answer leads to further questions more often than this.
const MAX_PROBES: usize = 5;

/// Addresses, by name.
pub type Known = BTreeMap<String, Vec<String>>;

/// Where the control plane is, if the API does not tell.
#[derive(Clone, Default)]
pub struct Hints {
    /// Outranks the record and the inventory.
    pub first: Known,
    pub last_resort: Known,
    /// The API that answers may be that of a server which has lost its data, and has founded a cluster of its own.
    pub distrusts_api: bool,
}

pub struct Survey {
    /// `None` for an etcd by itself.
    pub distribution: Option<&'static dyn Distribution>,
    /// The control plane, and its etcd.
    pub snapshot: Snapshot,
    /// The other nodes, as far as they are known. Their hosts have not been asked.
    pub workers: Vec<Arc<Node>>,
    pub api_answers: bool,
    pub members: Endpoints,
}

impl Site {
    pub async fn survey(&self) -> Result<Survey> {
        self.survey_with(Hints::default()).await
    }

    pub async fn survey_with(&self, hints: Hints) -> Result<Survey> {
        if let Some(live) = self.live() {
            return survey_cluster(live, hints).await;
        }
        let hosts = self.etcd_hosts().await.into_iter();
        let members =
            hosts.map(|(name, host)| (name, host.map(|host| host.endpoint).map_err(|it| it.to_string()))).collect();
        let snapshot = Snapshot { etcd: Some(ask_members(self.etcd(), &members).await), ..Snapshot::default() };
        Ok(Survey { distribution: None, snapshot, workers: Vec::new(), api_answers: false, members })
    }

    /// Those of the inventory's group `etcd`. One that was reached and is not understood has `Failed`.
    pub async fn etcd_hosts(&self) -> BTreeMap<String, Result<EtcdHost, HostError>> {
        let hosts = self.etcd_group().into_iter().map(async |name| {
            let facts = probe_deeply(self.ssh(), &name, etcd_host::probe).await;
            let host = facts.and_then(|facts| EtcdHost::of(&name, &facts).map_err(HostError::Failed));
            (name, host)
        });
        join_all(hosts).await.into_iter().collect()
    }

    pub async fn begin_backup(&self, survey: &Survey, label: &str) -> Result<Incoming, String> {
        if let (Some(live), Some(distribution)) = (self.live(), survey.distribution) {
            return begin_backup(&live.world(), distribution, &survey.snapshot, label).await;
        }
        let (info, stream) =
            begin_etcd_backup(self.etcd(), &survey.members, &survey.etcd(), label, Timestamp::now()).await?;
        Ok((info, stream, Vec::new()))
    }
}

impl Survey {
    pub fn datastore(&self) -> Datastore {
        self.distribution.map_or(Datastore::Etcd, |distribution| distribution.datastore(&self.snapshot))
    }

    pub fn etcd(&self) -> EtcdView {
        self.snapshot.etcd.clone().unwrap_or_default()
    }

    pub fn require_etcd(&self) -> Result<EtcdView> {
        match self.datastore() {
            Datastore::Etcd => Ok(self.etcd()),
            Datastore::Sqlite { host, .. } => bail!("this cluster has no etcd: it is kept in SQLite on {host}"),
            Datastore::External => bail!("no node runs etcd: this cluster is kept in an external database"),
        }
    }
}

async fn survey_cluster(live: &Live, hints: Hints) -> Result<Survey> {
    // An API server whose etcd has lost its data still answers, with a refusal or with no nodes.
    let from_api = live.cluster.observe_nodes().await.map_err(|error| error.to_string()).and_then(|snapshot| {
        let has_servers = snapshot.control_plane().next().is_some();
        (has_servers && !hints.distrusts_api)
            .then_some(snapshot)
            .ok_or_else(|| "the API lacks control-plane nodes".to_owned())
    });
    let api_answers = from_api.is_ok();
    let (distribution, mut snapshot) = match from_api {
        Ok(snapshot) => (refit_distro::detect(&snapshot)?, snapshot),
        Err(error) => {
            let snapshot = nodes_without_api(live, hints).await?;
            if snapshot.control_plane().next().is_none() {
                bail!("{error}; to go on without it, give an --inventory with a group `etcd` or `kube_control_plane`");
            }
            view::warning(&error);
            (distribution_of_hosts(live, &snapshot).await, snapshot)
        }
    };
    live.introduce(&snapshot);
    let workers = snapshot.nodes.extract_if(.., |_, node| !node.is_control_plane()).map(|(_, node)| node);
    let workers = workers.filter(|node| !node.is_windows()).collect();
    join_all(snapshot.nodes.values_mut().map(|node| read_launch(live, distribution, Arc::make_mut(node)))).await;
    Observer::new(distribution).complete(&live.world(), &mut snapshot).await;
    Ok(Survey {
        distribution: Some(distribution),
        members: distribution.etcd_members(&snapshot),
        snapshot,
        workers,
        api_answers,
    })
}

async fn nodes_without_api(live: &Live, hints: Hints) -> Result<Snapshot> {
    let sources = [hints.first, live.known_control_plane().await?, hints.last_resort];
    let servers = sources.into_iter().find(|known| !known.is_empty()).unwrap_or_default();
    let servers = servers.into_iter().map(|(name, addresses)| Node {
        name,
        addresses,
        labels: [(CONTROL_PLANE_LABEL, "")].into_iter().collect(),
        ..Node::default()
    });
    let recorded = live.recall().await?.into_iter().flat_map(|record| record.hosts);
    let workers = recorded.filter(|(_, host)| !host.control_plane).map(|(name, host)| Node {
        name,
        addresses: host.addresses,
        ..Node::default()
    });
    Ok(Snapshot {
        nodes: workers.chain(servers).map(|node| (node.name.clone(), Arc::new(node))).collect(),
        ..Snapshot::default()
    })
}

/// By the first that answers. If none does, each will say why not when it is asked again.
async fn distribution_of_hosts(live: &Live, snapshot: &Snapshot) -> &'static dyn Distribution {
    live.introduce(snapshot);
    let probe = detection_probe();
    let probes = snapshot.control_plane().map(|node| Box::pin(live.ssh.probe(&node.name, &probe)));
    select_ok(probes).await.map_or(&Kubeadm, |(facts, _)| detect_on_host(&facts))
}

/// The host has the last word, since it is what the next start goes by.
async fn read_launch(live: &Live, distribution: &dyn Distribution, node: &mut Node) {
    let Ok(facts) = probe_deeply(&live.ssh, &node.name, |known| distribution.launch_probe(known)).await else { return };
    match distribution.launch(&facts) {
        Ok(launch) => node.launch = launch,
        Err(error) => view::warning(&format!("the options of {} are not known: {error}", node.name)),
    }
}

/// Asks again for as long as the answers lead to other questions.
async fn probe_deeply(ssh: &Ssh, host: &str, questions: impl Fn(&HostFacts) -> Probe) -> Result<HostFacts, HostError> {
    let (mut facts, mut asked) = (HostFacts::default(), Probe::default());
    for _ in 0..MAX_PROBES {
        let probe = questions(&facts);
        if probe == asked {
            break;
        }
        (facts, asked) = (ssh.probe(host, &probe).await?, probe);
    }
    Ok(facts)
}
