//! The ClusterVersion's status, and the changes that are made to it.

use jiff::Timestamp;
use refit_graph::{Offer, Release};
use refit_model::{
    Format, Version,
    history::{Accepted, History, Update},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Conditions, Objection, Report, VersionObject, Wish, object::or_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub observed_generation: i64,
    pub desired: Release,
    #[serde(deserialize_with = "or_default")]
    pub history: History,
    #[serde(deserialize_with = "or_default")]
    pub conditions: Conditions,
    #[serde(deserialize_with = "or_default")]
    pub available_updates: Vec<Release>,
    #[serde(deserialize_with = "or_default")]
    pub conditional_updates: Vec<UpdateWithRisks>,
    /// OKD's has none.
    pub refit: Option<Own>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UpdateWithRisks {
    pub release: Release,
    pub risks: Value,
    pub conditions: Conditions,
}

/// Beside the engine's goal, which is not touched here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Own {
    format: Format<1>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Accepted>,
    /// Stands for the question that the updates on offer answer.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub updates_for: String,
}

impl Status {
    pub fn accepted(&self) -> Option<&Accepted> {
        self.refit.as_ref()?.release.as_ref()
    }

    pub fn own(&mut self) -> &mut Own {
        self.refit.get_or_insert_default()
    }

    /// Whether the newest entry of the history is unfinished.
    pub fn is_updating(&self) -> bool {
        self.history.head().is_some_and(|head| !head.is_completed() && head.completion_time.is_none())
    }

    pub(crate) fn kubernetes(&self) -> Option<Version> {
        self.desired.version.parse().ok()
    }

    pub fn accept(&mut self, accepted: Accepted, url: Option<String>, update: Update, now: Timestamp) {
        let listed = self.available_updates.iter().chain(self.conditional_updates.iter().map(|it| &it.release));
        let listed = listed.into_iter().find(|it| it.image == accepted.image).cloned().unwrap_or_default();
        let (version, image) = (accepted.version.clone(), accepted.image.clone());
        self.desired = Release { version, image, url: url.or(listed.url), channels: listed.channels };
        self.history.open(update);
        self.own().release = Some(accepted);
        // They were offered to the release before.
        (self.available_updates, self.conditional_updates) = Default::default();
        self.own().updates_for.clear();
        self.show_acceptance(now);
        Report::starting(&self.desired.version).write(&mut self.conditions, now);
    }

    /// The conditions that follow from the rest, and from the spec of `seen`.
    pub fn sum_up(&mut self, seen: &VersionObject, upgradeable: Option<&Objection>, now: Timestamp) {
        self.observed_generation = seen.metadata.generation;
        let reached = self.history.last_completed().map(|it| format!("Done applying {}", it.version));
        self.conditions.set("Available", Some(reached.is_some()), "", &reached.unwrap_or_default(), now);
        match upgradeable {
            Some(Objection(reason, message)) => self.conditions.set("Upgradeable", Some(false), reason, message, now),
            None => self.conditions.remove("Upgradeable"),
        }
        match seen.invalidity() {
            Some(message) => self.conditions.set("Invalid", Some(true), "InvalidClusterVersion", &message, now),
            None => self.conditions.remove("Invalid"),
        }
        // A refusal ends with its request.
        if !matches!(seen.wish(), Wish::Release(_)) {
            self.show_acceptance(now);
        }
    }

    fn show_acceptance(&mut self, now: Timestamp) {
        match self.accepted().map(|it| format!("Payload loaded version={:?} image={:?}", it.version, it.image)) {
            Some(message) => self.conditions.set("ReleaseAccepted", Some(true), "PayloadLoaded", &message, now),
            None => self.conditions.remove("ReleaseAccepted"),
        }
    }

    /// For a cluster that follows no release, and that refit has not taken to the version that it runs.
    pub fn find_at(&mut self, running: &Version, is_everywhere: bool, now: Timestamp) {
        let version = running.semantic();
        if self.history.head().is_none_or(|head| is_everywhere && head.is_completed() && head.version != version) {
            self.desired = Release { version: version.clone(), ..Release::default() };
            self.history.open(Update::begun(version, now));
            self.history.complete(now);
        }
    }

    pub fn offer(&mut self, Offer { current, available, conditional }: Offer, now: Timestamp) {
        let before = std::mem::take(&mut self.conditional_updates);
        for update in conditional {
            let old = before.iter().find(|it| it.release.version == update.release.version);
            let (mut conditions, said) = (old.map(|it| it.conditions.clone()).unwrap_or_default(), update.recommended);
            conditions.set("Recommended", said.status, &said.reason, &said.message, now);
            let risks = serde_json::to_value(update.risks).unwrap_or_default();
            self.conditional_updates.push(UpdateWithRisks { release: update.release, risks, conditions });
        }
        self.available_updates = available;
        self.desired.channels = current.channels;
        self.desired.url = self.desired.url.take().or(current.url);
    }

    /// The reason and the message, if the version is on offer only with a warning.
    pub fn warning_against(&self, version: &str) -> Option<(&str, &str)> {
        let update = self.conditional_updates.iter().find(|it| it.release.version == version)?;
        match update.conditions.get("Recommended") {
            Some(said) => (said.status != "True").then_some((&said.reason, &said.message)),
            None => Some(("NotEvaluated", "Its risks have not been evaluated yet.")),
        }
    }
}
