//! `blocked-edges/*.yaml`

use std::collections::BTreeMap;

use serde::Deserialize;

use super::yaml;
use crate::{
    MatchingRule, Risk,
    mistake::Notes,
    risk::Test,
    selector::{Pattern, Selector},
};

/// The last two are for the tools that extend risks to new releases.
const KEYS: [&str; 8] = ["to", "from", "url", "name", "message", "matchingRules", "fixedIn", "autoExtend"];

/// By their text. Thousands of blocks share a hundred patterns.
pub(super) type Patterns = BTreeMap<String, Result<Pattern, String>>;

#[derive(Debug)]
pub(crate) struct Block {
    pub file: String,
    pub to: Selector,
    pub from: Pattern,
    /// With one the edges become conditional, and without they are removed.
    pub risk: Option<Risk>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Declaration {
    to: String,
    from: String,
    url: Option<String>,
    name: Option<String>,
    message: Option<String>,
    matching_rules: Option<Vec<MatchingRule>>,
}

pub(super) fn is_declared_in(text: &str) -> bool {
    yaml::keys(text).iter().any(|key| key == "to" || key == "from")
}

impl Block {
    pub(super) fn read(text: &str, patterns: &mut Patterns, notes: &mut Notes) -> Option<Self> {
        let declaration: Declaration = notes.require("unreadable", yaml::parse(text))?;
        let keys = yaml::keys(text);
        yaml::check_keys(&keys, &KEYS, notes);

        let from = declaration.from.trim();
        if from != declaration.from {
            notes.error("from-never-matches", "Cincinnati would look for the white space around `from`; remove it");
        }
        let from = patterns.entry(from.to_owned()).or_insert_with(|| Pattern::new(from)).clone();
        let (from, to) = (notes.require("bad-regex", from), notes.require("bad-version", declaration.to.parse()));
        let has_more_keys = keys.iter().any(|key| key != "to" && key != "from");
        let risk = if has_more_keys { declaration.into_risk(notes) } else { None };
        Some(Self { file: notes.place.to_owned(), to: to?, from: from?, risk })
    }
}

impl Declaration {
    /// `None` for a risk that clients could not use, which leaves a plain block.
    fn into_risk(self, notes: &mut Notes) -> Option<Risk> {
        let risk = Risk {
            url: self.url.unwrap_or_default(),
            name: self.name.unwrap_or_default(),
            message: self.message.unwrap_or_default(),
            matching_rules: self.matching_rules.unwrap_or_default(),
        };
        let parts = [
            ("url", risk.url.is_empty()),
            ("name", risk.name.is_empty()),
            ("message", risk.message.is_empty()),
            ("matchingRules", risk.matching_rules.is_empty()),
        ];
        let missing: Vec<_> = parts.into_iter().filter_map(|(key, is_missing)| is_missing.then_some(key)).collect();
        if !missing.is_empty() {
            let message = format!(
                "a risk also needs {}, and a block takes only `to` and `from`; Cincinnati may leave these edges open, \
                 and refit removes them",
                missing.join(", ")
            );
            notes.error("partial-risk", message);
            return None;
        }

        if !risk.has_valid_name() {
            notes.error("risk-name", format!("{:?} cannot be a condition's reason; use CamelCase", risk.name));
        }
        for cause in risk.matching_rules.iter().filter_map(|rule| rule.test().err()) {
            notes.error("unusable-rule", format!("{cause}, so clients ignore it"));
        }
        if risk.tests().skip_while(|test| *test != Test::Always).count() > 1 {
            notes.warning("unreachable-rule", "no rule after Always is ever tried; put Always last");
        }
        let is_usable = risk.tests().next().is_some();
        is_usable.then_some(risk)
    }
}
