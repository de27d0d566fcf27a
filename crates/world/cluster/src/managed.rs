//! A release's objects, which may be of any kind, and are found by their own `apiVersion`, `kind` and name.

use kube::{
    api::{Patch, PatchParams},
    core::Request as Collection,
};
use serde_json::{Value, json};

use crate::{Kube, failure::Failure, raw::checked};

/// Apart from `refit`, so that a release and `refit install` do not remove each other's fields.
const MANAGER: &str = "refit-release";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// As OpenShift's ClusterVersion words it.
    pub reason: &'static str,
    pub message: String,
}

impl Rejection {
    pub const TYPE_MISSING: &str = "UpdatePayloadResourceTypeMissing";
    pub const INVALID: &str = "UpdatePayloadResourceInvalid";
    pub const FORBIDDEN: &str = "UpdatePayloadResourceForbidden";
    /// Such as that of a webhook which is down.
    pub const CLUSTER_ERROR: &str = "UpdatePayloadClusterError";
    const NOT_NOW: &str = "UpdatePayloadClusterDown";

    /// Whether it says nothing about the object.
    pub fn is_passing(&self) -> bool {
        self.reason == Self::NOT_NOW
    }
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        let message = failure.to_string();
        let reason = match failure.code() {
            _ if failure.is_outage() => Self::NOT_NOW,
            Some(408 | 409 | 429 | 504) => Self::NOT_NOW,
            Some(401) => "UpdatePayloadClusterUnauthorized",
            Some(403) => Self::FORBIDDEN,
            Some(404) if failure.is_absent() => "UpdatePayloadResourceNotFound",
            Some(404) => Self::TYPE_MISSING,
            // Server-side apply's word for an unknown field.
            Some(500) if message.contains("typed patch object") => Self::INVALID,
            Some(500..) => Self::CLUSTER_ERROR,
            _ => Self::INVALID,
        };
        Self { reason, message }
    }
}

impl Kube {
    /// `None` also if its kind is not served.
    pub async fn live_object(&self, object: &Value) -> Result<Option<Value>, Rejection> {
        let found = async {
            let (collection, name) = self.place_of(object).await?;
            self.judged(object, self.api.get(&collection, name).await).await
        };
        match found.await {
            Err(rejection) if rejection.reason == Rejection::TYPE_MISSING => {
                // A server that is starting serves no custom resources.
                self.api.ready().await.map_err(|failure| Failure::NotTaken(failure.to_string()))?;
                Ok(None)
            }
            found => found,
        }
    }

    /// By server-side apply, which takes over the fields that it sets. Returns the object as it then is.
    pub async fn impose(&self, object: &Value, dry_run: bool) -> Result<Value, Rejection> {
        let (collection, name) = self.place_of(object).await?;
        let params = PatchParams { dry_run, ..PatchParams::apply(MANAGER).force() };
        let request = Collection::new(collection).patch(name, &params, &Patch::Apply(object)).map_err(Failure::from)?;
        self.judged(object, self.api.call(request).await).await
    }

    /// Only that very object, and what it owns after it.
    pub async fn withdraw(&self, live: &Value) -> Result<(), Rejection> {
        let (collection, name) = self.place_of(live).await?;
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": live["metadata"]["uid"]}});
        Ok(self.send_delete(&collection, name, &options).await?)
    }

    async fn place_of<'a>(&self, object: &'a Value) -> Result<(String, &'a str), Rejection> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (api_version, kind, namespace) = (text("/apiVersion"), text("/kind"), text("/metadata/namespace"));
        let refuse = |reason, message| Err(Rejection { reason, message });
        let collection = match self.discovery.of_kind(&self.api, api_version, kind).await? {
            None => return refuse(Rejection::TYPE_MISSING, format!("the cluster serves no {kind} in {api_version}")),
            Some(resource) if !resource.namespaced => resource.collection(None),
            Some(_) if namespace.is_empty() => return refuse(Rejection::INVALID, "it needs a namespace".to_owned()),
            Some(resource) => resource.collection(Some(checked(namespace)?)),
        };
        Ok((collection, checked(text("/metadata/name"))?))
    }

    /// A kind that was served may have ended.
    async fn judged<T>(&self, object: &Value, outcome: Result<T, Failure>) -> Result<T, Rejection> {
        if outcome.as_ref().is_err_and(|failure| failure.code() == Some(404)) {
            let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
            self.discovery.forget(&format!("{api_version}/{kind}")).await;
        }
        Ok(outcome?)
    }
}
