//! Calls to the API by the current route, each with a deadline.

use std::{sync::Arc, time::Duration};

use futures::AsyncBufRead;
use http::{HeaderValue, Method, header::ACCEPT_ENCODING};
use kube::{
    Client,
    api::{GetParams, Patch, PatchParams, PostParams},
    core::Request as Collection,
};
use refit_model::node::Revision;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{failure::Failure, route::Route, routes::Routes, session::get_text};

const DEADLINE: Duration = Duration::from_secs(10);
pub const FIELD_MANAGER: &str = "refit";

pub type Request = http::Request<Vec<u8>>;

pub struct Api {
    pub routes: Routes,
}

impl Api {
    pub async fn open(routes: Routes) -> Result<Self, Failure> {
        routes.current().session.client().await?;
        Ok(Self { routes })
    }

    pub async fn ready(&self) -> Result<(), Failure> {
        self.routes.current().ready_within(DEADLINE).await
    }

    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        Ok(serde_json::from_str(&self.text(request).await?)?)
    }

    pub async fn text(&self, request: Request) -> Result<String, Failure> {
        let send = |client: Client, request| async move { Ok(client.request_text(request).await?) };
        self.by_any_route(request, send).await
    }

    /// The deadline covers only the start of the answer.
    pub async fn stream(&self, mut request: Request) -> Result<impl AsyncBufRead + use<>, Failure> {
        // From 1.37 a watch is compressed an event at a time, of which kube would decode only the first.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let send = |client: Client, request| async move { Ok(client.request_stream(request).await?) };
        self.by_any_route(request, send).await
    }

    /// A consistent read.
    pub async fn get<T: DeserializeOwned>(&self, collection: &str, name: &str) -> Result<Option<T>, Failure> {
        match self.call(Collection::new(collection).get(name, &GetParams::default())?).await {
            Err(failure) if failure.is_absent() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Revision, Failure> {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
        self.write(Collection::new(collection).create(&params, object.to_string().into_bytes())?).await
    }

    /// A merge patch that applies only to the object at `revision`.
    pub async fn patch(
        &self,
        collection: &str,
        name: &str,
        revision: &Revision,
        patch: Value,
    ) -> Result<Revision, Failure> {
        let (params, patch) = only_at(revision, patch)?;
        self.write(Collection::new(collection).patch(name, &params, &patch)?).await
    }

    /// As [`Self::patch`], for the status subresource.
    pub async fn patch_status(
        &self,
        collection: &str,
        name: &str,
        revision: &Revision,
        status: Value,
    ) -> Result<Revision, Failure> {
        let (params, patch) = only_at(revision, json!({"status": status}))?;
        self.write(Collection::new(collection).patch_subresource("status", name, &params, &patch)?).await
    }

    /// For when a stream has fallen silent: its sister connections are likely dead too.
    pub fn drop_connections(&self) {
        self.routes.current().session.reset();
    }

    async fn write(&self, request: Request) -> Result<Revision, Failure> {
        Ok(self.call::<Stamped>(request).await?.revision())
    }

    /// After an outage the request is sent once more, by another route, unless it is a write that may have been taken.
    async fn by_any_route<T, F>(&self, request: Request, send: impl Fn(Client, Request) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let route = self.routes.current();
        let failure = match self.by_route(&route, request.clone(), &send).await {
            Err(failure) if failure.is_outage() => failure,
            outcome => return outcome,
        };
        let may_repeat = request.method() == Method::GET || failure.was_turned_away();
        match self.routes.instead_of(&route).await {
            Some(other) if may_repeat => self.by_route(&other, request, &send).await,
            Some(_) => Err(failure),
            None => Err(self.routes.explain(&route, failure)),
        }
    }

    async fn by_route<T, F>(
        &self,
        route: &Arc<Route>,
        request: Request,
        send: impl Fn(Client, Request) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let outcome = Self::with_second_opinion(route, request, send).await;
        if !outcome.as_ref().is_err_and(Failure::is_outage) {
            self.routes.note_answer(route);
        }
        outcome
    }

    /// An API server that has just started refuses everyone until it has loaded its roles. So a refusal counts only
    /// if a server that says it is ready repeats it. Repeating a refused write is safe: it had no effect.
    async fn with_second_opinion<T, F>(
        route: &Route,
        request: Request,
        send: impl Fn(Client, Request) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let refusal = match route.session.within(DEADLINE, |client| send(client, request.clone())).await {
            Err(failure) if matches!(failure.code(), Some(401 | 403)) => failure,
            outcome => return outcome,
        };
        let ready_server = async {
            let session = route.second_opinion.lock().await;
            let readiness = session.within(DEADLINE, |client| async move { get_text(&client, "/readyz").await }).await;
            // Credentials that are no good cannot even ask.
            readiness.err().is_none_or(|failure| failure.code() == Some(401)).then_some(session)
        };
        let Ok(Some(session)) = tokio::time::timeout(DEADLINE, ready_server).await else {
            return Err(Failure::NotTaken(format!("it is not ready, and for now says: {refusal}")));
        };
        session.within(DEADLINE, |client| send(client, request)).await
    }
}

fn only_at(revision: &Revision, mut patch: Value) -> Result<(PatchParams, Patch<Value>), Failure> {
    if revision.0.is_empty() {
        // The server would take it for no precondition at all.
        return Err(Failure::Misconfigured("the object's revision is not known".to_owned()));
    }
    patch["metadata"]["resourceVersion"] = json!(revision.0);
    Ok((own(), Patch::Merge(patch)))
}

pub fn own() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}

/// Any object, for its revision.
#[derive(Deserialize)]
pub struct Stamped {
    metadata: Stamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stamp {
    resource_version: String,
}

impl Stamped {
    pub fn revision(self) -> Revision {
        Revision(self.metadata.resource_version)
    }
}
