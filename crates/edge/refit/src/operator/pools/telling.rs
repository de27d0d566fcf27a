//! Writes how the pools stand: on the nodes, in their statuses, and for `oc`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use refit_cluster::Group;
use refit_engine::{
    PARALLEL_HOSTS,
    world::{Cluster, Refusal, Write},
};
use refit_machine::PREFIX;
use refit_model::{
    goal::{ClusterVersion, Goal},
    jobs::PLANS,
    ledger::Ledger,
};
use refit_pool::{Crew, Entry, OPERATOR, Scene, annotations, operator_status};
use refit_release::Conditions;
use refit_suc::Notice;
use serde_json::{Value, json};

use crate::{operator::Operator, view};

const COUNTED_BY_OC: &str = "include.release.openshift.io/self-managed-high-availability";

#[derive(Default)]
pub struct Teller {
    ambiguities: BTreeSet<String>,
    /// By pool: its target, and the version that this has been given.
    stamps: BTreeMap<String, (String, String)>,
}

impl Teller {
    pub async fn tell(&mut self, operator: &Operator<'_>) -> Result<()> {
        let Some(board) = operator.pools.board.borrow().clone() else { return Ok(()) };
        let (live, group, now) = (operator.live, operator.group.get(), Timestamp::now());
        // The ledger first: a node has its new config before it loses its slot.
        let ledger = live.load::<Ledger>().await?.unwrap_or_default().for_goal(PLANS);
        let snapshot = live.cluster.observe(&[]).await?;
        let upgrade = live.load::<ClusterVersion>().await?.filter(|it| !it.is_over()).map(|it| it.goal);
        let elsewhere = upgrade.as_ref().map(|goal| format!("it waits for the upgrade to {}", goal.target()));
        let audits = operator.pools.audits.borrow().clone();
        let scene = Scene {
            board: &board,
            audits: &audits,
            snapshot: &snapshot,
            ledger: &ledger,
            elsewhere: elsewhere.as_deref(),
        };

        let ambiguities = BTreeSet::from_iter(scene.ambiguities());
        ambiguities.difference(&self.ambiguities).for_each(|message| view::warning(message));
        self.ambiguities = ambiguities;

        let crews = scene.crews();
        let marked = crews.iter().flat_map(|crew| crew.members().map(move |node| (node, scene.marks(crew, node))));
        let patches = marked.filter(|(node, marks)| node.config != *marks).map(async |(node, marks)| {
            live.cluster.merge("/api/v1/nodes", &node.name, &annotations(node, &marks)).await
        });
        let mut writes: Vec<_> = stream::iter(patches).buffer_unordered(PARALLEL_HOSTS).collect().await;

        let statuses = scene.statuses(now);
        for (entry, status) in statuses.iter().filter(|(entry, status)| entry.object["status"] != *status) {
            writes.push(write_status(operator, entry, status).await);
        }
        if group == Group::OpenShift {
            writes.extend(self.tell_oc(operator, &crews, &statuses, upgrade.as_ref()).await?);
        }
        operator.notices.send().await;
        for write in writes {
            // What has changed meanwhile rings the bell.
            if !matches!(write, Write::Refused(Refusal::Conflict))
                && let Err(error) = write.done()
            {
                bail!(error);
            }
        }
        Ok(())
    }

    /// `oc adm upgrade status` takes a node as updated once its config has the cluster's version.
    async fn tell_oc(
        &mut self,
        operator: &Operator<'_>,
        crews: &[Crew<'_>],
        statuses: &[(&Entry, Value)],
        upgrade: Option<&Goal>,
    ) -> Result<Vec<Write>> {
        let (cluster, group, mut writes) = (&operator.live.cluster, operator.group.get(), Vec::new());
        let status = operator.versions().read().await?.unwrap_or_default().status;
        let Some(version) = status.history.head().map(|it| &it.version) else { return Ok(writes) };
        for (crew, target) in crews.iter().filter_map(|crew| Some((crew, crew.entry.target.clone()?))) {
            let is_upgraded = |goal: &Goal| crew.members().all(|node| node.kubelet.as_ref() >= Some(goal.target()));
            let stamp = (target, version.clone());
            if self.stamps.get(&crew.pool.name) != Some(&stamp) && upgrade.map_or(!status.is_updating(), is_upgraded) {
                let patch = json!({"metadata": {"annotations": {format!("{PREFIX}release-image-version"): version}}});
                match cluster.merge(&group.machine_configs(), &stamp.0, &patch).await {
                    Write::Done(()) => drop(self.stamps.insert(crew.pool.name.clone(), stamp)),
                    other => writes.push(other),
                }
            }
        }

        let Some(old) = cluster.get(&group.operators(), OPERATOR).await? else {
            let blank = json!({"apiVersion": group.api_version(), "kind": "ClusterOperator", "metadata": {"name": OPERATOR, "annotations": {COUNTED_BY_OC: "true"}}, "spec": {}});
            operator.pools.bell.notify_one();
            return Ok([cluster.create(&group.operators(), &blank).await].into_iter().chain(writes).collect());
        };
        // The pools look updated until a release's configs have come, and `oc` would call the control plane done.
        let reached = status.history.last_completed().map_or(version, |it| &it.version);
        let new = operator_status(&old["status"], statuses, reached, Timestamp::now());
        if new != old["status"] {
            writes.push(cluster.merge_status(&group.operators(), OPERATOR, &json!({"status": new})).await);
        }
        Ok(writes)
    }
}

/// With an Event when the pool becomes degraded or updated.
async fn write_status(operator: &Operator<'_>, entry: &Entry, status: &Value) -> Write {
    let patch = json!({"metadata": {"resourceVersion": entry.object["metadata"]["resourceVersion"]}, "status": status});
    let write = operator.live.cluster.merge_status(&operator.group.get().pools(), entry.name(), &patch).await;
    let read = |status: &Value| serde_json::from_value::<Conditions>(status["conditions"].clone()).unwrap_or_default();
    let (old, new) = (read(&entry.object["status"]), read(status));
    for reason in
        ["Degraded", "Updated"].into_iter().filter(|it| write == Write::Done(()) && old.that_is(it, true).is_none())
    {
        if let Some(message) = new.that_is(reason, true).map(|it| it.message.clone()) {
            operator.notices.add(entry.reference(), Notice { is_warning: reason == "Degraded", reason, message });
        }
    }
    write
}
