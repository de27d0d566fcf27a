//! `refit uninstall`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use refit_cluster::{ACCESS_SELECTOR, Group, Kube};
use refit_engine::world::{Cluster, Stored, Versioned};
use refit_model::{goal::ClusterVersion, jobs::PLANS, json::name_of, ledger::Ledger, text::some_of};
use refit_suc::{Job, PART_LABEL};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::manifests::{self, collection_of, kind_of, title_of};
use crate::{
    cli::{ClusterArgs, NamespaceArgs, Output},
    exit::Exit,
    view::{self, install::Changed},
};

const OPERATOR_SELECTOR: &str = "app.kubernetes.io/name=refit,app.kubernetes.io/component=operator";
const DEADLINE: Duration = Duration::from_secs(20 * 60);

/// Plans, their namespace and their account stay, as do the definitions and the history.
pub async fn uninstall(place: &NamespaceArgs, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    let (cluster, mut changed) = (&Kube::connect_directly(cluster.options()).await?, Changed::new("Removed"));
    let (namespace, mut objects) = (&place.namespace, manifests::operator(&place.namespace)?);
    super::ensure_not_elsewhere(cluster, namespace).await?;
    objects.insert(0, manifests::right_to_apply_releases(namespace));
    if cluster.group().await? == Group::OpenShift {
        objects.splice(..0, manifests::for_oc());
    }
    objects.retain(|object| kind_of(object) != "Namespace" && name_of(object) != "system-upgrade");
    let (pods, jobs) =
        (format!("/api/v1/namespaces/{namespace}/pods"), format!("/apis/batch/v1/namespaces/{namespace}/jobs"));
    for object in objects.iter().rev() {
        if cluster.get(&collection_of(object), name_of(object)).await?.is_some() {
            done(
                cluster
                    .delete(&collection_of(object), name_of(object), &json!({"propagationPolicy": "Background"}))
                    .await,
            )?;
            changed.objects.push(title_of(object));
        }
        if (kind_of(object), name_of(object)) == ("Deployment", "refit") {
            // With its rights still there, it gives up its Leases, and a Job can finish.
            await_none("the operator's pods", async || {
                Ok(cluster
                    .list(&pods, Some(OPERATOR_SELECTOR))
                    .await?
                    .iter()
                    .map(|pod| name_of(pod).to_owned())
                    .collect())
            })
            .await?;
            await_none("the Jobs that run", async || {
                let found = cluster.list(&jobs, Some(PART_LABEL)).await?;
                let read = |job| {
                    Job::read(job, job["spec"]["template"]["metadata"]["labels"][refit_suc::CONTROLLER_LABEL].as_str()?)
                };
                Ok(found.iter().filter_map(read).filter(Job::is_running).map(|job| job.name).collect())
            })
            .await?;
        }
    }
    for selector in [ACCESS_SELECTOR, &format!("{PART_LABEL}=pull")] {
        for pod in cluster.list(&pods, Some(selector)).await? {
            done(cluster.delete_now(&pods, name_of(&pod)).await)?;
        }
    }
    changed.notes = put_nodes_back(cluster).await?;
    view::result(output, &changed).map(|()| Exit::Fine)
}

/// Those of an upgrade from the command line are not the operator's.
async fn put_nodes_back(cluster: &Kube) -> Result<Vec<String>> {
    let unfinished = Stored::<ClusterVersion>::load(cluster).await?.map(|it| it.value).filter(|it| !it.is_over());
    if unfinished.as_ref().is_some_and(|version| !version.goal.is_operators) {
        return Ok(Vec::new());
    }
    let mut notes = Vec::from_iter(unfinished.map(|version| {
        let target = version.goal.target().clone();
        format!("The upgrade to {target} is unfinished. Go on with `refit upgrade --to {target}`, or `refit rollback`.")
    }));
    if let Some(Versioned { value, revision }) =
        Stored::<Ledger>::load(cluster).await?.filter(|it| it.value.goal == PLANS)
    {
        let Ledger { epoch, engine, serial, goal, .. } = value;
        let emptied = Ledger {
            epoch: epoch.saturating_add(1),
            serial: serial.saturating_add(1),
            engine,
            goal,
            ..Ledger::default()
        };
        done(cluster.save(&emptied, Some(&revision)).await)?;
    }
    for node in cluster.observe_nodes().await?.nodes.values().filter(|node| node.claim.is_some()) {
        done(cluster.uncordon(node).await)?;
        notes.push(format!("{} is uncordoned{}.", node.name, if node.ready { "" } else { ", though it is not Ready" }));
    }
    for node in cluster.observe_nodes().await?.nodes.values().filter(|node| node.is_shunned) {
        done(cluster.shun(node, false).await)?;
    }
    Ok(notes)
}

async fn await_none(what: &str, look: impl AsyncFn() -> Result<Vec<String>>) -> Result<()> {
    let (started, mut told) = (Instant::now(), Vec::new());
    loop {
        match look().await? {
            left if left.is_empty() => return Ok(()),
            left if started.elapsed() > DEADLINE => {
                bail!("{} did not end; delete that, and run this again", some_of(&left))
            }
            left if left != told => {
                view::event(&format!("waiting for {what}: {}", some_of(&left)));
                told = left;
            }
            _ => sleep(Duration::from_secs(1)).await,
        }
    }
}

fn done<T>(write: refit_engine::world::Write<T>) -> Result<T> {
    write.done().map_err(|error| anyhow!("{error}; run this again"))
}
