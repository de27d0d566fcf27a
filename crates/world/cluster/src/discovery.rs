//! From a resource's name, as kubectl takes it, to where the cluster serves it.

use std::{collections::HashMap, iter, pin::pin};

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResource, APIResourceList};
use refit_engine::world::ReadError;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::{api::Api, failure::Failure};

const CORE: &str = "v1";
const VERSIONS_AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct Resource {
    /// Such as `apps/v1`.
    pub api_version: String,
    pub plural: String,
    pub kind: String,
    pub namespaced: bool,
}

impl Resource {
    pub fn collection(&self, namespace: Option<&str>) -> String {
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        format!("{}{scope}/{}", root(&self.api_version), self.plural)
    }

    pub fn is_secrets(&self) -> bool {
        self.api_version == CORE && self.plural == "secrets"
    }
}

#[derive(Default)]
pub struct Discovery {
    resolved: Mutex<HashMap<String, Resource>>,
}

impl Discovery {
    /// `wanted` is a plural, a singular, a kind or a short name, perhaps followed by `.GROUP` or `.VERSION.GROUP`.
    pub async fn resolve(&self, api: &Api, wanted: &str) -> Result<Resource, ReadError> {
        if let Some(resource) = self.resolved.lock().await.get(wanted) {
            return Ok(resource.clone());
        }
        let doing = format!("looking up the resource {wanted}");
        let Search { found, unread } = search(api, &wanted.to_lowercase()).await.map_err(|why| why.of_read(&doing))?;
        match (found, unread) {
            (Some(resource), None) => {
                self.resolved.lock().await.insert(wanted.to_owned(), resource.clone());
                Ok(resource)
            }
            // Not kept, since the group that did not answer may have the better claim to the name.
            (Some(resource), Some(_)) => Ok(resource),
            (None, Some((version, failure))) => {
                Err(failure.of_read(&format!("{doing}, which is in no group that answers; asking {version}")))
            }
            (None, None) => {
                // A server that is starting does not list custom resources yet.
                api.ready().await.map_err(|failure| failure.of_read(&doing))?;
                Err(ReadError::Refused(format!(
                    "the cluster serves no resource {wanted}; `kubectl api-resources` lists those that it does"
                )))
            }
        }
    }

    /// As a manifest names it. `None` if it is not served.
    pub async fn of_kind(&self, api: &Api, api_version: &str, kind: &str) -> Result<Option<Resource>, Failure> {
        let key = format!("{api_version}/{kind}");
        if let Some(resource) = self.resolved.lock().await.get(&key) {
            return Ok(Some(resource.clone()));
        }
        let served = match get::<APIResourceList>(api, &root(api_version)).await {
            Err(failure) if failure.code() == Some(404) => Vec::new(),
            list => list?.resources,
        };
        let found = served.into_iter().find(|it| it.kind == kind && !it.name.contains('/'));
        let found = found.map(|resource| in_version(resource, api_version));
        self.resolved.lock().await.extend(found.clone().map(|resource| (key, resource)));
        Ok(found)
    }

    pub async fn forget(&self, wanted: &str) {
        self.resolved.lock().await.remove(wanted);
    }
}

struct Search {
    found: Option<Resource>,
    /// The first API version that outranks what was found and could not be read, as is common with metrics.
    unread: Option<(String, Failure)>,
}

/// A full name outranks a short one, and after that the server's order of groups decides.
async fn search(api: &Api, wanted: &str) -> Result<Search, Failure> {
    let (name, qualifier) = wanted.split_once('.').map_or((wanted, None), |(name, rest)| (name, Some(rest)));
    let groups = get::<APIGroupList>(api, "/apis").await?.groups;
    let versions = iter::once(CORE.to_owned()).chain(groups.into_iter().flat_map(preferred_first));
    let lists = stream::iter(versions.filter(|version| qualifier.is_none_or(|qualifier| selects(qualifier, version))))
        .map(|version| async move { (get::<APIResourceList>(api, &root(&version)).await, version) });
    let mut lists = pin!(lists.buffered(VERSIONS_AT_ONCE));

    let (mut unread, mut by_short_name) = (None, None);
    while let Some((list, version)) = lists.next().await {
        let served = match list {
            Ok(list) => list.resources,
            Err(failure) => {
                unread.get_or_insert((version, failure));
                continue;
            }
        };
        for resource in served.into_iter().filter(|resource| !resource.name.contains('/')) {
            if [&resource.name, &resource.singular_name, &resource.kind].iter().any(|n| n.eq_ignore_ascii_case(name)) {
                return Ok(Search { found: Some(in_version(resource, &version)), unread });
            }
            if by_short_name.is_none() && resource.short_names.iter().flatten().any(|short| short == name) {
                by_short_name = Some(in_version(resource, &version));
            }
        }
    }
    Ok(Search { found: by_short_name, unread })
}

fn preferred_first(group: APIGroup) -> impl Iterator<Item = String> {
    let mut versions = group.versions;
    versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
    versions.into_iter().map(|version| version.group_version)
}

fn selects(qualifier: &str, api_version: &str) -> bool {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    qualifier == group || qualifier.split_once('.') == Some((version, group))
}

fn in_version(resource: APIResource, api_version: &str) -> Resource {
    let APIResource { name, kind, namespaced, .. } = resource;
    Resource { api_version: api_version.to_owned(), plural: name, kind, namespaced }
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version == CORE { "api" } else { "apis" })
}

async fn get<T: DeserializeOwned>(api: &Api, path: &str) -> Result<T, Failure> {
    api.call(http::Request::get(path).body(Vec::new()).map_err(|error| Failure::Unreadable(error.to_string()))?).await
}
