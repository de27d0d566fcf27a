//! The Jobs of a Plan on one node, and the pod that pulls their image.

use std::collections::BTreeMap;

use refit_model::{Snapshot, jobs::JobPart, node::Node, pod::STAYS_LABEL};
use serde_json::{Value, json};

use crate::{
    Latest, Plan, Settings,
    names::{
        CONTROLLER_LABEL, EDITION_ANNOTATION, EXCLUSIVE_LABEL, HOSTNAME_LABEL, NODE_LABEL, PART_LABEL, PLAN_LABEL,
        hash_label, shortened, tagged,
    },
    plan::Container,
};

const SECRETS: &str = "/run/system-upgrade/secrets";
/// Of a container that was killed, or whose end nobody saw.
const KILLED: [u8; 3] = [137, 143, 255];

pub struct Maker<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) edition: String,
    pub(crate) latest: &'a Latest,
    pub(crate) settings: &'a Settings,
    pub(crate) node: &'a Node,
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) delay_seconds: i64,
    /// A pod that a reboot has killed must not be replaced, or the next would reboot again.
    pub(crate) ends_at_reboot: bool,
}

impl Maker<'_> {
    /// `None` for a `prepare` that the Plan does not have.
    pub fn job(&self, part: JobPart) -> Option<Value> {
        let (spec, settings) = (&self.plan.spec, self.settings);
        let (verb, container) = match part {
            JobPart::Prepare => ("prepare", self.container("prepare", spec.prepare.as_ref()?)),
            JobPart::Apply => ("apply", self.container("upgrade", &spec.upgrade)),
        };
        let (labels, annotations) = (self.labels(verb), self.annotations());
        let (key, value) = if spec.exclusive { (EXCLUSIVE_LABEL, "true") } else { (PLAN_LABEL, self.plan.name()) };
        let mut pod = self.pod(container);
        pod["affinity"]["podAntiAffinity"] = json!({"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": HOSTNAME_LABEL, "labelSelector": {"matchExpressions": [is_in(key, value)]}},
        ]});
        let ttl = settings.ttl_seconds.max(self.delay_seconds.saturating_add(60));
        let mut job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": self.name(verb), "labels": labels, "annotations": annotations},
            "spec": {
                "completions": 1,
                "parallelism": 1,
                "backoffLimit": settings.backoff_limit,
                "podReplacementPolicy": settings.pod_replacement_policy,
                "activeDeadlineSeconds": self.deadline_seconds(),
                "ttlSecondsAfterFinished": ttl,
                "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
            },
        });
        job["metadata"]["annotations"]["upgrade.cattle.io/ttl-seconds-after-finished"] = ttl.to_string().into();
        job["metadata"]["annotations"][EDITION_ANNOTATION] = self.edition.clone().into();
        if part == JobPart::Prepare {
            // The old controller, should it come back, would take its end for the upgrade's.
            job["metadata"]["labels"].as_object_mut()?.remove(CONTROLLER_LABEL);
        } else if self.ends_at_reboot {
            job["spec"]["podReplacementPolicy"] = "Failed".into();
            job["spec"]["podFailurePolicy"] = json!({"rules": [
                {"action": "FailJob", "onExitCodes": {"operator": "In", "values": KILLED}},
                {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]},
            ]});
        }
        Some(job)
    }

    /// The Job's pod with a command that does not exist. It takes the same way through admission, the scheduler and the
    /// kubelet, and runs nothing.
    pub fn pull_pod(&self) -> Value {
        let mut container = self.container("pull", &self.plan.spec.upgrade);
        (container["command"], container["args"]) = (json!(["/.refit-only-pulls-this-image"]), Value::Null);
        let labels = json!({PART_LABEL: "pull", STAYS_LABEL: "true", CONTROLLER_LABEL: self.settings.controller});
        let mut pod = self.pod(container);
        pod["terminationGracePeriodSeconds"] = 0.into();
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": self.pull_name(), "labels": labels}, "spec": pod})
    }

    /// Another for each edit of the Plan, which may have changed the image.
    pub fn pull_name(&self) -> String {
        shortened(&format!("{}-{}", self.name("pull"), self.edition))
    }

    /// The labels that say that the node is done.
    pub fn marks(&self) -> BTreeMap<String, String> {
        let expand = |value: &str| {
            let parts = value.split("$$").map(|part| {
                part.replace("$(LATEST_VERSION)", &self.latest.version).replace("$(LATEST_HASH)", &self.latest.hash)
            });
            Vec::from_iter(parts).join("$")
        };
        let own = self.plan.spec.post_complete_labels.iter().map(|(key, value)| (key.clone(), expand(value)));
        own.chain([(hash_label(self.plan.name()), self.latest.hash.clone())]).collect()
    }

    fn name(&self, verb: &str) -> String {
        let start = |name: &'_ str| name.split('.').next().unwrap_or_default().to_owned();
        let (full, short) = (&self.node.name, start(&self.node.name));
        // Nodes that are named by their addresses would share one Job.
        let is_shared = self.snapshot.nodes.keys().any(|other| other != full && start(other) == short);
        let node = if is_shared { full.replace('.', "-") } else { short };
        shortened(&format!("{verb}-{}-on-{node}-with-{}", self.plan.name(), self.latest.hash))
    }

    fn labels(&self, part: &str) -> Value {
        let mut labels = self.plan.metadata.labels.clone();
        labels.retain(|key, _| !key.contains("cattle.io/"));
        let own = [
            (CONTROLLER_LABEL, &*self.settings.controller),
            (EXCLUSIVE_LABEL, if self.plan.spec.exclusive { "true" } else { "false" }),
            (NODE_LABEL, &self.node.name),
            (PLAN_LABEL, self.plan.name()),
            ("upgrade.cattle.io/version", &self.latest.version),
            (&hash_label(self.plan.name()), &self.latest.hash),
            (PART_LABEL, part),
        ];
        labels.extend(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
        json!(labels)
    }

    fn annotations(&self) -> Value {
        let mut annotations = self.plan.metadata.annotations.clone();
        annotations.retain(|key, _| !key.contains("cattle.io/") && !key.contains("kubectl.kubernetes.io/"));
        json!(annotations)
    }

    fn deadline_seconds(&self) -> Option<i64> {
        let wanted = self.plan.spec.job_active_deadline_secs.filter(|seconds| *seconds >= 0);
        let limits = [wanted.unwrap_or(self.settings.deadline_seconds), self.settings.max_deadline_seconds];
        limits.into_iter().filter(|seconds| *seconds > 0).min()
    }

    fn pod(&self, container: Value) -> Value {
        let spec = &self.plan.spec;
        let field = |name: &str| json!({"path": name, "fieldRef": {"fieldPath": format!("metadata.{name}")}});
        let mut volumes = vec![
            json!({"name": "host-root", "hostPath": {"path": "/", "type": "Directory"}}),
            json!({"name": "pod-info", "downwardAPI": {"defaultMode": 420, "items": [field("labels"), field("annotations")]}}),
        ];
        volumes.extend(spec.secrets.iter().map(|it| {
            let secret = json!({"secretName": it.name, "optional": it.ignore_updates, "defaultMode": it.default_mode});
            json!({"name": secret_volume(&it.name), "secret": secret})
        }));
        volumes.extend(spec.upgrade.volumes.iter().map(|it| json!({"name": it.name, "hostPath": {"path": it.source}})));
        let cordon = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"});
        let here = is_in(HOSTNAME_LABEL, self.node.labels.get(HOSTNAME_LABEL).unwrap_or(&self.node.name));
        json!({
            "hostIPC": true,
            "hostPID": true,
            "hostNetwork": true,
            "dnsPolicy": "ClusterFirstWithHostNet",
            "restartPolicy": "Never",
            "serviceAccountName": spec.service_account_name,
            "priorityClassName": spec.priority_class_name,
            "imagePullSecrets": spec.image_pull_secrets,
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [here]}],
            }}},
            "tolerations": Vec::from_iter([&cordon].into_iter().chain(&spec.tolerations)),
            "volumes": volumes,
            "containers": [container],
        })
    }

    fn container(&self, name: &str, spec: &Container) -> Value {
        let from_pod = [("NODE_NAME", "spec.nodeName"), ("POD_NAME", "metadata.name"), ("POD_UID", "metadata.uid")];
        let from_pod = from_pod.map(|(name, path)| {
            json!({"name": format!("SYSTEM_UPGRADE_{name}"), "valueFrom": {"fieldRef": {"fieldPath": path}}})
        });
        let from_plan =
            [("NAME", self.plan.name()), ("LATEST_HASH", &self.latest.hash), ("LATEST_VERSION", &self.latest.version)];
        let from_plan =
            from_plan.map(|(name, value)| json!({"name": format!("SYSTEM_UPGRADE_PLAN_{name}"), "value": value}));

        let mut mounts = vec![
            json!({"name": "host-root", "mountPath": "/host"}),
            json!({"name": "pod-info", "mountPath": "/run/system-upgrade/pod", "readOnly": true}),
        ];
        mounts.extend(self.plan.spec.secrets.iter().map(|it| {
            let path = match it.path.as_str() {
                "" => format!("{SECRETS}/{}", it.name),
                path if path.starts_with('/') => path.to_owned(),
                path => format!("{SECRETS}/{path}"),
            };
            json!({"name": secret_volume(&it.name), "mountPath": path, "readOnly": true})
        }));
        mounts.extend(spec.volumes.iter().map(|it| json!({"name": it.name, "mountPath": it.destination})));
        json!({
            "name": name,
            "image": tagged(&spec.image, &self.latest.version),
            "imagePullPolicy": self.settings.image_pull_policy,
            "command": spec.command,
            "args": spec.args,
            "env": Vec::from_iter(from_pod.iter().chain(&spec.envs).chain(&from_plan)),
            "envFrom": spec.env_from,
            "volumeMounts": mounts,
            "securityContext": self.security(spec, name == "prepare"),
        })
    }

    fn security(&self, spec: &Container, prepares: bool) -> Value {
        match &spec.security_context {
            own if self.node.is_windows() && (prepares || own.is_none()) => {
                json!({"windowsOptions": {"hostProcess": true, "runAsUserName": r"NT AUTHORITY\SYSTEM"}})
            }
            Some(own) => own.clone(),
            None if prepares => Value::Null,
            None => json!({"privileged": self.settings.privileged, "capabilities": {"add": ["CAP_SYS_BOOT"]}}),
        }
    }
}

fn secret_volume(secret: &str) -> String {
    // A Secret's name may have dots, and a volume's may not.
    shortened(&format!("secret-{}", secret.replace('.', "-")))
}

fn is_in(key: &str, value: &str) -> Value {
    json!({"key": key, "operator": "In", "values": [value]})
}
