//! From a field or a line to an entry of evidence.

use std::ops::Range;

use refit_model::{
    dossier::{Doc, Place},
    finding::Evidence,
};

use super::case::Case;
use crate::text::evidence::evidence;

/// A longer value is cited by the lines around the part that matters.
const MAX_CITED_LINES: u32 = 8;

impl Case<'_> {
    /// Nothing for a field that is absent.
    pub fn cite(&self, field: &Doc, text: impl AsRef<str>) -> Option<Evidence> {
        field.exists().then(|| self.cite_part(field.place, text.as_ref(), &(0..0)))
    }

    /// A field as `key: value`.
    pub fn cite_field(&self, doc: &Doc, key: &str) -> Option<Evidence> {
        self.cite(doc.at(key), format!("{key}: {}", doc.at(key).text()))
    }

    pub fn cite_part(&self, place: Place, text: &str, focus: &Range<usize>) -> Evidence {
        let (mut line, mut end_line) = (place.line, place.end_line.max(place.line));
        let lines = end_line - line + 1;
        if lines > MAX_CITED_LINES {
            // YAML either keeps a text's own lines, or folds it into lines of about the same length.
            let before = &text[..text.floor_char_boundary(focus.start)];
            let keeps_lines = text.trim_end().lines().count() as u32 + 1 >= lines;
            let offset = if keeps_lines {
                before.matches('\n').count()
            } else {
                before.len() * lines as usize / text.len().max(1)
            };
            line = (line + offset as u32)
                .saturating_sub(MAX_CITED_LINES / 2 - 1)
                .clamp(line, end_line + 1 - MAX_CITED_LINES);
            end_line = line + MAX_CITED_LINES - 1;
        }
        evidence(self.dossier, Place { line, end_line, ..place }, text, focus)
    }
}
