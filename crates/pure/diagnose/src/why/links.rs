//! Which object waits for which: version, operator, pool or Plan, node or Job, pod.

use refit_model::{
    dossier::{Dossier, Object, ObjectId, Pod},
    history::RELEASE_ANNOTATION,
};

use crate::text::phrase::mentions;

/// Longer than any true chain. Owners that own each other end here.
const MAX_CHAIN: usize = 8;

/// The pods that carry upgrades out. Their logs matter even while they run well.
const DRIVERS: [&str; 5] = [
    "cluster-version-operator",
    "machine-config-controller",
    "machine-config-daemon",
    "machine-config-operator",
    "system-upgrade-controller",
];

/// A node is not Ready without these.
const NETWORK_PODS: [&str; 10] =
    ["calico", "canal", "cilium", "flannel", "kube-router", "multus", "ovnkube-node", "ovs-", "sdn-", "weave"];

pub(super) fn is_node_daemon(pod: &ObjectId) -> bool {
    pod.name.starts_with("machine-config-daemon")
}

pub(super) fn drives_upgrades(pod: &ObjectId) -> bool {
    is_upgrade_job(pod) || DRIVERS.iter().any(|name| pod.name.starts_with(name))
}

/// `apply-PLAN-on-NODE-with-HASH`, of which a long name loses the end.
pub(super) fn is_upgrade_job(id: &ObjectId) -> bool {
    id.name.starts_with("apply-") && id.name.contains("-on-") && (id.name.contains("-with-") || id.name.len() > 61)
}

/// Whether it is a part of the cluster itself, rather than something that runs on it.
pub fn is_platform(id: &ObjectId) -> bool {
    let namespace = &id.namespace;
    ["kube-", "openshift-", "cattle-", "system-upgrade", "tigera-", "calico-"]
        .iter()
        .any(|it| namespace.starts_with(it))
}

/// A pod's name without what its controller added, which is the same for all its replicas.
pub(super) fn workload_name(pod: &ObjectId) -> &str {
    let is_generated = |part: &str| {
        let is_hash =
            matches!(part.len(), 5 | 8..=10) && part.chars().all(|c| "bcdfghjklmnpqrstvwxz2456789".contains(c));
        is_hash || part.chars().all(|c| c.is_ascii_digit())
    };
    fn strip(name: &str, is_generated: impl Fn(&str) -> bool) -> &str {
        name.rsplit_once('-').filter(|(_, last)| is_generated(last)).map_or(name, |(rest, _)| rest)
    }
    match pod.name.split_once("-on-") {
        Some((plan, _)) if is_upgrade_job(pod) => plan,
        _ => strip(strip(&pod.name, is_generated), is_generated),
    }
}

/// From the top down to `id`.
pub(super) fn chain(dossier: &Dossier, id: &ObjectId) -> Vec<ObjectId> {
    let id = dossier.find(id).map_or(id, |object| &object.id);
    let mut chain: Vec<_> = std::iter::successors(Some(id.clone()), |id| parent(dossier, id)).take(MAX_CHAIN).collect();
    chain.reverse();
    chain
}

/// The node that a pod is on. An upgrade job's name tells it too.
pub(super) fn node_of<'a>(dossier: &'a Dossier, pod: &ObjectId) -> Option<&'a str> {
    dossier.find(pod).and_then(|pod| Pod(pod).node()).or_else(|| {
        let short = pod.name.split_once("-on-")?.1.split_once("-with")?.0;
        dossier.all("Node").map(|node| node.id.name.as_str()).find(|name| name.split('.').next() == Some(short))
    })
}

fn parent(dossier: &Dossier, id: &ObjectId) -> Option<ObjectId> {
    let seen = |id: ObjectId| dossier.find(&id).map(|object| object.id.clone());
    let version = || seen(ObjectId::cluster_version());
    match id.kind.as_str() {
        "ClusterVersion" | "Plan" => None,
        "ClusterOperator" => version(),
        "MachineConfigPool" => seen(ObjectId::new("ClusterOperator", "", "machine-config")).or_else(version),
        "Node" => pool_of(dossier, id)
            .or_else(|| {
                dossier
                    .all("Plan")
                    .find(|plan| plan.at("status.applying").items().iter().any(|it| it.text() == id.name))
            })
            .or_else(|| complaining_operator(dossier, &id.name))
            .map(|object| object.id.clone())
            .or_else(|| version().filter(|_| dossier.cluster_version().is_some_and(|own| !own.is_over()))),
        _ if is_upgrade_job(id) => owner(dossier, id).or_else(|| plan_of(dossier, id)),
        _ => needy_node(dossier, id).or_else(|| owner(dossier, id)).or_else(|| match id.namespace.as_str() {
            "openshift-cluster-version" => version(),
            _ => operator_of(dossier, id)
                .map(|operator| operator.id.clone())
                .or_else(|| version().filter(|_| is_of_release(dossier, id))),
        }),
    }
}

/// Whether a release of refit's has applied it, and would undo a change to it.
pub(super) fn is_of_release(dossier: &Dossier, id: &ObjectId) -> bool {
    dossier.find(id).is_some_and(|object| object.annotation(RELEASE_ANNOTATION).exists())
}

fn owner(dossier: &Dossier, id: &ObjectId) -> Option<ObjectId> {
    let reference = dossier.find(id)?.controller()?;
    let (kind, name) = (reference.get("kind").text(), reference.get("name").text());
    Some(match kind {
        "Node" => ObjectId::node(name),
        // Nobody manages a ReplicaSet, and its name is its Deployment's with one hash more.
        "ReplicaSet" => ObjectId::new("Deployment", &id.namespace, name.rsplit_once('-').map_or(name, |it| it.0)),
        _ => ObjectId::new(kind, &id.namespace, name),
    })
}

/// The node that cannot go on without this pod.
fn needy_node(dossier: &Dossier, pod: &ObjectId) -> Option<ObjectId> {
    let node = ObjectId::node(node_of(dossier, pod)?);
    let is_unready = dossier.find(&node).is_some_and(Object::is_troubled);
    (is_node_daemon(pod) || is_unready && mentions(&pod.name, &NETWORK_PODS)).then_some(node)
}

fn plan_of(dossier: &Dossier, job: &ObjectId) -> Option<ObjectId> {
    let name = workload_name(job).strip_prefix("apply-")?;
    let plan = ObjectId::new("Plan", &job.namespace, name);
    Some(dossier.find(&plan).map_or(plan, |found| found.id.clone()))
}

fn pool_of<'a>(dossier: &'a Dossier, node: &ObjectId) -> Option<&'a Object> {
    let node = dossier.find(node)?;
    let config = node.annotation("machineconfiguration.openshift.io/desiredConfig").text();
    let named = config.strip_prefix("rendered-").and_then(|rest| rest.rsplit_once('-')).map(|(pool, _)| pool);
    let has_role = |pool: &&Object| node.label(&format!("node-role.kubernetes.io/{}", pool.id.name)).exists();
    // A node of several pools belongs to master, else to the custom one.
    let by_role = || {
        dossier
            .all("MachineConfigPool")
            .filter(has_role)
            .min_by_key(|it| (it.id.name != "master", it.id.name == "worker"))
    };
    dossier.all("MachineConfigPool").find(|pool| Some(pool.id.name.as_str()) == named).or_else(by_role)
}

fn complaining_operator<'a>(dossier: &'a Dossier, name: &str) -> Option<&'a Object> {
    let names_it =
        |operator: &&Object| operator.conditions().any(|it| it.is_bad() && it.message().text().contains(name));
    dossier.all("ClusterOperator").find(names_it)
}

/// The operator that is waiting for something in this namespace.
fn operator_of<'a>(dossier: &'a Dossier, id: &ObjectId) -> Option<&'a Object> {
    let short = id.namespace.strip_prefix("openshift-").map(|name| name.trim_end_matches("-operator"));
    let usual = short.map(|name| match name {
        "ovn-kubernetes" | "sdn" | "multus" => "network",
        "apiserver" => "openshift-apiserver",
        "oauth-apiserver" => "authentication",
        "cluster-csi-drivers" => "storage",
        name => name,
    });
    let lists_it = |operator: &Object| {
        let related = operator.at("status.relatedObjects").items();
        related.iter().any(|it| it.get("resource").text() == "namespaces" && it.get("name").text() == id.namespace)
    };
    let waiting = || dossier.all("ClusterOperator").filter(|it| it.is_troubled() || it.holds("Progressing"));
    let by_name = waiting().find(|operator| Some(operator.id.name.as_str()) == usual);
    by_name
        .or_else(|| waiting().find(|it| lists_it(it)))
        .or_else(|| id.namespace.is_empty().then(|| complaining_operator(dossier, workload_name(id))).flatten())
}
