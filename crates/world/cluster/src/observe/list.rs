//! Listing in pages, so that no more than one page of the API's own form is ever in memory.

use kube::{api::ListParams, core::Request as Collection};
use refit_model::Snapshot;
use serde::Deserialize;

use super::{
    interner::Interner,
    kind::{Kind, Object},
};
use crate::{api::Api, failure::Failure};

const PAGE_SIZE: u32 = 500;

pub struct Listing {
    pub objects: Snapshot,
    /// Where a watch takes over.
    pub resource_version: String,
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct Page<K: Kind> {
    metadata: Position,
    items: Option<Vec<Object<K>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: Option<String>,
}

/// A consistent read. The deadline is per page.
pub async fn list<K: Kind>(api: &Api, field_selector: Option<&str>) -> Result<Listing, Failure> {
    let (mut objects, mut interner) = (Snapshot::default(), Interner::default());
    let mut params =
        ListParams { field_selector: field_selector.map(Into::into), ..Default::default() }.limit(PAGE_SIZE);
    loop {
        let page: Page<K> = api.call(Collection::new(K::PATH).list(&params)?).await?;
        for object in page.items.into_iter().flatten() {
            K::put(object, &mut objects, &mut interner);
        }
        params.continue_token = page.metadata.r#continue.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(Listing { objects, resource_version: page.metadata.resource_version });
        }
    }
}
