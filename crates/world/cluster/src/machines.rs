//! Machines and their sets, of OpenShift's Machine API and of Cluster API, in whichever version is served.

use std::collections::{BTreeMap, BTreeSet};

use refit_engine::world::{Cluster, ReadError, Refusal, Write};
use refit_model::{
    Snapshot,
    gate::Objects,
    json::name_of,
    node::Revision,
    pod::ObjectName,
    surge::{MachineApi, MachineOrder, MachineSet, Member, OWN_MARK, SURGE_ANNOTATION, SetKind, SetName},
};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{
    Kube, Options,
    failure::{unsent, written},
    objects::is_path_segment,
};

const ELSEWHERE: &str = "if a management cluster has the Machines, give --machines-kubeconfig or --machines-context";
const NO_LOGIN: &str =
    "cannot log in to the cluster that has the Machines; try its kubeconfig and context with kubectl";
const MACHINES: &str = "machines";

/// The cluster that has Cluster API's objects. Its credentials are obtained on first use, since few commands need them.
pub struct Management {
    options: Options,
    cluster: OnceCell<Kube>,
}

impl Kube {
    pub fn with_management_cluster(self, options: Option<Options>) -> Self {
        Self { management: options.map(|options| Box::new(Management { options, cluster: OnceCell::new() })), ..self }
    }

    pub(crate) async fn read_machine_sets(
        &self,
        snapshot: &Snapshot,
        also: &BTreeSet<SetName>,
    ) -> Result<Vec<MachineSet>, ReadError> {
        // A management cluster serves many clusters, whose nodes may have the same names.
        let named = snapshot.nodes.values().filter_map(|node| Some((node.backing.as_ref()?, &node.name)));
        let named: BTreeMap<_, _> = named.map(|(it, node)| ((it.api, it.machine.clone()), node)).collect();
        let places = named.keys().map(|(api, machine)| (*api, &*machine.namespace));
        let places: BTreeSet<_> = places.chain(also.iter().map(|set| (set.api, &*set.name.namespace))).collect();

        let (mut own, mut has_found_one) = (Vec::new(), false);
        for (api, namespace) in places {
            let list = async |plural| self.list_of_machine_api(api, namespace, plural).await;
            // The sets first, so that their machines are never older than their replicas.
            let deployments = match api {
                MachineApi::ClusterApi => list(plural_of(SetKind::MachineDeployment)).await?,
                MachineApi::OpenShift => Vec::new(),
            };
            let (sets, machines) = (list(plural_of(SetKind::MachineSet)).await?, list(MACHINES).await?);
            let is_own = |machine: &Value| {
                let node = named.get(&(api, ObjectName::new(namespace, name_of(machine))));
                node.is_some_and(|node| machine["status"]["nodeRef"]["name"] == **node)
            };
            has_found_one |= machines.iter().any(is_own);

            let deployment_of: BTreeMap<_, _> =
                sets.iter().filter_map(|set| Some((name_of(set), owner(set, "MachineDeployment")?))).collect();
            let mut members = BTreeMap::<_, Vec<_>>::new();
            for (set, machine) in machines.iter().filter_map(|it| Some((owner(it, "MachineSet")?, it))) {
                let scaled = deployment_of.get(set).map(|it| (SetKind::MachineDeployment, *it));
                members.entry(scaled.unwrap_or((SetKind::MachineSet, set))).or_default().push(machine);
            }
            let deployments = deployments.iter().map(|it| (SetKind::MachineDeployment, it));
            for (kind, object) in deployments.chain(sets.iter().map(|it| (SetKind::MachineSet, it))) {
                let id = SetName { api, kind, name: ObjectName::new(namespace, name_of(object)) };
                let machines = members.remove(&(kind, name_of(object))).unwrap_or_default();
                if also.contains(&id) || machines.iter().copied().any(is_own) {
                    own.push(machine_set(id, object, &machines)?);
                }
            }
        }
        match named.first_key_value().filter(|_| !has_found_one) {
            Some(((_, machine), node)) => {
                Err(ReadError::Refused(format!("the Machine {machine} of node {node} is not there; {ELSEWHERE}")))
            }
            None => Ok(own),
        }
    }

    pub(crate) async fn write_machines(&self, order: &MachineOrder) -> Write {
        match self.patch_machines(order).await {
            Write::Refused(Refusal::Denied(reason)) => Write::Refused(Refusal::Denied(without_local_details(reason))),
            outcome => outcome,
        }
    }

    async fn patch_machines(&self, order: &MachineOrder) -> Write {
        let SetName { api, kind, name: ObjectName { namespace, name } } = order.set();
        let (plural, name, revision, patch) = match order {
            MachineOrder::Scale { revision, replicas, surge, .. } => {
                let annotations = json!({SURGE_ANNOTATION: surge.as_ref().map(|surge| json!(surge).to_string())});
                let patch = json!({"metadata": {"annotations": annotations}, "spec": {"replicas": replicas}});
                (plural_of(*kind), &**name, revision, patch)
            }
            MachineOrder::Mark { machine, revision, is_marked, .. } => {
                let annotations = json!({mark_of(*api): is_marked.then_some(OWN_MARK)});
                (MACHINES, &**machine, revision, json!({"metadata": {"annotations": annotations}}))
            }
        };
        let place = async {
            let home = self.home_of(*api).await?;
            Ok((home, home.discovery.resolve(&home.api, &format!("{plural}.{}", api.group())).await?))
        };
        let (home, resource) = match place.await {
            Ok(place) => place,
            Err(error) => return unsent(error),
        };
        let patched = home.api.patch(&resource.collection(Some(namespace)), name, revision, patch).await;
        written(patched.map(drop), &format!("changing {} {namespace}/{name}", resource.kind))
    }

    async fn list_of_machine_api(
        &self,
        api: MachineApi,
        namespace: &str,
        plural: &str,
    ) -> Result<Vec<Value>, ReadError> {
        if !is_path_segment(namespace) {
            return Err(ReadError::Refused(format!(
                "a node names its Machine in {namespace:?}, which is no namespace"
            )));
        }
        let (resource, namespace) = (format!("{plural}.{}", api.group()), Some(namespace.to_owned()));
        match self.home_of(api).await?.read_objects(&Objects { resource, namespace, name: None }).await {
            Err(ReadError::Refused(reason)) if api == MachineApi::ClusterApi && self.management.is_none() => {
                Err(ReadError::Refused(format!("{}; {ELSEWHERE}", without_local_details(reason))))
            }
            Err(ReadError::Refused(reason)) => Err(ReadError::Refused(without_local_details(reason))),
            listed => listed,
        }
    }

    async fn home_of(&self, api: MachineApi) -> Result<&Self, ReadError> {
        let Some(management) = self.management.as_ref().filter(|_| api == MachineApi::ClusterApi) else {
            return Ok(self);
        };
        let connected = management.cluster.get_or_try_init(|| Self::connect_directly(management.options.clone())).await;
        connected.map_err(|_| ReadError::Refused(NO_LOGIN.to_owned()))
    }
}

/// A reason ends up in the ledger, and one about credentials names local paths and commands.
fn without_local_details(reason: String) -> String {
    if reason.contains("cannot obtain credentials") { NO_LOGIN.to_owned() } else { reason }
}

fn machine_set(id: SetName, object: &Value, machines: &[&Value]) -> Result<MachineSet, ReadError> {
    let annotations = &object["metadata"]["annotations"];
    let surge = annotations[SURGE_ANNOTATION].as_str().map(serde_json::from_str).transpose();
    let surge =
        surge.map_err(|error| ReadError::Refused(format!("cannot read {SURGE_ANNOTATION} of {id}: {error}")))?;
    let mut keys = annotations.as_object().into_iter().flat_map(|annotations| annotations.keys());
    Ok(MachineSet {
        revision: revision_of(object),
        replicas: object["spec"]["replicas"].as_u64().map_or(1, |count| count.try_into().unwrap_or(u32::MAX)),
        template: object["spec"]["template"]["spec"]["version"].as_str().and_then(|version| version.parse().ok()),
        is_autoscaled: keys.any(|key| key.ends_with("/cluster-api-autoscaler-node-group-max-size")),
        machines: machines.iter().map(|machine| (name_of(machine).to_owned(), member(id.api, machine))).collect(),
        surge,
        id,
    })
}

fn member(api: MachineApi, machine: &Value) -> Member {
    let (metadata, status) = (&machine["metadata"], &machine["status"]);
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let messages =
        [&status["errorMessage"], &status["failureMessage"], &status["deprecated"]["v1beta1"]["failureMessage"]];
    let marks = [mark_of(api), "machine.openshift.io/cluster-api-delete-machine"];
    let mut marks = marks.into_iter().filter_map(|key| text(&metadata["annotations"][key]));
    let addresses = status["addresses"].as_array().into_iter().flatten().filter(|it| it["type"] == "InternalIP");
    Member {
        revision: revision_of(machine),
        created: metadata["creationTimestamp"].as_str().and_then(|time| time.parse().ok()).unwrap_or_default(),
        owner: owner(machine, "MachineSet").unwrap_or_default().to_owned(),
        node: text(&status["nodeRef"]["name"]),
        internal_ips: addresses.filter_map(|it| text(&it["address"])).collect(),
        is_deleting: !metadata["deletionTimestamp"].is_null(),
        failure: messages
            .into_iter()
            .find_map(text)
            .or((status["phase"] == "Failed").then(|| "no reason given".into())),
        // OpenShift ignores a mark that is empty.
        mark: marks.find(|mark| api == MachineApi::ClusterApi || !mark.is_empty()),
    }
}

fn mark_of(api: MachineApi) -> &'static str {
    match api {
        MachineApi::OpenShift => "machine.openshift.io/delete-machine",
        MachineApi::ClusterApi => "cluster.x-k8s.io/delete-machine",
    }
}

fn plural_of(kind: SetKind) -> &'static str {
    match kind {
        SetKind::MachineSet => "machinesets",
        SetKind::MachineDeployment => "machinedeployments",
    }
}

/// The name of its controller, if that is of this kind.
fn owner<'a>(object: &'a Value, kind: &str) -> Option<&'a str> {
    let owners = object["metadata"]["ownerReferences"].as_array()?;
    owners.iter().find(|owner| owner["controller"] == true && owner["kind"] == kind)?["name"].as_str()
}

fn revision_of(object: &Value) -> Revision {
    Revision(object["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned())
}
