//! Completes what the API shows with what hosts, API servers and etcd members say for themselves.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, future::join_all, join, stream};
use jiff::{SignedDuration, Timestamp};
use refit_distro::{Datastore, Distribution, Unsupported};
use refit_model::{
    Snapshot,
    etcd::{Endpoints, EtcdView},
    host::{HostError, HostFacts, Probe},
    journal::Journal,
    ledger::Ledger,
    node::Node,
};

use crate::{
    surge::Lookout,
    world::{Clock, Cluster, Etcd, Hosts, Parts, ReadError},
};

/// How many hosts are worked on at once. Each costs an SSH connection and a few file descriptors.
pub const PARALLEL_HOSTS: usize = 32;

const PROBE_AGAIN_AFTER: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum SurveyError {
    #[error(transparent)]
    Api(#[from] ReadError),
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
}

/// Probes each host once and remembers the answer. API servers and etcd are asked every time.
pub struct Observer {
    distribution: &'static dyn Distribution,
    hosts: BTreeMap<String, Result<Arc<HostFacts>, HostError>>,
    last_probe: Timestamp,
}

impl Observer {
    pub fn new(distribution: &'static dyn Distribution) -> Self {
        Self { distribution, hosts: BTreeMap::new(), last_probe: Timestamp::UNIX_EPOCH }
    }

    /// A first look at everything. It changes nothing.
    pub async fn survey(world: &impl Parts, ledger: &Ledger, surge: u32) -> Result<(Self, Snapshot), SurveyError> {
        let mut snapshot = world.cluster().observe(&[]).await?;
        Lookout::new(surge).set_spares_apart(world, &mut snapshot, ledger).await?;
        let mut observer = Self::new(refit_distro::detect(&snapshot)?);
        observer.complete(world, &mut snapshot).await;
        Ok((observer, snapshot))
    }

    pub fn distribution(&self) -> &'static dyn Distribution {
        self.distribution
    }

    /// Fills in the hosts, API servers and etcd of the snapshot's nodes.
    pub async fn complete(&mut self, world: &impl Parts, snapshot: &mut Snapshot) {
        self.probe(world, snapshot).await;
        snapshot.hosts = self.hosts.clone();

        let (distribution, known) = (self.distribution, &*snapshot);
        let ask_api_server = async |node: &Node| {
            let found = distribution.api_server(node, known.facts_of(&node.name)?);
            let (address, port) = found.ok_or("its host has no manifest for it")?;
            world.cluster().ask_api_server(&node.name, &address, port).await
        };
        let ask_etcd = async || {
            (distribution.datastore(known) == Datastore::Etcd).then_some(())?;
            Some(ask_members(world.etcd(), &distribution.etcd_members(known)).await)
        };
        let servers = known.control_plane().filter(|node| node.runs_api_server());
        let (api_servers, etcd) =
            join!(join_all(servers.map(async |node| (node.name.clone(), ask_api_server(node).await))), ask_etcd());
        (snapshot.api_servers, snapshot.etcd) = (api_servers.into_iter().collect(), etcd);

        // An external etcd may have told of more members than the API servers know.
        let members = distribution.etcd_members(snapshot);
        if snapshot.etcd.as_ref().is_some_and(|etcd| !etcd.0.keys().eq(members.keys())) {
            snapshot.etcd = Some(ask_members(world.etcd(), &members).await);
        }
    }

    async fn probe(&mut self, world: &impl Parts, snapshot: &Snapshot) {
        let again = world.clock().now().duration_since(self.last_probe).abs() >= PROBE_AGAIN_AFTER;
        let unknown = snapshot.nodes.values().filter(|node| {
            !node.is_windows() && self.hosts.get(&node.name).is_none_or(|facts| facts.is_err() && again)
        });
        // All before the first probe, since an address identifies a host only if no other node has it.
        unknown.clone().for_each(|node| world.hosts().introduce(&node.name, &node.addresses));
        let probes = unknown.map(async |node| {
            let facts = world.hosts().probe(&node.name, &self.distribution.probe(node)).await;
            (node.name.clone(), facts.map(Arc::new))
        });
        let answers: Vec<_> = stream::iter(probes).buffer_unordered(PARALLEL_HOSTS).collect().await;
        if !answers.is_empty() {
            self.last_probe = world.clock().now();
            self.hosts.extend(answers);
        }
    }

    /// Learns of a pause that was asked for over SSH. A host that does not answer keeps what it said last.
    pub(crate) async fn read_holds(&mut self, world: &impl Parts, snapshot: &Snapshot) {
        let known = snapshot.control_plane().filter(|node| matches!(self.hosts.get(&node.name), Some(Ok(_))));
        let probes = known.map(async |node| (&node.name, world.hosts().probe(&node.name, &Probe::default()).await));
        for (host, answer) in join_all(probes).await {
            if let (Some(Ok(facts)), Ok(answer)) = (self.hosts.get_mut(host), answer) {
                Arc::make_mut(facts).held = answer.held;
            }
        }
    }

    /// Returns whether the journal has changed.
    pub(crate) fn note_journal(&mut self, host: &str, journal: Journal) -> bool {
        match self.hosts.get_mut(host) {
            Some(Ok(facts)) if facts.journal != journal => {
                Arc::make_mut(facts).journal = journal;
                true
            }
            _ => false,
        }
    }

    /// Has the host probed again.
    pub(crate) fn forget(&mut self, host: &str) {
        self.hosts.remove(host);
    }
}

pub async fn ask_members(etcd: &impl Etcd, members: &Endpoints) -> EtcdView {
    let answers = members.iter().map(async |(name, endpoint)| match endpoint {
        Ok(endpoint) => (name.clone(), etcd.status(endpoint).await),
        Err(reason) => (name.clone(), Err(reason.clone())),
    });
    EtcdView(join_all(answers).await.into_iter().collect())
}

/// The journals of these hosts, which need no API server.
pub async fn read_journals<'a>(
    hosts: &impl Hosts,
    names: impl IntoIterator<Item = &'a String>,
) -> BTreeMap<&'a String, Result<Journal, HostError>> {
    let reads = stream::iter(names).map(async |name| (name, read_journal(hosts, name).await));
    reads.buffer_unordered(PARALLEL_HOSTS).collect().await
}

pub(crate) async fn read_journal(hosts: &impl Hosts, name: &str) -> Result<Journal, HostError> {
    hosts.probe(name, &Probe::default()).await.map(|facts| facts.journal)
}
