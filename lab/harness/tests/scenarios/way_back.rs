//! Whether a restore or a rollback did what it should, judged without asking refit.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use refit_lab::{Lab, Scenario, Workload, ensure_stays, wait_until};

use crate::{SEVERAL_DECISIONS, verdict};

pub const CONFIRM: &str = "--confirm-restore=kubernetes";
pub const PATIENCE: Duration = Duration::from_secs(240);
/// All but what comes and goes by itself.
const KINDS: &str = "namespaces,nodes,configmaps,secrets,serviceaccounts,services,deployments,daemonsets,replicasets,\
                     poddisruptionbudgets,clusterroles,clusterrolebindings,persistentvolumes";
const VOLUME: &str = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: late-volume},
    spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/late}}}";

/// The objects from before a backup.
pub struct Earlier(BTreeSet<String>);

/// What was written after it.
pub struct Later {
    revision: i64,
}

impl Earlier {
    pub fn take(lab: &Lab) -> Result<Self> {
        lab.kubectl(&["create", "configmap", "early", "--from-literal=kept=yes"])?;
        objects(lab).map(Self)
    }
}

impl Later {
    pub fn write(lab: &Lab) -> Result<Self> {
        // The API may be between two restarts.
        for manifest in [VOLUME, "{apiVersion: v1, kind: ConfigMap, metadata: {name: marker}}"] {
            let is_there =
                || Ok(lab.create(manifest).map_or_else(|error| error.to_string().contains("AlreadyExists"), |()| true));
            wait_until("a write", PATIENCE, is_there)?;
        }
        lab.kubectl(&["delete", "configmap", "early"])?;
        Ok(Self { revision: revision(lab)? })
    }
}

pub fn assert_restored(lab: &Lab, version: &str, earlier: &Earlier, later: &Later) -> Result<()> {
    let now = objects(lab)?;
    assert_eq!(earlier.0.difference(&now).collect::<Vec<_>>(), [""; 0], "objects are missing");
    assert!(!now.iter().any(|it| it.contains(" marker ") || it.contains(" late-volume ")), "later writes have stayed");
    assert!(revision(lab)? > later.revision, "the revision has gone back");
    assert_running(lab, version)?;
    assert_eq!(verdict::cordoned_nodes(lab)?, [""; 0]);
    Ok(())
}

/// The restored Nodes say what they said then, so each kubelet is asked itself.
pub fn assert_running(lab: &Lab, version: &str) -> Result<()> {
    for node in lab.nodes() {
        let running =
            node.ssh("/proc/$(pgrep --exact --oldest kubelet)/exe --version && kubeadm version --output=short")?;
        assert_eq!(running, format!("Kubernetes {version}\n{version}"), "on {}", node.name);
    }
    let ready = ["wait", "nodes", "--all", "--for=condition=Ready", "--timeout=180s"];
    lab.kubectl(&ready)?;
    verdict::assert_all_at(lab, version)?;
    assert_configured_for(lab, version)
}

pub fn assert_configured_for(lab: &Lab, version: &str) -> Result<()> {
    let get =
        |object, field| lab.kubectl(&["get", "--namespace=kube-system", object, &format!("--output=jsonpath={field}")]);
    assert!(get("configmap/kubeadm-config", "{.data}")?.contains(&format!("kubernetesVersion: {version}")));
    assert_eq!(get("daemonset/kube-proxy", "{..containers[0].image}")?, format!("lab.invalid/kube-proxy:{version}"));
    Ok(())
}

/// The very pods that the backup knew must answer, and not those that they replace.
pub fn assert_serving(workload: &Workload) -> Result<()> {
    wait_until("every replica to answer", PATIENCE, || Ok(workload.replicas_that_answer()? == Workload::REPLICAS))
}

/// The very command that began it is refused, and nothing moves by itself.
pub fn assert_upgrade_stays_away(scenario: &Scenario, version: &str) -> Result<()> {
    let lab = &scenario.lab;
    scenario.refit(&lab.upgrade_args())?.exited(1)?.saying(&["cluster-on-hold", "refit resume"])?;
    let desired = lab.kubectl(&["get", "clusterversion/version", "--output=jsonpath={.spec.desiredUpdate.version}"])?;
    assert_eq!(desired.trim_start_matches('v'), version.trim_start_matches('v'));
    scenario.refit(&["resume"])?.exited(0)?.saying(&["hold is lifted"])?;
    let is_idle =
        |node: &refit_lab::Node| Ok(!node.has_step("running")? && !node.var().join("lib/refit/hold").exists());
    ensure_stays("no step runs", SEVERAL_DECISIONS, || {
        lab.nodes().iter().map(is_idle).try_fold(true, |all, one: Result<bool>| Ok(all && one?))
    })?;
    scenario.refit(&["rollback", "--yes"])?.exited(0)?.saying(&["nothing to do"])?;
    Ok(())
}

fn objects(lab: &Lab) -> Result<BTreeSet<String>> {
    let each = r#"--output=jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.uid}{"\n"}{end}"#;
    Ok(lab.kubectl(&["get", "--all-namespaces", KINDS, each])?.lines().map(String::from).collect())
}

fn revision(lab: &Lab) -> Result<i64> {
    let list = lab.kubectl_json(&["get", "--raw=/api/v1/namespaces?limit=1"])?;
    Ok(list["metadata"]["resourceVersion"].as_str().context("the list has no revision")?.parse()?)
}
