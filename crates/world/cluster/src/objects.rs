//! Whole objects of any resource, for gates.

use kube::{api::ListParams, core::Request as Collection};
use refit_engine::world::ReadError;
use refit_model::gate::Objects;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    api::Api,
    discovery::{Discovery, Resource},
    failure::Failure,
};

const PAGE_SIZE: u32 = 500;
const BULKY_PAGE_SIZE: u32 = 25;

#[derive(Clone, Copy, Default)]
pub struct Listing<'a> {
    /// Such as `/api/v1/pods`.
    pub collection: &'a str,
    /// Only the objects of this name.
    pub name: Option<&'a str>,
    pub label_selector: Option<&'a str>,
    /// Smaller pages, so that each comes within the deadline.
    pub is_bulky: bool,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: Position,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
struct Position {
    r#continue: Option<String>,
}

pub async fn read(api: &Api, discovery: &Discovery, objects: &Objects) -> Result<Vec<Value>, ReadError> {
    let doing = format!("reading {}", objects.resource);
    if let Some(name) = objects.namespace.iter().chain(&objects.name).find(|name| !is_path_segment(name)) {
        return Err(ReadError::Refused(format!("{doing}: {name:?} is not a name; correct the gate")));
    }
    let resource = discovery.resolve(api, &objects.resource).await?;
    if resource.is_secrets() {
        return Err(ReadError::Refused(format!(
            "{doing}: refit reads no Secrets, since it shows what a gate sees; name another object"
        )));
    }
    let outcome = fetch(api, &resource, objects).await;
    if outcome.as_ref().is_err_and(|failure| failure.code() == Some(404)) {
        // An upgrade may have ended the version that was served.
        discovery.forget(&objects.resource).await;
    }
    outcome.map_err(|failure| failure.of_read(&doing))
}

pub fn is_path_segment(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
}

async fn fetch(api: &Api, resource: &Resource, objects: &Objects) -> Result<Vec<Value>, Failure> {
    // Like kubectl, this ignores a namespace where the resource has none.
    let namespace = objects.namespace.as_deref().filter(|_| resource.namespaced);
    let collection = resource.collection(namespace);
    match &objects.name {
        Some(name) if namespace.is_some() || !resource.namespaced => {
            Ok(api.get::<Value>(&collection, name).await?.into_iter().collect())
        }
        name => list(api, resource, &collection, name.as_deref()).await,
    }
}

async fn list(api: &Api, resource: &Resource, collection: &str, name: Option<&str>) -> Result<Vec<Value>, Failure> {
    let mut objects = Vec::new();
    let collect = |mut object: Map<String, Value>| {
        // Lists of built-in kinds leave these out.
        object.insert("apiVersion".to_owned(), resource.api_version.clone().into());
        object.insert("kind".to_owned(), resource.kind.clone().into());
        objects.push(object.into());
    };
    for_each(api, Listing { collection, name, ..Listing::default() }, collect).await?;
    Ok(objects)
}

pub async fn for_each<T: DeserializeOwned>(
    api: &Api,
    listing: Listing<'_>,
    mut visit: impl FnMut(T),
) -> Result<(), Failure> {
    let mut params = ListParams {
        field_selector: listing.name.map(|name| format!("metadata.name={name}")),
        label_selector: listing.label_selector.map(str::to_owned),
        limit: Some(if listing.is_bulky { BULKY_PAGE_SIZE } else { PAGE_SIZE }),
        ..ListParams::default()
    };
    loop {
        let page: Page<T> = api.call(Collection::new(listing.collection).list(&params)?).await?;
        page.items.into_iter().flatten().for_each(&mut visit);
        params.continue_token = page.metadata.r#continue.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
