//! Finds phrases in text, whatever its letter case, quotes and spacing.
//!
//! In a phrase, `*` stands for some text, `{name}` for one word that is then known by that name, and a final `$` for
//! the end of the text. There are over a thousand, and gigabytes of logs pass them, so they share one automaton.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// How many bytes `*` may stand for.
const MAX_GAP: usize = 400;
/// Longer ones would make the automaton slow to build, and hardly more selective.
const MAX_ANCHOR: usize = 24;

/// Text in lower case, without quotes, and with single spaces.
#[derive(Default)]
pub struct Folded {
    bytes: Vec<u8>,
    /// Where each byte was.
    origins: Vec<usize>,
}

fn fold(text: &str, mut emit: impl FnMut(usize, u8)) {
    let (bytes, mut after_space, mut at) = (text.as_bytes(), true, 0);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' | b'\'' | b'`' => {}
            b' ' | b'\t' | b'\n' | b'\r' if after_space => {}
            b' ' | b'\t' | b'\n' | b'\r' => {
                emit(at, b' ');
                after_space = true;
            }
            // Typographic quotes, as coreutils and word processors write them.
            0xe2 if matches!(bytes.get(at + 1..at + 3), Some([0x80, 0x98 | 0x99 | 0x9c | 0x9d])) => at += 2,
            _ => {
                emit(at, byte.to_ascii_lowercase());
                after_space = false;
            }
        }
        at += 1;
    }
}

impl Folded {
    pub fn new(text: &str) -> Self {
        let mut folded = Self::default();
        fold(text, |at, byte| {
            folded.bytes.push(byte);
            folded.origins.push(at);
        });
        folded
    }

    fn original(&self, range: Range<usize>) -> Range<usize> {
        self.origins[range.start]..self.origins[range.end - 1] + 1
    }
}

enum Part {
    Literal(Vec<u8>),
    Gap,
    Word(&'static str),
    End,
}

struct Phrase(Vec<Part>);

/// Its ranges are of the text before it was folded.
pub struct Match<'a, T> {
    /// Tells the phrases of a book apart.
    pub index: usize,
    pub meaning: &'a T,
    pub range: Range<usize>,
    pub words: Vec<(&'static str, Range<usize>)>,
}

impl Phrase {
    fn new(written: &'static str) -> Self {
        let (mut rest, ends) = written.strip_suffix('$').map_or((written, false), |rest| (rest, true));
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let length = if rest.starts_with('*') {
                parts.push(Part::Gap);
                1
            } else if let Some((name, _)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
                parts.push(Part::Word(name));
                name.len() + 2
            } else {
                let length = rest.find(['*', '{']).filter(|at| *at > 0).unwrap_or(rest.len());
                let literal = rest[..length].to_ascii_lowercase().replace(['"', '\'', '`'], "");
                parts.push(Part::Literal(literal.into_bytes()));
                length
            };
            rest = &rest[length..];
        }
        parts.extend(ends.then_some(Part::End));
        Self(parts)
    }

    fn literals(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter_map(|part| if let Part::Literal(literal) = part { Some(&literal[..]) } else { None })
    }

    /// Where it ends, if it starts at `at`. It starts at the start of a word.
    fn match_at(&self, text: &[u8], mut at: usize, words: &mut Vec<(&'static str, Range<usize>)>) -> Option<usize> {
        if at > 0 && text[at - 1].is_ascii_alphanumeric() && text[at].is_ascii_alphanumeric() {
            return None;
        }
        for (index, part) in self.0.iter().enumerate() {
            let next = match self.0.get(index + 1) {
                Some(Part::Literal(literal)) => &literal[..],
                _ => &[],
            };
            let next_within = |mut range: Range<usize>| range.find(|at| text[*at..].starts_with(next));
            at = match part {
                Part::Literal(literal) => text[at..].starts_with(literal).then_some(at + literal.len())?,
                // "a * b" also matches "a b".
                Part::Gap => next_within(at.saturating_sub(1)..text.len().min(at + MAX_GAP))?,
                Part::Word(name) => {
                    // A long word is cut, but not within a character.
                    let goes_on =
                        |(length, byte): &(usize, &u8)| **byte != b' ' && (*length < MAX_GAP || **byte & 0xc0 == 0x80);
                    let length = text[at..].iter().enumerate().take_while(goes_on).count();
                    let end = if next.is_empty() { at + length } else { next_within(at + 1..at + length + 1)? };
                    words.push((name, at..end));
                    (end > at).then_some(end)?
                }
                Part::End => text[at..].trim_ascii().is_empty().then_some(at)?,
            };
        }
        Some(at)
    }
}

pub struct Phrasebook<T> {
    entries: Vec<(Phrase, T)>,
    /// Finds the start of each phrase's longest literal. `None` for a book too large for an automaton, which then finds nothing.
    anchors: Option<AhoCorasick>,
}

impl<T> Phrasebook<T> {
    pub fn new(phrases: impl IntoIterator<Item = (&'static str, T)>) -> Self {
        let entries: Vec<_> = phrases.into_iter().map(|(phrase, meaning)| (Phrase::new(phrase), meaning)).collect();
        let anchors = entries.iter().map(|(phrase, _)| phrase.literals().max_by_key(|it| it.len()).unwrap_or(b"\0"));
        let anchors = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::DFA))
            .build(anchors.map(|it| &it[..it.len().min(MAX_ANCHOR)]))
            .ok();
        Self { entries, anchors }
    }

    /// A quick look, which may say yes wrongly. `scratch` saves it an allocation.
    pub fn may_match(&self, text: &str, scratch: &mut Vec<u8>) -> bool {
        scratch.clear();
        fold(text, |_, byte| scratch.push(byte));
        self.anchors.as_ref().is_some_and(|anchors| anchors.is_match(&scratch[..]))
    }

    /// Every match, in the order of the book and then of the text.
    pub fn matches(&self, text: &Folded) -> Vec<Match<'_, T>> {
        let anchored = self.anchors.iter().flat_map(|anchors| anchors.find_overlapping_iter(&text.bytes));
        let mut candidates: Vec<_> = anchored.map(|found| found.pattern().as_usize()).collect();
        candidates.sort_unstable();
        candidates.dedup();

        let mut matches = Vec::new();
        for index in candidates {
            let (phrase, meaning) = &self.entries[index];
            let first = phrase.literals().next().unwrap_or_default();
            for start in (0..text.bytes.len()).filter(|at| text.bytes[*at..].starts_with(first)) {
                let mut words = Vec::new();
                if let Some(end) = phrase.match_at(&text.bytes, start, &mut words).filter(|end| *end > start) {
                    let words = words.into_iter().map(|(name, range)| (name, text.original(range))).collect();
                    matches.push(Match { index, meaning, range: text.original(start..end), words });
                }
            }
        }
        matches
    }
}

/// For a few plain words. More belong in a [`Phrasebook`].
pub fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn found<'a>(phrase: &'static str, text: &'a str) -> Option<Vec<&'a str>> {
        let book = Phrasebook::new([(phrase, ())]);
        let first = book.matches(&Folded::new(text)).into_iter().next()?;
        Some(std::iter::once(first.range).chain(first.words.into_iter().map(|it| it.1)).map(|it| &text[it]).collect())
    }

    #[test]
    fn case_quotes_and_spacing_do_not_matter() {
        assert_eq!(found("the pod's budget", "x THE  pod’s\n budget."), Some(vec!["THE  pod’s\n budget"]));
        assert_eq!(found("pods/{pod} -n {ns} ", r#"pods/"Web-0" -n "shop" (will"#).unwrap()[1..], ["Web-0", "shop"]);
        assert_eq!(found("pod {ns}/{pod} is", "pod db/pg-0 is").unwrap()[1..], ["db", "pg-0"]);
    }

    #[test]
    fn a_phrase_keeps_its_order_its_start_and_its_end() {
        assert!(found("cannot * file", "cannot open the file").is_some());
        assert!(found("cannot * file", "cannot file").is_some());
        assert!(found("cannot * file", "a file: cannot open").is_none());
        assert!(found("oom", "no room").is_none());
        assert!(found("100% /$", "100% /").is_some());
        assert!(found("100% /$", "100% /snap/core").is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_gives_ranges_that_can_be_cut_out(text in "(a|b|é|’| |/|\"|\n|💥){0,30}") {
            let book = Phrasebook::new(["a {x}/{y} b", "a*b", "a {x}", "b$", "a * {x}"].map(|it| (it, ())));
            for found in book.matches(&Folded::new(&text)) {
                prop_assert!(text.get(found.range).is_some());
                prop_assert!(found.words.into_iter().all(|(_, range)| text.get(range).is_some()));
            }
        }
    }
}
