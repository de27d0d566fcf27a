//! `refit install`.

mod group;
mod manifests;
#[cfg(test)]
mod reference;
mod removal;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use refit_cluster::{CLUSTER_VERSION, Group, Kube};
use refit_model::{Flavor, json::name_of};
use refit_store::Recipients;
pub use removal::uninstall;
use serde_json::{Value, json};

use self::manifests::{collection_of, title_of};
use crate::{
    cli::{Cli, ClusterArgs, Command, InstallArgs, Output},
    exit::Exit,
    view::{
        self,
        install::{Changed, Manifests},
    },
};

const ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const PLAN_DEFINITION: &str = "plans.upgrade.cattle.io";

pub async fn run(args: &InstallArgs, cluster: &ClusterArgs, output: Option<Output>) -> Result<Exit> {
    let of_operator = if args.crds_only { Vec::new() } else { operator(args)? };
    let all = |group| {
        let for_oc = manifests::for_oc().into_iter().filter(|_| group == Group::OpenShift && !args.crds_only);
        anyhow::Ok([manifests::definitions(group)?, for_oc.collect(), of_operator].concat())
    };
    if args.dry_run {
        let objects = all(if args.openshift_api { Group::OpenShift } else { Group::Refit })?;
        return view::result(output, &Manifests::new(objects.iter().map(title_of).collect(), objects))
            .map(|()| Exit::Fine);
    }

    let (cluster, mut changed) = (Kube::connect_directly(cluster.options()).await?, Changed::new("Applied"));
    let group = group::choose(&cluster, args.openshift_api).await?;
    let objects = all(group)?;
    if !args.crds_only {
        ensure_not_elsewhere(&cluster, &args.place.namespace).await?;
    }
    for object in &objects {
        // It is the old controller's for as long as that may come back, and either serves both.
        if name_of(object) == PLAN_DEFINITION && is_foreign(&cluster, object).await? {
            changed.notes.push(format!("{} is there already, and stays as it is.", title_of(object)));
            continue;
        }
        cluster
            .apply(&collection_of(object), object)
            .await
            .done()
            .map_err(|error| anyhow!("{error}; run this again"))?;
        changed.objects.push(title_of(object));
    }
    group::await_served(&cluster, group).await?;
    if group != cluster.group().await? {
        changed.notes.extend(group::move_to_openshift(&cluster).await?);
    }
    if !args.crds_only && cluster.get(&group.versions(), CLUSTER_VERSION).await?.is_none() {
        // The operator may have been quicker.
        let _ = cluster.create(&group.versions(), &group.blank_version()).await;
    }
    view::result(output, &changed).map(|()| Exit::Fine)
}

/// The namespace of the operator that the cluster-wide rights are for.
async fn installed_in(cluster: &Kube) -> Result<Option<String>> {
    let binding = cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", "refit").await?;
    Ok(binding.and_then(|binding| Some(binding["subjects"][0]["namespace"].as_str()?.to_owned())))
}

async fn ensure_not_elsewhere(cluster: &Kube, namespace: &str) -> Result<()> {
    match installed_in(cluster).await?.filter(|other| other != namespace) {
        Some(other) => Err(anyhow!("the operator is installed in the namespace {other}; give --namespace {other}")),
        None => Ok(()),
    }
}

/// Whether an operator in the cluster is seen to be ready.
pub async fn is_running(cluster: &Kube) -> bool {
    let Ok(Some(namespace)) = installed_in(cluster).await else { return false };
    let deployment = cluster.get(&format!("/apis/apps/v1/namespaces/{namespace}/deployments"), "refit").await;
    deployment.is_ok_and(|it| it.is_some_and(|it| it["status"]["readyReplicas"].as_u64() > Some(0)))
}

async fn is_foreign(cluster: &Kube, definition: &Value) -> Result<bool> {
    let found = cluster.get(&collection_of(definition), name_of(definition)).await?;
    Ok(found.is_some_and(|it| !is_refits(&it)))
}

fn is_refits(object: &Value) -> bool {
    object["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "refit"
}

fn operator(args: &InstallArgs) -> Result<Vec<Value>> {
    let namespace = &args.place.namespace;
    let own = ["operator", "--listen=0.0.0.0:9783", &format!("--namespace={namespace}")].map(String::from);
    let flags = [&own[..], &args.operator_flags].concat();
    check(&flags).context("in the operator's flags")?;
    anyhow::ensure!(
        !flags.iter().any(|flag| flag.starts_with("--notify")),
        "whoever can read pods would see --notify; put its URL in the Secret {namespace}/refit-webhook, under the key `url`"
    );

    let mut objects = manifests::operator(namespace)?;
    let spec = &mut objects.last_mut().context("there is no Deployment")?["spec"];
    spec["replicas"] = args.replicas.into();
    let pod = &mut spec["template"]["spec"];
    pod["containers"][0]["image"] = json!(args.image);
    pod["containers"][0]["args"] = json!(flags);
    if !args.image_pull_secret.is_empty() {
        pod["imagePullSecrets"] = args.image_pull_secret.iter().map(|name| json!({"name": name})).collect();
    }
    // The keys come before the right, so that there is no moment at which any release would do.
    let keys =
        args.release_key.iter().map(|path| super::release::public_keys(path)).collect::<Result<Vec<_>>>()?.concat();
    let keys = (!keys.is_empty()).then(|| manifests::release_keys(namespace, &keys));
    let (right, last) = (args.apply_releases.then(|| manifests::right_to_apply_releases(namespace)), objects.len() - 1);
    objects.splice(last..last, keys.into_iter().chain(right));
    Ok(objects)
}

/// Here, and not in a pod that crashes.
fn check(flags: &[String]) -> Result<()> {
    let has_login = |flag: &String| flag.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?']));
    ensure!(
        !flags.iter().any(has_login),
        "a URL with a login or a query would be there for all to read in the Deployment"
    );
    let parsed = Cli::try_parse_from(["refit"].into_iter().chain(flags.iter().map(String::as_str)));
    let first_line = |error: clap::Error| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    };
    let Command::Operator(args) = parsed.map_err(first_line)?.command else { return Ok(()) };
    if !args.policy.policy().gates.is_empty() {
        view::warning("the operator needs the right to list the objects that a --gate names; grant that yourself");
    }
    let is_bucket = |place: &std::path::PathBuf| place.to_string_lossy().contains("://");
    ensure!(
        args.reach.backups.backup_to.iter().all(is_bucket),
        "a pod has no lasting folder; give --backup-to an s3:// address"
    );
    ensure!(
        !args.artifacts.source(Flavor::Kubernetes).is_folder(),
        "a pod has no folder of artifacts; give --artifacts a URL"
    );
    ensure!(
        !args.reach.backups.encrypt_to.iter().any(|it| Recipients::names_a_file(it)),
        "a pod has no file of recipients; give --encrypt-to each recipient itself"
    );
    for local in ["--config", "--kubeadm-config", "--kubeconfig", "--node-binary", "--ask-become-pass", "-K"] {
        let is_given = flags.iter().any(|flag| flag.split('=').next() == Some(local));
        ensure!(!is_given, "a pod has neither your files nor your terminal; leave {local} out");
    }
    ensure!(
        args.policy.watch.prometheus_token.iter().all(|it| it.as_os_str() == ACCOUNT_TOKEN),
        "a pod has no token but its account's; give --prometheus-token {ACCOUNT_TOKEN}"
    );
    ensure!(args.releases.releases.is_none(), "a pod has no folder of releases; push them to a registry");
    ensure!(
        args.reach.machines.machines_kubeconfig.is_none() && args.reach.machines.machines_context.is_none(),
        "a pod has no kubeconfig of a management cluster; run `refit operator` outside the cluster for that"
    );
    ensure!(
        args.reach.hosts.inventory.is_none(),
        "in the cluster it reaches the hosts through pods, and takes no --inventory"
    );
    Ok(())
}
