//! Findings, for people.

use refit_model::finding::{Finding, Severity};

use super::page::{BAD, CAUTION, FAINT, Page, Render, STRONG};

/// Of one rule's findings this many are shown. `-o json` has them all.
const SHOWN_PER_RULE: usize = 10;

pub struct Findings<'a>(pub &'a [Finding]);

impl Render for Findings<'_> {
    fn render(&self, page: &mut Page) {
        for group in self.0.chunk_by(|a, b| (a.rule, a.severity) == (b.rule, b.severity)) {
            group.iter().take(SHOWN_PER_RULE).for_each(|finding| finding.render(page));
            if let Some(next) = group.get(SHOWN_PER_RULE) {
                page.line(format!("and {} more of {}", group.len() - SHOWN_PER_RULE, next.rule)).end();
            }
        }
    }
}

impl Render for Finding {
    fn render(&self, page: &mut Page) {
        let (style, label) = match self.severity {
            _ if self.waived => (FAINT, "waived"),
            Severity::Blocker => (BAD, "blocker"),
            Severity::Warning => (CAUTION, "warning"),
            Severity::Note => (STRONG, "note"),
        };
        page.styled(style, format!("{label}[{}]:", self.rule)).line(format!(" {}", self.summary));
        for evidence in &self.evidence {
            page.styled(FAINT, format!("  {}: ", evidence.source)).line(&evidence.text);
        }
        for remedy in self.remedies.iter().filter(|_| !self.waived) {
            match &remedy.command {
                Some(command) => page.text(format!("  {}: ", remedy.text)).styled(STRONG, command).end(),
                None => page.line(format!("  {}", remedy.text)),
            };
        }
        if self.blocks() && self.waivable {
            page.styled(FAINT, format!("  or set it aside with --waive {}", self.waiver())).end();
        }
        page.end();
    }
}
