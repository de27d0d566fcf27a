//! A stand-in for the controllers of OpenShift's Machine API and of Cluster API, with one set: `machines/pool`.

use std::cell::Cell;

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// Runs kubectl against one cluster.
pub type Kubectl<'a> = &'a dyn Fn(&[&str]) -> Result<String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineApi {
    OpenShift,
    /// With the one version that is served. The set is a MachineDeployment.
    ClusterApi(&'static str),
}

/// What makes a machine's node, and ends it.
pub trait Provider {
    /// Returns the node's name once it has registered.
    fn boot(&self, machine: &str) -> Result<String>;
    fn halt(&self, node: &str) -> Result<()>;
}

/// It acts only within [`MachineSet::reconcile`], so a test never races it.
pub struct MachineSet<'a> {
    api: MachineApi,
    management: Kubectl<'a>,
    workload: Kubectl<'a>,
    made: Cell<usize>,
}

impl<'a> MachineSet<'a> {
    /// With a machine for `node`.
    pub fn install(api: MachineApi, management: Kubectl<'a>, workload: Kubectl<'a>, node: &str) -> Result<Self> {
        let set = Self { api, management, workload, made: Cell::new(0) };
        let (group, version) = set.group_and_version();
        for kind in ["Machine", "MachineSet", "MachineDeployment"] {
            let plural = format!("{}s", kind.to_lowercase());
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            set.send(&json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.{group}")},
                "spec": {
                    "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
                },
            }))?;
        }
        management(&["wait", "--for=condition=Established", "crd", "--all"])?;
        management(&["create", "namespace", "machines"])?;
        let one = || json!({"spec": {"replicas": 1}});
        if api != MachineApi::OpenShift {
            set.create("MachineDeployment", "pool", None, one())?;
        }
        set.create("MachineSet", "pool", (api != MachineApi::OpenShift).then_some("MachineDeployment"), one())?;
        set.link(&set.make_machine()?, node)?;
        Ok(set)
    }

    /// Makes one machine or removes one, if the replicas ask for that. Without a mark the oldest goes.
    pub fn reconcile(&self, provider: &impl Provider) -> Result<()> {
        let (replicas, machines) = (self.replicas()?, self.machines()?);
        if machines.len() < replicas {
            let machine = self.make_machine()?;
            self.link(&machine, &provider.boot(&machine)?)?;
        } else if let Some(going) = machines.iter().min_by_key(|it| !self.is_marked(it))
            && machines.len() > replicas
        {
            let node = going["status"]["nodeRef"]["name"].as_str().context("a machine has no node")?;
            provider.halt(node)?;
            (self.workload)(&["delete", "node", node])?;
            self.kubectl(&["delete", "machine", going["metadata"]["name"].as_str().unwrap_or_default()])?;
        }
        Ok(())
    }

    pub fn replicas(&self) -> Result<usize> {
        Ok(self.kubectl(&["get", self.scaled(), "--output=jsonpath={.spec.replicas}"])?.parse()?)
    }

    /// refit's annotation, or nothing.
    pub fn surge(&self) -> Result<String> {
        self.kubectl(&["get", self.scaled(), r"--output=jsonpath={.metadata.annotations.refit\.dev/surge}"])
    }

    /// Those of the machines, oldest first.
    pub fn nodes(&self) -> Result<String> {
        self.kubectl(&["get", "machines", "--output=jsonpath={.items[*].status.nodeRef.name}"])
    }

    pub fn has_a_mark(&self) -> Result<bool> {
        Ok(self.machines()?.iter().any(|machine| self.is_marked(machine)))
    }

    pub fn patch(&self, patch: &Value) -> Result<()> {
        self.kubectl(&["patch", self.scaled(), "--type=merge", "--patch", &patch.to_string()]).map(drop)
    }

    fn scaled(&self) -> &'static str {
        if self.api == MachineApi::OpenShift { "machineset/pool" } else { "machinedeployment/pool" }
    }

    fn group_and_version(&self) -> (&'static str, &'static str) {
        match self.api {
            MachineApi::OpenShift => ("machine.openshift.io", "v1beta1"),
            MachineApi::ClusterApi(version) => ("cluster.x-k8s.io", version),
        }
    }

    fn is_marked(&self, machine: &Value) -> bool {
        let mark = &machine["metadata"]["annotations"][format!("{}/delete-machine", self.group_and_version().0)];
        mark.as_str().is_some_and(|mark| !mark.is_empty())
    }

    fn machines(&self) -> Result<Vec<Value>> {
        let list: Value = serde_json::from_str(&self.kubectl(&["get", "machines", "--output=json"])?)?;
        list["items"].as_array().cloned().context("that is no list")
    }

    fn make_machine(&self) -> Result<String> {
        let name = format!("pool-{:05}", self.made.replace(self.made.get() + 1));
        self.create("Machine", &name, Some("MachineSet"), json!({"status": {"phase": "Provisioning"}})).map(|()| name)
    }

    fn link(&self, machine: &str, node: &str) -> Result<()> {
        let status = json!({"status": {"phase": "Running", "nodeRef": {"name": node}}});
        self.kubectl(&["patch", "machine", machine, "--type=merge", "--patch", &status.to_string()])?;
        let annotations = match self.api {
            MachineApi::OpenShift => json!({"machine.openshift.io/machine": format!("machines/{machine}")}),
            MachineApi::ClusterApi(_) => json!({
                "cluster.x-k8s.io/machine": machine, "cluster.x-k8s.io/cluster-namespace": "machines",
                "cluster.x-k8s.io/owner-kind": "MachineSet", "cluster.x-k8s.io/owner-name": "pool",
            }),
        };
        let patch = json!({"metadata": {"labels": {"pool": "pool"}, "annotations": annotations}});
        (self.workload)(&["patch", "node", node, "--patch", &patch.to_string()]).map(drop)
    }

    /// `owner` is the kind of the `pool` that controls it.
    fn create(&self, kind: &str, name: &str, owner: Option<&str>, mut object: Value) -> Result<()> {
        let (group, version) = self.group_and_version();
        let api_version = format!("{group}/{version}");
        object["metadata"] = json!({"namespace": "machines", "name": name});
        if let Some(owner) = owner {
            let uid = self.kubectl(&["get", owner, "pool", "--output=jsonpath={.metadata.uid}"])?;
            object["metadata"]["ownerReferences"] =
                json!([{"apiVersion": api_version, "kind": owner, "name": "pool", "uid": uid, "controller": true}]);
        }
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        self.send(&object)
    }

    fn send(&self, object: &Value) -> Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        serde_json::to_writer(&file, object)?;
        (self.management)(&["create", "--validate=false", &format!("--filename={}", file.path().display())]).map(drop)
    }

    fn kubectl(&self, args: &[&str]) -> Result<String> {
        (self.management)(&[&["--namespace=machines"], args].concat())
    }
}
