//! The results of `refit graph lint` and `path`.

use refit_graph::{Data, Mistake, Obstacle, Severity, Source, Way};
use refit_model::{Format, text::counted};
use semver::Version;
use serde::Serialize;

use super::page::{BAD, CAUTION, FAINT, GOOD, Page, Render, STRONG};

#[derive(Serialize)]
pub struct Linted {
    format: Format<1>,
    channels: usize,
    blocks: usize,
    risks: usize,
    releases: Option<usize>,
    mistakes: Vec<Mistake>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    format: Format<1>,
    /// Only ever one without risks.
    path: Option<Vec<Version>>,
    /// Why there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    risky_path: Vec<Version>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    obstacles: Vec<Obstacle>,
}

impl Linted {
    pub fn new(data: &Data, releases: Option<&[Source]>, mistakes: Vec<Mistake>) -> Self {
        let (channels, blocks, risks) = (data.channel_count(), data.block_count(), data.risk_count());
        Self { format: Format, channels, blocks, risks, releases: releases.map(<[_]>::len), mistakes }
    }
}

impl Render for Linted {
    fn render(&self, page: &mut Page) {
        // The gravest last, where a terminal still shows them.
        for mistakes in self.mistakes.chunk_by(|one, other| one.severity == other.severity).rev() {
            for mistake in mistakes {
                let (style, label) = match mistake.severity {
                    Severity::Fatal => (BAD, "fatal:"),
                    Severity::Error => (BAD, "error:"),
                    Severity::Warning => (CAUTION, "warning:"),
                };
                page.styled(style, label)
                    .text(format!(" {mistake} "))
                    .styled(FAINT, format!("[{}]", mistake.rule))
                    .end();
            }
        }

        let counts = [(self.channels, "channel"), (self.blocks, "block"), (self.risks, "risk")].into_iter();
        let read: Vec<_> =
            counts.chain(self.releases.map(|count| (count, "release"))).map(|(n, it)| counted(n, it)).collect();
        let warnings = self.mistakes.iter().filter(|mistake| mistake.severity == Severity::Warning).count();
        let errors = self.mistakes.len() - warnings;
        let verdict = format!("{}, {}", counted(errors, "error"), counted(warnings, "warning"));
        page.text(format!("{}: ", read.join(", "))).styled(if errors == 0 { GOOD } else { BAD }, verdict).end();
    }
}

impl Route {
    pub fn along(Way { versions, obstacles }: Way) -> Self {
        if obstacles.is_empty() {
            return Self { path: Some(versions), ..Self::default() };
        }
        Self { risky_path: versions, obstacles, ..Self::none("Every path has risks.".to_owned()) }
    }

    pub fn none(reason: String) -> Self {
        Self { reason: Some(reason), ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.path.is_some()
    }
}

impl Render for Route {
    fn render(&self, page: &mut Page) {
        if let Some(path) = &self.path {
            page.line(hops(path));
        }
        if let Some(reason) = &self.reason {
            page.styled(BAD, reason).end();
        }
        if !self.risky_path.is_empty() {
            page.line(format!("This one has them on the fewest hops: {}", hops(&self.risky_path)));
        }
        for Obstacle { from, to, risks } in &self.obstacles {
            page.end().styled(STRONG, format!("{from} -> {to}")).end();
            for risk in risks {
                page.text("  ").styled(CAUTION, &risk.name).line(format!(": {}\n{}", risk.message.trim(), risk.url));
            }
        }
    }
}

fn hops(versions: &[Version]) -> String {
    versions.iter().map(Version::to_string).collect::<Vec<_>>().join(" -> ")
}
