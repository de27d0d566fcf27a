//! How a release stands, in the conditions Progressing and Failing.

use jiff::Timestamp;
use refit_model::{
    dossier::ObjectId,
    finding::{Finding, Severity},
    text::some_of,
};

use crate::{Awaited, Conditions, Objection};

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub version: String,
    /// Otherwise it has been reached, and is being kept.
    pub is_updating: bool,
    pub done: usize,
    pub total: usize,
    pub awaited: Vec<Awaited>,
    pub cause: Option<Cause>,
    /// Nothing has moved for [`Report::SLOW_AFTER_MINUTES`].
    pub is_slow: bool,
}

/// What `why` has found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    text: String,
    /// Otherwise it may pass by itself.
    is_grave: bool,
}

impl Cause {
    /// Follows each in a message.
    pub const MARK: &str = "`refit why` has the remedy";

    /// The likeliest of the findings that lie below the release, or below what it awaits. The work on nodes explains itself.
    pub fn among(findings: &[Finding], awaited: &[Awaited]) -> Option<Self> {
        let is_below = |finding: &&Finding| {
            let mut above = awaited.iter().filter_map(|it| it.subject.clone()).chain([ObjectId::cluster_version()]);
            let is_of_node = finding.chain.get(1).is_some_and(|it| it.starts_with("Node "));
            // Their own words are in the message already.
            !is_of_node
                && above.clone().all(|it| it != finding.subject)
                && above.any(|it| finding.chain.contains(&it.to_string()))
        };
        findings.iter().find(is_below).map(|finding| Self {
            text: format!("{}: {}; {}", finding.rule, finding.summary, Self::MARK),
            is_grave: finding.severity != Severity::Note,
        })
    }
}

impl Report {
    pub const SLOW_AFTER_MINUTES: u64 = 30;

    pub(crate) fn starting(version: &str) -> Self {
        Self { version: version.to_owned(), is_updating: true, ..Self::default() }
    }

    pub fn write(&self, conditions: &mut Conditions, now: Timestamp) {
        let (version, failure) = (&self.version, self.failure());
        let reason = failure.as_ref().map(|it| &*it.0).or(self.awaited.first().map(|it| it.reason)).unwrap_or_default();
        let names = some_of(&Vec::from_iter(self.awaited.iter().map(|it| &it.name)));
        let progress = match &failure {
            Some(failure) if self.is_updating => format!("Unable to apply {version}: {}", failure.1),
            Some(failure) => format!("Error while reconciling {version}: {}", failure.1),
            None if !self.is_updating => format!("Cluster version is {version}"),
            None => self.working(&names),
        };
        let reason = if self.is_updating || failure.is_some() { reason } else { "" };
        conditions.set("Progressing", Some(self.is_updating), reason, &progress, now);
        match &failure {
            Some(Objection(reason, message)) => conditions.set("Failing", Some(true), reason, message, now),
            None if self.is_updating && self.is_slow => {
                let message = format!(
                    "waiting on {names} over {} minutes which is longer than expected",
                    Self::SLOW_AFTER_MINUTES
                );
                conditions.set("Failing", None, "SlowClusterOperator", &message, now);
            }
            None => conditions.set("Failing", Some(false), "", "", now),
        }
    }

    fn working(&self, names: &str) -> String {
        let Self { version, done, total, .. } = self;
        let mut text = format!("Working towards {version}");
        if let Some(percent) = (done * 100).checked_div(*total) {
            text += &format!(": {done} of {total} done ({percent}% complete)");
        }
        if !names.is_empty() {
            text += &format!(", waiting on {names}");
        }
        let details = self.awaited.iter().map(|it| &it.message).filter(|it| !it.is_empty());
        self.cause
            .iter()
            .map(|it| &it.text)
            .chain(details)
            .next()
            .into_iter()
            .fold(text, |text, it| format!("{text}: {it}"))
    }

    fn failure(&self) -> Option<Objection> {
        let failed =
            self.awaited.iter().filter(|it| it.is_failure).map(|it| Objection::new(it.reason, it.message.clone()));
        let own = Objection::of_all(failed.collect(), ("MultipleErrors", "Multiple errors are preventing progress:"));
        match (own, &self.cause, self.awaited.first()) {
            (Some(Objection(reason, message)), Some(cause), _) => {
                Some(Objection(reason, format!("{message}\nThe cause is {}", cause.text)))
            }
            (None, Some(cause), Some(first)) if cause.is_grave && self.is_updating => {
                let names = some_of(&Vec::from_iter(self.awaited.iter().map(|it| &it.name)));
                Some(Objection::new(first.reason, format!("waiting on {names}: {}", cause.text)))
            }
            (own, ..) => own,
        }
    }
}
