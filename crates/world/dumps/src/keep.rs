//! What is kept of an object. Nothing else reaches a diagnosis, a check or a gather: no environment, no commands, no
//! Secrets, and of ConfigMaps only refit's ledger, OpenShift's gates and a few of kubeadm's settings.

use std::sync::LazyLock;

use refit_diagnose::why::is_platform;
use refit_model::dossier::{Condition, Doc, Object, Pod, Value};
use serde_json::{Value as Json, json};

use crate::{
    Purpose,
    distill::{distill, embedded},
    fields, kinds,
};

static KUBEADM_SETTINGS: LazyLock<Json> = LazyLock::new(|| {
    let image = json!({"imageRepository": true, "imageTag": true, "disabled": true});
    json!({
        "kind": true, "kubernetesVersion": true, "imageRepository": true, "dns": image, "proxy": image,
        "etcd": {"local": image, "external": {}},
    })
});

/// `None` for an object of which nothing is kept.
pub fn keep(mut object: Object, purpose: Purpose) -> Option<Object> {
    if purpose.checks() {
        object = distill(object);
    }
    if !is_wanted(&object, purpose) {
        return None;
    }
    let mut data = Vec::new();
    match (&*object.id.kind, &*object.id.name) {
        ("ConfigMap", "refit-ledger") => {
            data.push(("ledger.json".to_owned(), object.at("data").get("ledger.json").clone()))
        }
        ("ConfigMap", "kubeadm-config") => {
            data.push(("ClusterConfiguration".to_owned(), kubeadm_settings(object.at("data.ClusterConfiguration"))));
        }
        ("ConfigMap", "admin-gates" | "admin-acks") if purpose.checks() && is_platform(&object.id) => {
            data.extend(object.at("data").entries().map(|(key, value)| (key.to_owned(), value.clone())));
        }
        ("ConfigMap", "kubelet-config") if purpose.checks() && is_platform(&object.id) => {}
        ("Lease", "refit") => {}
        ("Node", _) => reduce_launch(&mut object),
        ("Secret" | "ConfigMap" | "Lease", _) => return None,
        ("Event", _) => modernize(&mut object.doc)?,
        (kind, _) if kinds::named_for(kind, purpose).is_none() => add_remarks(&mut object),
        _ => {}
    }
    prune(&mut object.doc, fields::kept(purpose));
    for (key, value) in data {
        *object.doc.entry("data").entry(&key) = value;
    }
    slim(&mut object, purpose);
    Some(object)
}

fn is_wanted(object: &Object, purpose: Purpose) -> bool {
    let (kind, has_facts) = (&*object.id.kind, object.facts().next().is_some());
    match kind {
        _ if has_facts || !purpose.checks() => true,
        // The census has the rest.
        "Pod" => purpose.diagnoses() || is_component(object),
        "APIRequestCount" => false,
        _ if kinds::is_read_only_for_its_version(kind) => false,
        _ => purpose.diagnoses() || !kinds::ONLY_FOR_WHY.contains(&kind),
    }
}

/// A pod of Kubernetes itself, whose image and arguments a check reads.
pub fn is_component(pod: &Object) -> bool {
    pod.id.namespace == "kube-system" && (pod.label("component").exists() || pod.label("k8s-app").text() == "kube-dns")
}

fn prune(doc: &mut Doc, fields: &Json) {
    match (&mut doc.value, fields) {
        (Value::List(items), Json::Object(_)) => items.iter_mut().for_each(|item| prune(item, fields)),
        (Value::Map(entries), Json::Object(fields)) => {
            entries.retain_mut(|(key, value)| {
                fields.get(&**key).map(|fields| prune(value, fields)).is_some() && value.exists()
            });
            entries.shrink_to_fit();
        }
        (other, Json::Object(_)) => *other = Value::Absent,
        _ => {}
    }
}

/// Drops what is most of a large cluster and says nothing.
fn slim(object: &mut Object, purpose: Purpose) {
    let is_quiet = object.is("Pod") && Pod(object).is_well() && Pod(object).containers().all(|it| it.restarts() == 0);
    let has_use_for_containers = purpose.checks() || is_platform(&object.id);
    let mut retain = |path, wanted: &dyn Fn(&Doc) -> bool| {
        if object.doc.at(path).exists()
            && let Value::List(items) = &mut object.doc.slot(path).value
        {
            items.retain(wanted);
            items.shrink_to_fit();
        }
    };
    retain("spec.volumes", &|volume| volume.entries().next().is_some());
    retain("subjects", &|subject| {
        subject.get("kind").text() == "ServiceAccount" || subject.get("name").text().starts_with("system:")
    });
    retain("status.relatedObjects", &|related| related.get("resource").text() == "namespaces");
    // Only the upgrade images' own form, since other arguments may hold anything.
    retain("spec.prepare.args", &|word| {
        word.text().bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || b".-".contains(&it))
    });
    if is_quiet {
        retain("status.conditions", &|condition| condition.get("type").text() == "Ready");
        for path in
            ["spec.containers", "spec.initContainers", "status.containerStatuses", "status.initContainerStatuses"]
        {
            retain(path, &|_| has_use_for_containers);
        }
    }
}

/// Other controllers put their messages anywhere in the status, and have conditions of their own.
fn add_remarks(object: &mut Object) {
    fn collect(doc: &Doc, remarks: &mut Vec<Doc>) {
        let (condition, message) = (Condition(doc), doc.get("message"));
        if !message.text().is_empty() && !condition.holds() && !condition.is_bad() {
            let has_failed =
                ["state", "phase", "reason"].iter().any(|key| matches!(doc.get(key).text(), "Failed" | "Error"));
            let mut remark = Doc::map(message.place);
            remark.put("type", if has_failed { "Failed" } else { Condition::REMARK }, message.place);
            remark.put("status", "True", message.place);
            *remark.entry("message") = message.clone();
            remarks.push(remark);
        }
        doc.items().iter().chain(doc.entries().map(|(_, value)| value)).for_each(|below| collect(below, remarks));
    }
    let mut remarks = Vec::new();
    collect(object.at("status"), &mut remarks);
    remarks.into_iter().for_each(|remark| object.doc.slot("status.conditions").push(remark));
}

/// Gives an event of `events.k8s.io` the older field names. `None` if it does not complain.
fn modernize(event: &mut Doc) -> Option<()> {
    let message = event.get("message").or(event.get("note")).clone();
    (event.get("type").text() == "Warning" || message.text().contains(" probe, will be restarted")).then_some(())?;
    let times = ["series.lastObservedTime", "lastTimestamp", "deprecatedLastTimestamp", "eventTime"];
    let time = times.into_iter().map(|path| event.at(path)).find(|time| time.exists()).cloned().unwrap_or_default();
    let about = event.get("involvedObject").or(event.get("regarding")).clone();
    *event.entry("message") = message;
    *event.entry("lastTimestamp") = time;
    *event.entry("involvedObject") = about;
    *event.entry("metadata") = Doc::default();
    Some(())
}

/// Leaves of a k3s or RKE2 node's command line only the flags that an upgrade depends on.
fn reduce_launch(node: &mut Object) {
    let args = node.launch().to_args();
    for name in ["k3s.io/node-args", "rke2.io/node-args"] {
        if node.annotation(name).exists() {
            let place = node.annotation(name).place;
            *node.doc.slot("metadata.annotations").entry(name) = Doc::of(&args, place);
        }
    }
}

/// As JSON, which is YAML too.
fn kubeadm_settings(field: &Doc) -> Doc {
    let mut settings = embedded(field);
    prune(&mut settings, &KUBEADM_SETTINGS);
    Doc::of(&settings.to_json().to_string(), field.place)
}
