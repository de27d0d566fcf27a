//! The definitions of ClusterVersion and ClusterOperator, and the API group that they are in.

use std::time::Duration;

use kube::{
    api::{ListParams, Patch, PatchParams},
    core::Request as Collection,
};
use refit_engine::world::Write;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::own_metadata;
use crate::{
    api::{Api, FIELD_MANAGER},
    failure::{Failure, unsent},
};

pub const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const SERVING_DEADLINE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Other software takes OpenShift's group to mean OpenShift, so that is used only on request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Refit,
    OpenShift,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Self::Refit => "refit.dev",
            Self::OpenShift => "config.openshift.io",
        }
    }

    pub fn api_version(self) -> String {
        format!("{}/v1", self.name())
    }

    /// The collection of ClusterVersions.
    pub fn versions(self) -> String {
        format!("/apis/{}/v1/clusterversions", self.name())
    }

    pub fn operators(self) -> String {
        format!("/apis/{}/v1/clusteroperators", self.name())
    }

    /// The group of MachineConfig and MachineConfigPool.
    pub fn machines(self) -> &'static str {
        match self {
            Self::Refit => self.name(),
            Self::OpenShift => "machineconfiguration.openshift.io",
        }
    }

    pub fn pools(self) -> String {
        format!("/apis/{}/v1/machineconfigpools", self.machines())
    }

    pub fn machine_configs(self) -> String {
        format!("/apis/{}/v1/machineconfigs", self.machines())
    }

    /// The name of ClusterVersion's definition.
    pub fn definition(self) -> String {
        format!("clusterversions.{}", self.name())
    }

    /// Of ClusterVersion and of ClusterOperator.
    pub fn definitions(self) -> Result<[Value; 2], String> {
        let read = |text| define(text, self.name());
        Ok([read(include_str!("clusterversions.yaml"))?, read(include_str!("clusteroperators.yaml"))?])
    }

    /// A ClusterVersion that asks for nothing.
    pub fn blank_version(self) -> Value {
        json!({"apiVersion": self.api_version(), "kind": "ClusterVersion", "metadata": {"name": super::CLUSTER_VERSION}})
    }
}

/// Completes a definition, given as YAML, for that group.
pub fn define(text: &str, group: &str) -> Result<Value, String> {
    let mut definition: Value = serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
    let plural = definition["spec"]["names"]["plural"].as_str().unwrap_or_default();
    definition["metadata"] = own_metadata(&format!("{plural}.{group}"));
    definition["spec"]["group"] = group.into();
    Ok(definition)
}

/// OpenShift's once refit has defined its kinds there, and has moved out of its own. On OKD they are not refit's.
pub async fn group(api: &Api) -> Result<Group, Failure> {
    let defined = async |group: Group| api.get::<Value>(DEFINITIONS, &group.definition()).await;
    let is_refits = |it: &Value| it["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "refit";
    match defined(Group::OpenShift).await {
        Ok(Some(theirs)) if is_refits(&theirs) => {
            let own = defined(Group::Refit).await?.filter(|it| it["metadata"]["deletionTimestamp"].is_null());
            Ok(if own.is_some() { Group::Refit } else { Group::OpenShift })
        }
        Err(failure) if failure.code() != Some(403) => Err(failure),
        _ => Ok(Group::Refit),
    }
}

pub async fn exists(api: &Api, group: Group) -> Result<bool, Failure> {
    Ok(api.get::<IgnoredAny>(DEFINITIONS, &group.definition()).await?.is_some())
}

pub async fn install(api: &Api) -> Write {
    let doing = "installing the ClusterVersion's definition";
    let group = match group(api).await {
        Ok(group) => group,
        Err(failure) => return unsent(failure.of_read(doing)),
    };
    match apply(api, group).await {
        // The operator may change no definition, and has been installed with this one.
        Err(failure) if failure.code() == Some(403) && ask_for_objects(api, group).await.is_ok() => {
            return Write::Done(());
        }
        Err(failure) => return failure.of_write(doing),
        Ok(_) => {}
    }
    let deadline = Instant::now() + SERVING_DEADLINE;
    loop {
        match ask_for_objects(api, group).await {
            Ok(_) => return Write::Done(()),
            Err(failure) if Instant::now() >= deadline => {
                return Write::Unknown(format!("{doing}: it was applied, but is not served: {failure}"));
            }
            Err(_) => sleep(POLL_INTERVAL).await,
        }
    }
}

async fn apply(api: &Api, group: Group) -> Result<IgnoredAny, Failure> {
    let [definition, _] = group.definitions().map_err(Failure::Misconfigured)?;
    let params = PatchParams::apply(FIELD_MANAGER).force();
    api.call(Collection::new(DEFINITIONS).patch(&group.definition(), &params, &Patch::Apply(definition))?).await
}

async fn ask_for_objects(api: &Api, group: Group) -> Result<IgnoredAny, Failure> {
    api.call(Collection::new(group.versions()).list(&ListParams::default().limit(1))?).await
}
