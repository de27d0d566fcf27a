//! The kinds of object that a diagnosis reads: their names, and how to tell them where `kind` is left out.

use std::borrow::Cow;

use refit_distro::releases::RemovedApi;
use refit_model::{
    Version,
    dossier::{
        Doc,
        distilled::{API_SERVER_REPORT, HELM_MANIFEST},
    },
};

use crate::Purpose;

/// What is read of a live cluster. A path that is not served is no error.
#[derive(Clone)]
pub struct Kind {
    pub name: &'static str,
    pub collection: Cow<'static, str>,
    /// The name of the one object that is read of it.
    pub only: Option<&'static str>,
    pub label_selector: Option<&'static str>,
    /// Its objects may have a megabyte each.
    pub is_bulky: bool,
}

const fn kind(name: &'static str, collection: &'static str) -> Kind {
    Kind { name, collection: Cow::Borrowed(collection), only: None, label_selector: None, is_bulky: false }
}

const fn one(name: &'static str, collection: &'static str, only: &'static str) -> Kind {
    Kind { name, collection: Cow::Borrowed(collection), only: Some(only), label_selector: None, is_bulky: false }
}

const fn bulky(name: &'static str, collection: &'static str, label_selector: Option<&'static str>) -> Kind {
    Kind { name, collection: Cow::Borrowed(collection), only: None, label_selector, is_bulky: true }
}

const OF_WHY: &[Kind] = &[
    kind("Node", "/api/v1/nodes"),
    kind("Pod", "/api/v1/pods"),
    kind("Event", "/api/v1/events"),
    kind("PodDisruptionBudget", "/apis/policy/v1/poddisruptionbudgets"),
    kind("Deployment", "/apis/apps/v1/deployments"),
    kind("DaemonSet", "/apis/apps/v1/daemonsets"),
    kind("ReplicaSet", "/apis/apps/v1/replicasets"),
    kind("StatefulSet", "/apis/apps/v1/statefulsets"),
    kind("Job", "/apis/batch/v1/jobs"),
    kind("CertificateSigningRequest", "/apis/certificates.k8s.io/v1/certificatesigningrequests"),
    kind("ClusterVersion", "/apis/refit.dev/v1/clusterversions"),
    kind("ClusterVersion", "/apis/config.openshift.io/v1/clusterversions"),
    kind("ClusterOperator", "/apis/refit.dev/v1/clusteroperators"),
    kind("ClusterOperator", "/apis/config.openshift.io/v1/clusteroperators"),
    kind("MachineConfigPool", "/apis/refit.dev/v1/machineconfigpools"),
    kind("MachineConfigPool", "/apis/machineconfiguration.openshift.io/v1/machineconfigpools"),
    kind("Plan", "/apis/upgrade.cattle.io/v1/plans"),
    one("ConfigMap", "/api/v1/namespaces/kube-system/configmaps", "kubeadm-config"),
    one("ConfigMap", "/api/v1/namespaces/kube-system/configmaps", "refit-ledger"),
    one("Lease", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", "refit"),
];

pub const ONLY_FOR_WHY: [&str; 6] =
    ["Event", "Deployment", "ReplicaSet", "StatefulSet", "Job", "CertificateSigningRequest"];

const ONLY_FOR_CHECK: &[Kind] = &[
    kind("Namespace", "/api/v1/namespaces"),
    kind("Service", "/api/v1/services"),
    kind("PersistentVolume", "/api/v1/persistentvolumes"),
    kind("MutatingWebhookConfiguration", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"),
    kind("ValidatingWebhookConfiguration", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"),
    kind("APIService", "/apis/apiregistration.k8s.io/v1/apiservices"),
    kind("ClusterRole", "/apis/rbac.authorization.k8s.io/v1/clusterroles"),
    kind("ClusterRoleBinding", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"),
    kind("SecurityContextConstraints", "/apis/security.openshift.io/v1/securitycontextconstraints"),
    bulky("APIRequestCount", "/apis/apiserver.openshift.io/v1/apirequestcounts", None),
    bulky("CustomResourceDefinition", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", None),
    bulky("Secret", "/api/v1/secrets", Some("owner=helm,status=deployed")),
    one("ConfigMap", "/api/v1/namespaces/kube-system/configmaps", "kubelet-config"),
    one("ConfigMap", "/api/v1/namespaces/openshift-config-managed/configmaps", "admin-gates"),
    one("ConfigMap", "/api/v1/namespaces/openshift-config/configmaps", "admin-acks"),
];

/// Nodes come first. With the `running` version, also the kinds of which a later release removes a version.
pub fn live_kinds(purpose: Purpose, running: Option<&Version>) -> Vec<Kind> {
    let of_why = OF_WHY.iter().filter(|kind| purpose.diagnoses() || !ONLY_FOR_WHY.contains(&kind.name));
    let mut kinds: Vec<_> = of_why.chain(ONLY_FOR_CHECK.iter().filter(|_| purpose.checks())).cloned().collect();
    for api in RemovedApi::all().filter(|api| running.is_some_and(|it| api.release().minors_ahead_of(it) > 0)) {
        // Asking for the old version would itself count as a use of it.
        if let Some(successor) = api.successor.filter(|_| kinds.iter().all(|kind| kind.name != api.kind)) {
            kinds.push(Kind {
                collection: format!("/apis/{successor}/{}", api.resource()).into(),
                ..kind(api.kind, "")
            });
        }
    }
    kinds
}

pub fn is_read_only_for_its_version(kind: &str) -> bool {
    RemovedApi::all().any(|api| api.kind == kind) && OF_WHY.iter().chain(ONLY_FOR_CHECK).all(|it| it.name != kind)
}

const SHORT_NAMES: [(&str, &str); 14] = [
    ("no", "Node"),
    ("po", "Pod"),
    ("ev", "Event"),
    ("pdb", "PodDisruptionBudget"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("rs", "ReplicaSet"),
    ("sts", "StatefulSet"),
    ("csr", "CertificateSigningRequest"),
    ("cv", "ClusterVersion"),
    ("co", "ClusterOperator"),
    ("mcp", "MachineConfigPool"),
    ("cm", "ConfigMap"),
    ("pdbs", "PodDisruptionBudget"),
];

/// By any name that kubectl or a dump has for it.
pub fn named(name: &str) -> Option<&'static str> {
    let name = plain(name);
    let short = || SHORT_NAMES.into_iter().find(|(short, _)| *short == name).map(|(_, kind)| kind);
    OF_WHY.iter().map(|kind| kind.name).find(|kind| is_called(kind, &name)).or_else(short)
}

pub fn named_for(name: &str, purpose: Purpose) -> Option<&'static str> {
    named(name).or_else(|| {
        let name = Some(plain(name)).filter(|_| purpose.checks())?;
        // A dump's Secrets are not even opened.
        let listed = ONLY_FOR_CHECK.iter().map(|kind| kind.name).filter(|kind| *kind != "Secret");
        let mut kinds = listed.chain([API_SERVER_REPORT, HELM_MANIFEST]);
        let removed = || RemovedApi::all().find(|api| is_called(api.kind, &name) || api.resource() == name);
        let short = (name == "pvs").then_some("PersistentVolume");
        kinds.find(|kind| is_called(kind, &name)).or(short).or_else(|| Some(removed()?.kind))
    })
}

fn plain(name: &str) -> String {
    name.split('.').next().unwrap_or(name).replace('-', "").to_ascii_lowercase()
}

fn is_called(kind: &str, name: &str) -> bool {
    [name, name.strip_suffix('s').unwrap_or(name)].iter().any(|it| kind.eq_ignore_ascii_case(it))
}

/// Lists leave their items' kind out, and so does Insights.
pub fn of_shape(object: &Doc, purpose: Purpose) -> Option<&'static str> {
    const TELLING_FIELDS: [(&str, &str); 16] = [
        ("involvedObject", "Event"),
        ("lastTimestamp", "Event"),
        ("spec.containers", "Pod"),
        ("status.containerStatuses", "Pod"),
        ("status.nodeInfo", "Node"),
        ("spec.clusterID", "ClusterVersion"),
        ("status.desired", "ClusterVersion"),
        ("status.relatedObjects", "ClusterOperator"),
        ("status.machineCount", "MachineConfigPool"),
        ("status.disruptionsAllowed", "PodDisruptionBudget"),
        ("status.desiredNumberScheduled", "DaemonSet"),
        ("spec.upgrade.image", "Plan"),
        ("spec.backoffLimit", "Job"),
        ("spec.podManagementPolicy", "StatefulSet"),
        ("spec.progressDeadlineSeconds", "Deployment"),
        ("spec.selector.matchLabels.pod-template-hash", "ReplicaSet"),
    ];
    const TELLING_A_CHECK: [(&str, &str); 3] = [
        ("spec.clusterIP", "Service"),
        ("spec.persistentVolumeReclaimPolicy", "PersistentVolume"),
        ("status.storedVersions", "CustomResourceDefinition"),
    ];
    let mut telling = TELLING_FIELDS.into_iter().chain(TELLING_A_CHECK.into_iter().filter(|_| purpose.checks()));
    telling.find(|(path, _)| object.at(path).exists()).map(|(_, kind)| kind)
}

/// Of the kinds that pastes show.
pub fn is_namespaced(kind: &str) -> bool {
    !matches!(kind, "Node" | "ClusterVersion" | "ClusterOperator" | "MachineConfigPool" | "CertificateSigningRequest")
}
