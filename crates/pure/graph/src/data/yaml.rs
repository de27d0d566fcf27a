//! One YAML mapping in a file.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{failure::shortened, mistake::Notes};

/// Refuses a second document and a repeated key. The parser's default budgets bound nesting and aliases.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| shortened(&error.to_string()))
}

pub fn keys(text: &str) -> Vec<String> {
    parse::<BTreeMap<String, IgnoredAny>>(text).unwrap_or_default().into_keys().collect()
}

pub fn check_keys(keys: &[String], known: &[&str], notes: &mut Notes) {
    for key in keys.iter().filter(|key| !known.contains(&key.as_str())) {
        notes.warning("unknown-key", format!("{key:?} has no effect; the keys are {}", known.join(", ")));
    }
}
