//! What is wrong with graph data or releases.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// There is no safe reading, so there is no graph.
    Fatal,
    /// Cincinnati or its clients would skip or misread it. refit serves the safe reading.
    Error,
    /// It may be meant.
    Warning,
}

/// Sorts the gravest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Mistake {
    pub severity: Severity,
    /// A path within the data, or `release VERSION`.
    pub place: String,
    pub rule: &'static str,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}

/// A set, since what is found on each architecture is one mistake.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mistakes(pub BTreeSet<Mistake>);

impl Mistakes {
    pub fn at<'a>(&'a mut self, place: &'a str) -> Notes<'a> {
        Notes { mistakes: self, place }
    }
}

/// Takes down the mistakes of one place.
pub(crate) struct Notes<'a> {
    mistakes: &'a mut Mistakes,
    pub place: &'a str,
}

impl Notes<'_> {
    pub fn fatal(&mut self, rule: &'static str, message: impl Into<String>) {
        self.add(Severity::Fatal, rule, message.into());
    }

    pub fn error(&mut self, rule: &'static str, message: impl Into<String>) {
        self.add(Severity::Error, rule, message.into());
    }

    pub fn warning(&mut self, rule: &'static str, message: impl Into<String>) {
        self.add(Severity::Warning, rule, message.into());
    }

    /// The value, or else nothing and a fatal mistake.
    pub fn require<T>(&mut self, rule: &'static str, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.fatal(rule, message)).ok()
    }

    fn add(&mut self, severity: Severity, rule: &'static str, message: String) {
        self.mistakes.0.insert(Mistake { severity, place: self.place.to_owned(), rule, message });
    }
}
