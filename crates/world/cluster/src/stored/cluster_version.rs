//! The ClusterVersion `version`.
//!
//! Its spec and its status cannot be written together. All that is loaded comes from the status, so that second write
//! is the one that counts, and an object that has had only the first holds no goal yet.

use kube::api::ObjectMeta;
use refit_engine::world::{ReadError, Refusal, Stored, Versioned, Write};
use refit_model::{goal::ClusterVersion, history::History, node::Revision, version::VersionRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Group, definition, put, replacing, saved, versioned};
use crate::{
    Kube,
    api::Api,
    failure::{Failure, unsent},
};

pub const NAME: &str = "version";
const SUBJECT: &str = "ClusterVersion version";

#[derive(Default, Deserialize)]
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

    /// Then Kubernetes is one of its components, and the spec and the history are the release's.
    fn follows_a_release(&self) -> bool {
        self.status.pointer("/refit/release").is_some()
    }

    /// The spec may be git's, and may ask for the next version already. Only a new goal that it does not cover changes it.
    fn keeps_its_spec(&self, value: &ClusterVersion) -> bool {
        let wish = self.spec["desiredUpdate"]["version"].as_str().and_then(|it| it.parse::<VersionRequest>().ok());
        self.follows_a_release()
            || wish.is_some_and(|wish| wish.admits(value.goal.target()))
            || self.goal().is_some_and(|it| it["id"] == value.goal.id)
    }

    fn status_with(&self, value: &ClusterVersion) -> Result<Value, Failure> {
        let goal = replacing(self.goal().unwrap_or(&Value::Null), json!(value.goal));
        let mut status = json!({"refit": {"format": 1, "goal": goal, "upgrades": value.history}});
        if !self.follows_a_release() {
            let mut history = Option::<History>::deserialize(&self.status["history"])?.unwrap_or_default();
            value.history.iter().take(1).for_each(|upgrade| history.mirror(upgrade));
            status["history"] = json!(history);
            status["desired"] = json!({"version": value.goal.target().semantic(), "image": ""});
        }
        Ok(status)
    }
}

impl Stored<ClusterVersion> for Kube {
    async fn load(&self) -> Result<Option<Versioned<ClusterVersion>>, ReadError> {
        let (_, Some(object)) = read(self).await? else { return Ok(None) };
        let Some(goal) = object.goal() else { return Ok(None) };
        let unreadable =
            |error| ReadError::Refused(format!("reading {SUBJECT}: its status cannot be understood: {error}"));
        let goal = Deserialize::deserialize(goal).map_err(unreadable)?;
        let history = Option::deserialize(&object.status["refit"]["upgrades"]).map_err(unreadable)?.unwrap_or_default();
        Ok(Some(versioned(ClusterVersion { goal, history }, object.metadata.resource_version)))
    }

    async fn save(&self, value: &ClusterVersion, expected: Option<&Revision>) -> Write<Revision> {
        let (group, stored) = match read(self).await {
            Ok(found) => found,
            Err(error) => return unsent(error),
        };
        let expected = match (expected, &stored) {
            (Some(revision), _) => Some(revision.clone()),
            (None, Some(object)) if object.goal().is_some() => return Write::Refused(Refusal::Conflict),
            (None, without_goal) => {
                without_goal.as_ref().and_then(|it| it.metadata.resource_version.clone()).map(Revision)
            }
        };
        saved(write(&self.api, group, &stored.unwrap_or_default(), value, expected).await, SUBJECT)
    }
}

async fn read(cluster: &Kube) -> Result<(Group, Option<Object>), ReadError> {
    let (api, group) = (&cluster.api, cluster.group().await?);
    let found = match api.get(&group.versions(), NAME).await {
        // A server that has just started does not serve the kind either, so the definition has the last word.
        Err(unserved) if unserved.code() == Some(404) => match definition::exists(api, group).await {
            Ok(true) => Err(Failure::NotTaken("its kind is defined, but not served yet".to_owned())),
            Ok(false) => Ok(None),
            Err(failure) => Err(failure),
        },
        found => found,
    };
    found.map(|object| (group, object)).map_err(|failure| failure.of_read(&format!("reading {SUBJECT}")))
}

async fn write(
    api: &Api,
    group: Group,
    stored: &Object,
    value: &ClusterVersion,
    expected: Option<Revision>,
) -> Result<Revision, Failure> {
    let (mut asking, versions) = (group.blank_version(), group.versions());
    asking["spec"]["desiredUpdate"] = replacing(&stored.spec["desiredUpdate"], json!({"version": value.goal.target()}));
    let revision = match expected {
        Some(revision) if stored.keeps_its_spec(value) => revision,
        expected => put(api, &versions, NAME, asking, expected.as_ref()).await?,
    };
    api.patch_status(&versions, NAME, &revision, stored.status_with(value)?).await
}
