//! Whole objects as JSON, by their collection's path: for Plans, Jobs, and what `refit install` applies.

use kube::{
    api::{Patch, PatchParams},
    core::Request as Collection,
};
use refit_engine::world::{ReadError, Write};
use refit_model::json::name_of;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Kube, Listing,
    api::{FIELD_MANAGER, Request, own},
    failure::{Failure, written},
    objects::{for_each, is_path_segment},
};

impl Kube {
    /// `None` also if the cluster does not serve its kind.
    pub async fn get(&self, collection: &str, name: &str) -> Result<Option<Value>, ReadError> {
        match async { self.api.get(collection, checked(name)?).await }.await {
            Err(failure) if failure.code() == Some(404) => Ok(None),
            found => found.map_err(|failure| failure.of_read(&doing("reading", collection, name))),
        }
    }

    /// A kind that is not served is an outage, since an API server that is starting serves no custom resources.
    pub async fn list(&self, collection: &str, label_selector: Option<&str>) -> Result<Vec<Value>, ReadError> {
        let mut objects = Vec::new();
        let listing = Listing { collection, label_selector, ..Listing::default() };
        let listed = for_each(&self.api, listing, |object| objects.push(object)).await;
        listed.map(|()| objects).map_err(|failure| failure.of_read(doing("listing", collection, "").trim_end()))
    }

    /// Whether that CustomResourceDefinition exists, and is not being deleted.
    pub async fn is_defined(&self, name: &str) -> Result<bool, ReadError> {
        Ok(self.get(crate::DEFINITIONS, name).await?.is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null()))
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Write {
        let created = self.api.create(collection, object).await.map(drop);
        written(created, &doing("creating", collection, name_of(object)))
    }

    /// By server-side apply.
    pub async fn apply(&self, collection: &str, object: &Value) -> Write {
        let (name, params) = (name_of(object), PatchParams::apply(FIELD_MANAGER).force());
        let request = || Ok(Collection::new(collection).patch(checked(name)?, &params, &Patch::Apply(object))?);
        written(self.send(request()).await, &doing("applying", collection, name))
    }

    /// A merge patch. With a `resourceVersion` in it, it applies only to the object at that.
    pub async fn merge(&self, collection: &str, name: &str, patch: &Value) -> Write {
        let request = || Ok(Collection::new(collection).patch(checked(name)?, &own(), &Patch::Merge(patch))?);
        written(self.send(request()).await, &doing("changing", collection, name))
    }

    pub async fn merge_status(&self, collection: &str, name: &str, patch: &Value) -> Write {
        let patch = Patch::Merge(patch);
        let request = || Ok(Collection::new(collection).patch_subresource("status", checked(name)?, &own(), &patch)?);
        written(self.send(request()).await, &doing("writing the status of", collection, name))
    }

    /// Turns the part `old` of the status into `new`, if the object is still at `revision`.
    pub async fn replace_in_status(
        &self,
        collection: &str,
        name: &str,
        revision: &str,
        [old, new]: [Value; 2],
    ) -> Write {
        let patch = json!({"metadata": {"resourceVersion": revision}, "status": crate::stored::replacing(&old, new)});
        self.merge_status(collection, name, &patch).await
    }

    /// `options` are `DeleteOptions`. Done also if it is gone already.
    pub async fn delete(&self, collection: &str, name: &str, options: &Value) -> Write {
        written(self.send_delete(collection, name, options).await, &doing("deleting", collection, name))
    }

    pub(crate) async fn send_delete(&self, collection: &str, name: &str, options: &Value) -> Result<(), Failure> {
        let request = || {
            let request = http::Request::delete(format!("{collection}/{}", checked(name)?));
            let request = request.header(http::header::CONTENT_TYPE, "application/json");
            request.body(options.to_string().into_bytes()).map_err(|error| Failure::Misconfigured(error.to_string()))
        };
        match self.send(request()).await {
            Err(failure) if failure.is_absent() => Ok(()),
            outcome => outcome,
        }
    }

    /// With no grace period.
    pub async fn delete_now(&self, collection: &str, name: &str) -> Write {
        self.delete(collection, name, &json!({"gracePeriodSeconds": 0})).await
    }

    async fn send(&self, request: Result<Request, Failure>) -> Result<(), Failure> {
        self.api.call::<IgnoredAny>(request?).await.map(drop)
    }
}

/// A Plan may give any text as a Secret's name.
pub(crate) fn checked(name: &str) -> Result<&str, Failure> {
    is_path_segment(name).then_some(name).ok_or_else(|| Failure::Misconfigured("that is not a name".to_owned()))
}

fn doing(verb: &str, collection: &str, name: &str) -> String {
    format!("{verb} {} {name}", collection.rsplit('/').next().unwrap_or_default())
}
