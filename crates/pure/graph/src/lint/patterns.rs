//! Each `from`, tried on the versions that are known.

use std::collections::{BTreeMap, BTreeSet};

use refit_model::text::some_of;
use semver::Version;

use crate::{
    Data,
    data::Block,
    mistake::Mistakes,
    selector::{ARCHITECTURES, DEFAULT_ARCHITECTURE, Pattern},
};

type Known<'a> = BTreeSet<&'a Version>;

pub fn check(data: &Data, known: &Known, mistakes: &mut Mistakes) {
    let labels = labels(known.iter().copied());
    for (pattern, blocks) in by_pattern(data) {
        let spelt_out = Version::parse(&pattern.as_str().replace(['^', '$', '\\', '[', ']'], "")).ok();
        let mut candidates = labels.iter().map(|(version, _)| *version).chain(&spelt_out);
        let missed = candidates.find(|version| is_missed_for_its_suffix(pattern, version));
        let by_accident = matched_within_a_number(pattern, &labels);

        for block in blocks {
            let mut notes = mistakes.at(&block.file);
            if let Some(version) = missed {
                let message = format!(
                    "Cincinnati would search `from` in {version}+{DEFAULT_ARCHITECTURE} and miss it, though refit does \
                     not; put `[+].*` before the `$`"
                );
                notes.error("from-never-matches", message);
            }
            let sources = by_accident.iter().filter(|version| ***version < block.to.version);
            let sources: Vec<_> = sources.map(ToString::to_string).collect();
            if !sources.is_empty() {
                let message = format!(
                    "`from` also matches {}, by part of a number; begin it with `^` and end it with `[+]`",
                    some_of(&sources)
                );
                notes.warning("from-matches-more", message);
            }
        }
    }
}

/// What can be said of edges without the releases that declare them.
pub fn check_against_channels(data: &Data, known: &Known, mistakes: &mut Mistakes) {
    let labels: Vec<_> =
        ARCHITECTURES.iter().flat_map(|arch| known.iter().map(move |version| format!("{version}+{arch}"))).collect();
    for (pattern, blocks) in by_pattern(data) {
        let matches_any = labels.iter().any(|label| pattern.matches(label));
        for block in blocks {
            let mut notes = mistakes.at(&block.file);
            if !known.contains(&block.to.version) {
                notes.warning("idle-block", format!("{} is in no channel; check `to`", block.to));
            } else if !matches_any {
                notes.warning("idle-block", "`from` matches no version of any channel; check it");
            }
        }
    }
}

fn by_pattern(data: &Data) -> impl Iterator<Item = (&Pattern, Vec<&Block>)> {
    let mut groups = BTreeMap::new();
    for block in data.blocks() {
        groups.entry(block.from.as_str()).or_insert((&block.from, Vec::new())).1.push(block);
    }
    groups.into_values()
}

fn labels<'a>(versions: impl Iterator<Item = &'a Version>) -> Vec<(&'a Version, String)> {
    versions.map(|version| (version, format!("{version}+{DEFAULT_ARCHITECTURE}"))).collect()
}

fn is_missed_for_its_suffix(pattern: &Pattern, version: &Version) -> bool {
    pattern.is_found_in(&version.to_string()) && !pattern.is_found_in(&format!("{version}+{DEFAULT_ARCHITECTURE}"))
}

/// As `1[.]2[.]1` is found in 1.2.10 and in 11.2.1.
fn matched_within_a_number<'a>(pattern: &Pattern, labels: &[(&'a Version, String)]) -> Vec<&'a Version> {
    let Ok(whole) = Pattern::new(&format!(r"(?-u:\b)(?:{})(?-u:\b)", pattern.as_str())) else { return Vec::new() };
    let partly = labels.iter().filter(|(_, label)| pattern.is_found_in(label) && !whole.is_found_in(label));
    partly.map(|(version, _)| *version).collect()
}
