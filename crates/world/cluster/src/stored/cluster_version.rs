//! The ClusterVersion `version`.
//!
//! Its spec and its status cannot be written together. All that is loaded comes from the status, so that second write
//! is the one that counts, and an object that has had only the first holds no goal yet.

use kube::api::ObjectMeta;
use refit_engine::world::{ReadError, Refusal, Stored, Versioned, Write};
use refit_model::{goal::ClusterVersion, node::Revision};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{definition, put, saved, versioned};
use crate::{
    Kube,
    api::Api,
    failure::{Failure, unsent},
};

const NAME: &str = "version";
const SUBJECT: &str = "ClusterVersion version";

#[derive(Deserialize)]
struct Object {
    metadata: ObjectMeta,
    #[serde(default)]
    status: Value,
}

impl Object {
    fn goal(&self) -> Option<&Value> {
        self.status.pointer("/refit/goal")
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
        let expected = match expected {
            Some(revision) => Some(revision.clone()),
            None => match read(&self.api).await {
                Ok(Some(object)) if object.goal().is_some() => return Write::Refused(Refusal::Conflict),
                Ok(without_goal) => without_goal.and_then(|object| object.metadata.resource_version).map(Revision),
                Err(error) => return unsent(error),
            },
        };
        saved(write(&self.api, value, expected.as_ref()).await, SUBJECT)
    }
}

async fn read(api: &Api) -> Result<Option<Object>, ReadError> {
    let found = match api.get(&definition::collection(), NAME).await {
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

async fn write(api: &Api, value: &ClusterVersion, expected: Option<&Revision>) -> Result<Revision, Failure> {
    let (collection, target) = (definition::collection(), value.goal.target());
    let spec = json!({
        "apiVersion": definition::api_version(),
        "kind": "ClusterVersion",
        "spec": {"desiredUpdate": {"version": target}},
    });
    let revision = put(api, &collection, NAME, spec, expected).await?;
    let mut status = json!({"desired": {"version": target}, "history": value.history, "refit": {"goal": value.goal}});
    // A merge patch would keep it from the goal before.
    status["refit"]["goal"]["undoes"] = json!(value.goal.undoes);
    api.patch_status(&collection, NAME, &revision, status).await
}
