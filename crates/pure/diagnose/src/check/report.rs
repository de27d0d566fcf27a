//! What a rule says of one subject.

use refit_model::{
    dossier::ObjectId,
    finding::{Evidence, Family, Finding, Remedy, Severity, Waiver},
    pod::ObjectName,
};

use crate::text::shell;

pub(crate) struct Report {
    pub severity: Severity,
    pub summary: String,
    pub subject: ObjectId,
    pub evidence: Vec<Evidence>,
    pub remedies: Vec<Remedy>,
}

pub(crate) fn node(name: &str) -> ObjectId {
    ObjectId::node(name)
}

pub(crate) fn pod(name: &ObjectName) -> ObjectId {
    ObjectId::new("Pod", &name.namespace, &name.name)
}

pub(crate) fn cluster() -> ObjectId {
    ObjectId::cluster_version()
}

impl Report {
    pub fn blocker(subject: ObjectId, summary: String) -> Self {
        Self { severity: Severity::Blocker, summary, subject, evidence: Vec::new(), remedies: Vec::new() }
    }

    pub fn warning(subject: ObjectId, summary: String) -> Self {
        Self::graded(Severity::Warning, subject, summary)
    }

    pub fn note(subject: ObjectId, summary: String) -> Self {
        Self::graded(Severity::Note, subject, summary)
    }

    pub fn graded(severity: Severity, subject: ObjectId, summary: String) -> Self {
        Self { severity, ..Self::blocker(subject, summary) }
    }

    pub fn evidence(mut self, source: impl Into<String>, text: &str) -> Self {
        if !text.is_empty() {
            self.evidence.push(Evidence { source: source.into(), line: None, end_line: None, text: text.to_owned() });
        }
        self
    }

    pub fn remedy(mut self, text: impl Into<String>) -> Self {
        self.remedies.push(Remedy { text: text.into(), command: None, undo: None, disruptive: false });
        self
    }

    /// A remedy with a command, quoted so that it can be pasted into a shell.
    pub fn command<'a>(self, text: &str, argv: impl IntoIterator<Item = &'a str>) -> Self {
        self.shell_line(text, shell::join(argv))
    }

    /// The same for one that is quoted already.
    pub fn shell_line(mut self, text: &str, command: Option<String>) -> Self {
        self.remedies.push(Remedy { text: text.to_owned(), command, undo: None, disruptive: false });
        self
    }

    /// The same for a change that gives up a safeguard, with its undo.
    pub fn change<const N: usize>(mut self, text: &str, command_and_undo: [[&str; N]; 2]) -> Self {
        let [command, undo] = command_and_undo.map(shell::join);
        self.remedies.push(Remedy { text: text.to_owned(), command, undo, disruptive: true });
        self
    }

    pub fn into_finding(self, rule: &'static str, family: Family, waivable: bool, waivers: &[Waiver]) -> Finding {
        let Self { severity, summary, subject, evidence, remedies } = self;
        let (chain, affects, waived) = (Vec::new(), Vec::new(), false);
        let finding =
            Finding { rule, family, severity, summary, subject, chain, affects, evidence, remedies, waivable, waived };
        Finding { waived: waivers.iter().any(|waiver| waiver.covers(&finding)), ..finding }
    }
}
