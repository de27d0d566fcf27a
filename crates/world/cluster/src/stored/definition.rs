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
pub const API_VERSION: &str = "refit.dev/v1";
pub const COLLECTION: &str = "/apis/refit.dev/v1/clusterversions";
pub const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const SERVING_DEADLINE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

fn name() -> String {
    format!("clusterversions.{GROUP}")
}

pub async fn exists(api: &Api) -> Result<bool, Failure> {
    Ok(api.get::<IgnoredAny>(DEFINITIONS, &name()).await?.is_some())
}

pub async fn install(api: &Api) -> Write {
    let doing = format!("installing CustomResourceDefinition {}", name());
    match apply(api).await {
        // The operator may change no definition, and has been installed with this one.
        Err(failure) if failure.code() == Some(403) && ask_for_objects(api).await.is_ok() => return Write::Done(()),
        Err(failure) => return failure.of_write(&doing),
        Ok(_) => {}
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

pub fn manifest() -> Result<Value, String> {
    let mut definition: Value =
        serde_saphyr::from_str(include_str!("clusterversions.yaml")).map_err(|error| error.to_string())?;
    definition["metadata"] = own_metadata(&name());
    definition["spec"]["group"] = json!(GROUP);
    Ok(definition)
}

async fn apply(api: &Api) -> Result<IgnoredAny, Failure> {
    let definition = manifest().map_err(Failure::Misconfigured)?;
    let params = PatchParams::apply(FIELD_MANAGER).force();
    api.call(Collection::new(DEFINITIONS).patch(&name(), &params, &Patch::Apply(definition))?).await
}

async fn ask_for_objects(api: &Api) -> Result<IgnoredAny, Failure> {
    api.call(Collection::new(COLLECTION).list(&ListParams::default().limit(1))?).await
}
