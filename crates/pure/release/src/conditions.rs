//! A list of conditions, which keeps the time at which each last changed.

use jiff::Timestamp;
use refit_model::text::printable;
use serde::{Deserialize, Serialize};

/// A component may say anything, and the object must stay small.
const MAX_MESSAGE_CHARS: usize = 4000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn get(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|it| it.r#type == name)
    }

    /// The condition, if it is known to be so.
    pub fn that_is(&self, name: &str, holds: bool) -> Option<&Condition> {
        self.get(name).filter(|it| it.status == word(Some(holds)))
    }

    /// `None` is Unknown.
    pub fn set(&mut self, name: &str, holds: Option<bool>, reason: &str, message: &str, now: Timestamp) {
        let since = self.get(name).filter(|it| it.status == word(holds)).and_then(|it| it.last_transition_time);
        let condition = Condition {
            r#type: name.to_owned(),
            status: word(holds).to_owned(),
            reason: reason.to_owned(),
            message: printable(message).chars().take(MAX_MESSAGE_CHARS).collect(),
            last_transition_time: since.or(Timestamp::from_second(now.as_second()).ok()),
        };
        match self.0.iter_mut().find(|it| it.r#type == name) {
            Some(old) => *old = condition,
            None => self.0.push(condition),
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|it| it.r#type != name);
    }
}

fn word(holds: Option<bool>) -> &'static str {
    match holds {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    }
}
