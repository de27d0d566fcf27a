//! What a rule says of one subject.

use refit_model::{
    finding::{Evidence, Remedy, Severity, Subject},
    pod::ObjectName,
};

pub(crate) struct Report {
    pub severity: Severity,
    pub summary: String,
    pub subject: Subject,
    pub evidence: Vec<Evidence>,
    pub remedies: Vec<Remedy>,
}

pub(crate) fn node(name: &str) -> Subject {
    Subject { kind: "Node", namespace: None, name: name.to_owned() }
}

pub(crate) fn pod(name: &ObjectName) -> Subject {
    Subject { kind: "Pod", namespace: Some(name.namespace.to_string()), name: name.name.to_string() }
}

pub(crate) fn cluster() -> Subject {
    Subject { kind: "ClusterVersion", namespace: None, name: "version".to_owned() }
}

impl Report {
    pub fn blocker(subject: Subject, summary: String) -> Self {
        Self { severity: Severity::Blocker, summary, subject, evidence: Vec::new(), remedies: Vec::new() }
    }

    pub fn warning(subject: Subject, summary: String) -> Self {
        Self { severity: Severity::Warning, ..Self::blocker(subject, summary) }
    }

    pub fn evidence(mut self, source: impl Into<String>, text: &str) -> Self {
        if !text.is_empty() {
            self.evidence.push(Evidence { source: source.into(), text: text.to_owned() });
        }
        self
    }

    pub fn remedy(mut self, text: impl Into<String>) -> Self {
        self.remedies.push(Remedy { text: text.into(), command: None, disruptive: false });
        self
    }

    /// A remedy with a command, quoted so that it can be pasted into a shell.
    pub fn command<'a>(mut self, text: &str, argv: impl IntoIterator<Item = &'a str>) -> Self {
        self.remedies.push(Remedy { text: text.to_owned(), command: shlex::try_join(argv).ok(), disruptive: false });
        self
    }
}
