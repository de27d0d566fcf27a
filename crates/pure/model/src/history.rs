//! What a ClusterVersion shows of the past, and the release that it follows. The field names are OpenShift's.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Format, Version,
    goal::{HistoryEntry, HistoryState},
};

/// On each object that a release has applied, with that release's version.
pub const RELEASE_ANNOTATION: &str = "refit.dev/release";

/// The release that was last accepted, and how far it has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accepted {
    pub format: Format<1>,
    pub version: String,
    /// As it was asked for, which may be by a tag.
    pub image: String,
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<Version>,
    /// The run level that is being applied. All below it are done.
    pub level: u32,
}

/// Newest first. Of releases, and of Kubernetes' own versions from before the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History(pub Vec<Update>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    pub state: HistoryState,
    pub started_time: Timestamp,
    pub completion_time: Option<Timestamp>,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub image: String,
    #[serde(default)]
    pub verified: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub accepted_risks: String,
}

impl Update {
    pub fn begun(version: String, now: Timestamp) -> Self {
        Self {
            state: HistoryState::Partial,
            started_time: now,
            completion_time: None,
            version,
            image: String::new(),
            verified: false,
            accepted_risks: String::new(),
        }
    }

    pub fn is_completed(&self) -> bool {
        self.state == HistoryState::Completed
    }

    fn minor(&self) -> Option<(u32, u32)> {
        self.version.parse::<Version>().ok().map(|it| (it.major, it.minor))
    }
}

impl History {
    const LIMIT: usize = 100;

    pub fn head(&self) -> Option<&Update> {
        self.0.first()
    }

    pub fn last_completed(&self) -> Option<&Update> {
        self.0.iter().find(|update| update.is_completed())
    }

    /// One that it cuts short stays `Partial`.
    pub fn open(&mut self, update: Update) {
        if let Some(head) = self.0.first_mut() {
            head.completion_time.get_or_insert(update.started_time);
        }
        self.0.insert(0, update);
        while self.0.len() > Self::LIMIT {
            self.0.remove((0..self.0.len()).min_by_key(|index| self.worth(*index)).unwrap_or_default());
        }
    }

    pub fn complete(&mut self, now: Timestamp) {
        if let Some(head) = self.0.first_mut().filter(|head| !head.is_completed()) {
            (head.state, head.completion_time) = (HistoryState::Completed, Some(now));
        }
    }

    /// Shows how the latest upgrade of Kubernetes stands.
    pub fn mirror(&mut self, upgrade: &HistoryEntry) {
        let update = Update {
            state: upgrade.state,
            completion_time: upgrade.completion_time,
            ..Update::begun(upgrade.version.semantic(), upgrade.started_time)
        };
        match self.0.iter_mut().find(|it| (&it.version, it.started_time) == (&update.version, update.started_time)) {
            Some(shown) => *shown = update,
            None => self.open(update),
        }
    }

    /// OpenShift's ranking, in hundredths.
    fn worth(&self, index: usize) -> i64 {
        let (update, newer, older) = (&self.0[index], &self.0[..index], &self.0[index + 1..]);
        let completes_its_minor =
            |others: &[Update]| others.iter().any(|it| it.is_completed() && it.minor() == update.minor());
        let rank = match update.is_completed() {
            _ if index < 5 || older.is_empty() => 1000,
            true if !newer.iter().any(Update::is_completed) => 1000,
            true if completes_its_minor(newer) && completes_its_minor(older) => 0,
            true => 30,
            false => {
                let (after, before) =
                    (newer.iter().rfind(|it| it.is_completed()), older.iter().find(|it| it.is_completed()));
                if after.map(Update::minor) == before.map(Update::minor) { -20 } else { 20 }
            }
        };
        rank * 100 - 101 * index as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_history_keeps_its_first_entry_and_drops_what_was_cut_short_before_what_was_reached() {
        let mut history = History::default();
        for patch in 0..=100 {
            history.open(Update::begun(format!("2.0.{patch}"), Timestamp::UNIX_EPOCH));
            if patch != 10 {
                history.complete(Timestamp::UNIX_EPOCH);
            }
        }
        let has = |version| history.0.iter().any(|it| it.version == version);
        assert_eq!((history.0.len(), has("2.0.0"), has("2.0.1"), has("2.0.10")), (100, true, true, false));
    }
}
