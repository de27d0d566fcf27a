//! The ClusterVersion `version`.
//!
//! Its spec and its status cannot be written together. All that is loaded comes from the status, so that second write
//! is the one that counts, and an object that has had only the first holds no goal yet.

use kube::api::ObjectMeta;
use refit_engine::world::{ReadError, Refusal, Stored, Versioned, Write};
use refit_model::{goal::ClusterVersion, node::Revision, version::VersionRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{definition, put, saved, versioned};
use crate::{
    Kube,
    api::Api,
    failure::{Failure, unsent},
};

pub const NAME: &str = "version";
const SUBJECT: &str = "ClusterVersion version";

#[derive(Deserialize)]
struct Object {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl Object {
    fn goal(&self) -> Option<&Value> {
        self.status.pointer("/refit/goal")
    }

    /// The spec may be git's, and may ask for the next version already. Only a new goal that it does not cover changes it.
    fn keeps_its_spec(&self, value: &ClusterVersion) -> bool {
        let wish = self.spec["desiredUpdate"]["version"].as_str().and_then(|it| it.parse::<VersionRequest>().ok());
        wish.is_some_and(|wish| wish.admits(value.goal.target()))
            || self.goal().is_some_and(|it| it["id"] == value.goal.id)
    }
}

impl Stored<ClusterVersion> for Kube {
    async fn load(&self) -> Result<Option<Versioned<ClusterVersion>>, ReadError> {
        let Some(object) = read(&self.api).await? else { return Ok(None) };
        let Some(goal) = object.goal() else { return Ok(None) };
        let unreadable =
            |error| ReadError::Refused(format!("reading {SUBJECT}: its status cannot be understood: {error}"));
        let goal = Deserialize::deserialize(goal).map_err(unreadable)?;
        let history = Option::deserialize(&object.status["history"]).map_err(unreadable)?.unwrap_or_default();
        Ok(Some(versioned(ClusterVersion { goal, history }, object.metadata.resource_version)))
    }

    async fn save(&self, value: &ClusterVersion, expected: Option<&Revision>) -> Write<Revision> {
        let stored = match read(&self.api).await {
            Ok(stored) => stored,
            Err(error) => return unsent(error),
        };
        let keeps_spec = stored.as_ref().is_some_and(|stored| stored.keeps_its_spec(value));
        let expected = match (expected, stored) {
            (Some(revision), _) => Some(revision.clone()),
            (None, Some(object)) if object.goal().is_some() => return Write::Refused(Refusal::Conflict),
            (None, without_goal) => without_goal.and_then(|object| object.metadata.resource_version).map(Revision),
        };
        saved(write(&self.api, value, expected, keeps_spec).await, SUBJECT)
    }
}

async fn read(api: &Api) -> Result<Option<Object>, ReadError> {
    let found = match api.get(definition::COLLECTION, NAME).await {
        // A server that has just started does not serve the kind either, so the definition has the last word.
        Err(unserved) if unserved.code() == Some(404) => match definition::exists(api).await {
            Ok(true) => Err(Failure::NotTaken("its kind is defined, but not served yet".to_owned())),
            Ok(false) => Ok(None),
            Err(failure) => Err(failure),
        },
        found => found,
    };
    found.map_err(|failure| failure.of_read(&format!("reading {SUBJECT}")))
}

async fn write(
    api: &Api,
    value: &ClusterVersion,
    expected: Option<Revision>,
    keeps_spec: bool,
) -> Result<Revision, Failure> {
    let target = value.goal.target();
    let spec = json!({
        "apiVersion": definition::API_VERSION,
        "kind": "ClusterVersion",
        "spec": {"desiredUpdate": {"version": target}},
    });
    let revision = match expected {
        Some(revision) if keeps_spec => revision,
        expected => put(api, definition::COLLECTION, NAME, spec, expected.as_ref()).await?,
    };
    let mut status = json!({"desired": {"version": target}, "history": value.history, "refit": {"goal": value.goal}});
    // A merge patch would keep them from the goal before.
    for optional in ["isOperators", "undoes"] {
        status["refit"]["goal"][optional] = status["refit"]["goal"][optional].take();
    }
    api.patch_status(definition::COLLECTION, NAME, &revision, status).await
}
