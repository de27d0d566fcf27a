//! One object of a release.

use refit_model::{dossier::ObjectId, history::RELEASE_ANNOTATION};
use serde_json::Value;

use crate::objects_in;

const CREATE_ONLY: &str = "release.openshift.io/create-only";
const DELETE: &str = "release.openshift.io/delete";
const INCLUDE: &str = "include.release.openshift.io/";
const PROFILE: &str = "self-managed-high-availability";
/// What an export from a cluster carries, and no write may.
const SERVERS_OWN: [&str; 5] = ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    pub file: String,
    pub id: ObjectId,
    pub api_version: String,
    pub intent: Intent,
    pub(crate) object: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Apply,
    CreateOnly,
    Delete,
}

impl Manifest {
    /// Those that are for this cluster, in the file's order. No error quotes the file, which may hold Secrets.
    pub(crate) fn all_in(file: &str, bytes: &[u8]) -> Result<Vec<Self>, String> {
        let objects = objects_in(bytes)?.into_iter();
        let read = |(index, object)| Self::of(file, object).map_err(|fault| format!("object {}: {fault}", index + 1));
        objects.enumerate().filter(|(_, object)| is_included(object)).map(read).collect()
    }

    fn of(file: &str, object: Value) -> Result<Self, String> {
        // These go into a URL.
        let word = |pointer: &str, marks: &str| {
            let is_word = |text: &&str| {
                text.split('/').all(|part| part.starts_with(|c: char| c.is_ascii_alphanumeric()))
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
            };
            let word = object.pointer(pointer).and_then(Value::as_str).filter(is_word);
            word.ok_or_else(|| format!("its {} is missing or malformed", pointer[1..].replace('/', ".")))
        };
        let (api_version, kind, name) =
            (word("/apiVersion", "-./")?, word("/kind", "")?, word("/metadata/name", "-._:")?);
        let has_namespace = !object["metadata"]["namespace"].is_null() && object["metadata"]["namespace"] != "";
        let namespace = if has_namespace { word("/metadata/namespace", "-")? } else { "" };
        let annotations = &object["metadata"]["annotations"];
        if !annotations.is_null() && annotations.as_object().is_none_or(|all| !all.values().all(Value::is_string)) {
            return Err("its annotations must be texts; put them in quotes".to_owned());
        }
        let intent = match (annotations[DELETE].as_str(), annotations[CREATE_ONLY].as_str()) {
            (Some("true"), _) => Intent::Delete,
            (Some(_), _) => return Err(format!("{DELETE} can only be \"true\"")),
            (None, Some("true")) => Intent::CreateOnly,
            (None, None | Some("false")) => Intent::Apply,
            (None, Some(_)) => return Err(format!("{CREATE_ONLY} can only be \"true\" or \"false\"")),
        };
        let (id, api_version) = (ObjectId::new(kind, namespace, name), api_version.to_owned());
        let manifest = Self { file: file.to_owned(), id, api_version, intent, object };
        match manifest.is_operator() && intent != Intent::Delete && manifest.expected_versions().next().is_none() {
            true => Err(format!("Cluster operator {} does not declare expected versions", manifest.id.name)),
            false => Ok(manifest),
        }
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        (self.group(), &*self.id.kind) == (group, kind)
    }

    /// In either group: it is applied in the one that the cluster has.
    pub fn is_operator(&self) -> bool {
        ["refit.dev", "config.openshift.io"].iter().any(|group| self.is(group, "ClusterOperator"))
    }

    /// A MachineConfig or a pool, likewise in either group.
    pub fn is_of_machines(&self) -> bool {
        matches!(self.group(), "refit.dev" | "machineconfiguration.openshift.io")
            && matches!(&*self.id.kind, "MachineConfig" | "MachineConfigPool")
    }

    pub fn is_job(&self) -> bool {
        self.is("batch", "Job")
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret") || self.is_of_machines() && &*self.id.kind == "MachineConfig"
    }

    pub fn is_definition(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether the rest of its component waits for it. A workload is waited for at the end, since it may need the rest.
    pub fn is_barrier(&self) -> bool {
        self.is_definition() || self.is_job() || self.is_operator()
    }

    pub(crate) fn is_same_object(&self, other: &Self) -> bool {
        self.id == other.id && self.group() == other.group()
    }

    pub(crate) fn expected_versions(&self) -> impl Iterator<Item = (&str, &str)> {
        let listed = self.object["status"]["versions"].as_array().into_iter().flatten();
        listed.filter_map(|it| it["name"].as_str().zip(it["version"].as_str()))
    }

    /// What is sent to the cluster.
    pub fn body(&self, release: &str) -> Value {
        let mut body = self.object.clone();
        let mut remove = |pointer: &str, key: &str| body.pointer_mut(pointer)?.as_object_mut()?.remove(key);
        remove("", "status");
        SERVERS_OWN.into_iter().for_each(|key| _ = remove("/metadata", key));
        if self.is_job() {
            // The Job is the only proof that it has run.
            remove("/spec", "ttlSecondsAfterFinished");
        }
        body["metadata"]["annotations"][RELEASE_ANNOTATION] = release.into();
        body
    }
}

/// Unlike on OpenShift, one that names no profile at all is not left out.
fn is_included(object: &Value) -> bool {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let mut profiles = annotations.filter_map(|(key, value)| Some((key.strip_prefix(INCLUDE)?, value))).peekable();
    profiles.peek().is_none() || profiles.any(|(profile, value)| profile == PROFILE && value != "false")
}
