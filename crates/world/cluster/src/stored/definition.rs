//! The CustomResourceDefinition of ClusterVersion, and the API group that it is in.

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
    failure::Failure,
};

const GROUP: &str = "refit.dev";
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const SERVING_DEADLINE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub fn api_version() -> String {
    format!("{GROUP}/v1")
}

pub fn collection() -> String {
    format!("/apis/{}/clusterversions", api_version())
}

fn name() -> String {
    format!("clusterversions.{GROUP}")
}

pub async fn exists(api: &Api) -> Result<bool, Failure> {
    Ok(api.get::<IgnoredAny>(DEFINITIONS, &name()).await?.is_some())
}

pub async fn install(api: &Api) -> Write {
    let doing = format!("installing CustomResourceDefinition {}", name());
    if let Err(failure) = apply(api).await {
        return failure.of_write(&doing);
    }
    let deadline = Instant::now() + SERVING_DEADLINE;
    loop {
        match ask_for_objects(api).await {
            Ok(_) => return Write::Done(()),
            Err(failure) if Instant::now() >= deadline => {
                return Write::Unknown(format!("{doing}: it was applied, but is not served: {failure}"));
            }
            Err(_) => sleep(POLL_INTERVAL).await,
        }
    }
}

async fn apply(api: &Api) -> Result<IgnoredAny, Failure> {
    let mut definition: Value = serde_saphyr::from_str(include_str!("clusterversions.yaml"))
        .map_err(|error| Failure::Misconfigured(error.to_string()))?;
    definition["metadata"] = own_metadata(&name());
    definition["spec"]["group"] = json!(GROUP);
    let params = PatchParams::apply(FIELD_MANAGER).force();
    api.call(Collection::new(DEFINITIONS).patch(&name(), &params, &Patch::Apply(definition))?).await
}

async fn ask_for_objects(api: &Api) -> Result<IgnoredAny, Failure> {
    api.call(Collection::new(collection()).list(&ListParams::default().limit(1))?).await
}
