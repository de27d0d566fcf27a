//! From a place in the dossier to an entry of evidence.

use std::ops::Range;

use refit_model::{
    dossier::{Dossier, Place},
    finding::Evidence,
};

use super::error::{around, one_line};

const MAX_QUOTE_BYTES: usize = 480;

/// Quotes the part of `text` around `focus`. A live object has no lines.
pub(crate) fn evidence(dossier: &Dossier, place: Place, text: &str, focus: &Range<usize>) -> Evidence {
    let line = |line| (place.line > 0).then_some(line);
    Evidence {
        source: dossier.source(place.source).name.clone(),
        line: line(place.line),
        end_line: line(place.end_line.max(place.line)),
        text: one_line(&around(text, focus, MAX_QUOTE_BYTES)),
    }
}
