//! One look at how a cluster stands, live or in a dump: what `status` prints, and what the page adds to that.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use refit_cluster::{Kube, Listing};
use refit_engine::{PARALLEL_HOSTS, read_journals, world::ReadError};
use refit_model::{
    Snapshot, Version,
    backup::ClusterIdentity,
    dossier::{Doc, Dossier, ObjectId, Place, time::instant},
    goal::ClusterVersion,
    ledger::{Lease, Ledger},
};
use refit_release::VersionObject;
use serde::Serialize;
use serde_json::Value;

use crate::{live::Live, version::Versions, view::status::Status};

pub struct Sight {
    pub status: Status,
    /// Empty while the API is down.
    pub nodes: Snapshot,
    /// Of an upgrade of refit's that is unfinished.
    pub target: Option<Version>,
    pub offers: Vec<Offer>,
    pub pools: Vec<Pool>,
    /// What has happened to each node before.
    pub past: BTreeMap<String, Vec<Moment>>,
}

/// A MachineConfigPool.
pub struct Pool {
    pub name: String,
    /// The rendered config that its nodes are to have.
    pub config: String,
    pub done: usize,
    pub total: usize,
    pub degraded: usize,
    pub is_paused: bool,
}

impl Pool {
    fn read(pool: &Doc) -> Self {
        let [name, config] = ["metadata.name", "spec.configuration.name"].map(|path| pool.at(path).text().to_owned());
        let [done, total, degraded] = ["updatedMachineCount", "machineCount", "degradedMachineCount"]
            .map(|key| pool.get("status").get(key).count().unwrap_or(0) as usize);
        Self { name, config, done, total, degraded, is_paused: pool.at("spec.paused").is_true() }
    }
}

#[derive(Clone, Serialize)]
pub struct Offer {
    pub version: String,
    pub warning: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Moment {
    pub time: Timestamp,
    pub text: String,
}

impl Sight {
    fn new(status: Status, nodes: Snapshot, version: Option<&ClusterVersion>, pools: Vec<Pool>) -> Self {
        let target = version.filter(|it| !it.is_over()).map(|it| it.goal.target().clone());
        Self { status: status.with_pools(&pools), nodes, target, pools, offers: Vec::new(), past: BTreeMap::new() }
    }

    /// While the API is down, it asks the hosts of the upgrade under way: of a large cluster, only the control plane.
    pub async fn of_cluster(live: &Live, nodes: impl Future<Output = Result<Snapshot, ReadError>>) -> Result<Self> {
        let from_api = futures::try_join!(
            nodes,
            live.load::<ClusterVersion>(),
            live.load::<Ledger>(),
            live.load::<Lease>(),
            version_and_pools(&live.cluster)
        );
        let error = match from_api {
            Ok((nodes, version, ledger, lease, (leading, pools))) => {
                let (cluster, now) = (live.cluster.identity(), Timestamp::now());
                let status = Status::from_cluster(cluster, &nodes, version.clone(), ledger, lease, now);
                let status = leading.iter().fold(status, Status::with_release);
                let offers = leading.iter().flat_map(offers_of).collect();
                return Ok(Self { offers, ..Self::new(status, nodes, version.as_ref(), pools) });
            }
            Err(error @ ReadError::Unavailable(_)) => error,
            Err(error) => return Err(error.into()),
        };
        let Some(record) = live.recall().await?.filter(|record| !record.completed) else { return Err(error.into()) };
        let asked = record.hosts.iter().filter(|(_, host)| host.control_plane || record.hosts.len() <= PARALLEL_HOSTS);
        let journals = read_journals(&*live.ssh, asked.map(|(name, _)| name)).await;
        Ok(Self::new(Status::from_hosts(&record, journals, error.to_string()), Snapshot::default(), None, Vec::new()))
    }

    /// From the nodes' Events, which as a rule are kept for an hour.
    pub async fn add_past(&mut self, cluster: &Kube) {
        let is_wanted =
            |event: &Value| event["involvedObject"]["kind"] == "Node" && !is_routine(&text(&event["reason"]));
        let (collection, mut events) = ("/api/v1/namespaces/default/events", Vec::new());
        let keep = |json: &str| events.extend(serde_json::from_str(json).ok().filter(is_wanted));
        // The page does without those that cannot be had.
        let _ = cluster.browse(Listing { collection, ..Listing::default() }, keep).await;
        for event in events {
            let time = ["lastTimestamp", "eventTime"].into_iter().find_map(|key| instant(event[key].as_str()?));
            self.remember(&text(&event["involvedObject"]["name"]), time, text(&event["message"]));
        }
    }

    pub fn of_dossier(cluster: ClusterIdentity, dossier: &Dossier) -> Self {
        let pools = dossier.all("MachineConfigPool").map(|it| Pool { name: it.id.name.clone(), ..Pool::read(&it.doc) });
        let (status, version) = (Status::from_dossier(cluster, dossier), dossier.cluster_version());
        let mut sight = Self::new(status, dossier.snapshot(), version.as_ref(), pools.collect());
        let updates = dossier.find(&ObjectId::cluster_version()).map(|it| it.at("status.availableUpdates").items());
        for update in updates.unwrap_or_default() {
            sight.offers.push(Offer { version: update.get("version").text().to_owned(), warning: None });
        }
        for (node, ready) in dossier.all("Node").filter_map(|node| Some((node, node.condition("Ready")?))) {
            let change = if ready.holds() { "became Ready" } else { "ceased to be Ready" };
            sight.remember(&node.id.name, instant(ready.since().text()), change.to_owned());
        }
        for event in &dossier.events {
            if let Some(node) = event.involved().filter(|it| it.kind == "Node") {
                let time = instant(event.at("lastTimestamp").text());
                sight.remember(&node.name, time, event.at("message").text().to_owned());
            }
        }
        sight
    }

    fn remember(&mut self, node: &str, time: Option<Timestamp>, text: String) {
        self.past.entry(node.to_owned()).or_default().extend(time.map(|time| Moment { time, text }));
    }
}

async fn version_and_pools(cluster: &Kube) -> Result<(Option<VersionObject>, Vec<Pool>), ReadError> {
    let Some((versions, version)) = Versions::leading(cluster).await? else { return Ok((None, Vec::new())) };
    let (collection, mut pools) = (&versions.group.pools(), Vec::new());
    let keep = |json: &str| {
        pools.extend(serde_json::from_str(json).map(|pool| Pool::read(&Doc::from_json(&pool, Place::default()))))
    };
    match cluster.browse(Listing { collection, ..Listing::default() }, keep).await {
        // They need not be defined, nor be for this user to read.
        Ok(_) | Err(ReadError::Refused(_)) => Ok((Some(version), pools)),
        Err(outage) => Err(outage),
    }
}

fn offers_of(VersionObject { status, .. }: &VersionObject) -> Vec<Offer> {
    let risky = status.conditional_updates.iter().map(|it| &it.release);
    let risky = risky.filter(|it| status.available_updates.iter().all(|other| other.version != it.version));
    let offer = |version: &String| {
        let warning = status.warning_against(version).map(|(_, message)| message.to_owned());
        Offer { version: version.clone(), warning }
    };
    status.available_updates.iter().chain(risky).map(|release| offer(&release.version)).collect()
}

/// Every start of a kubelet or of a controller manager brings these.
fn is_routine(reason: &str) -> bool {
    ["NodeHasSufficient", "NodeHasNo", "NodeAllocatableEnforced", "RegisteredNode"]
        .iter()
        .any(|it| reason.starts_with(it))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
