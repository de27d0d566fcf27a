//! Metadata that changes the graph.

use std::collections::BTreeMap;

use crate::{
    keys,
    mistake::Notes,
    selector::{Pattern, Selector},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Directives {
    pub add_previous: Vec<Selector>,
    pub add_next: Vec<Selector>,
    pub remove_previous: Vec<Selector>,
    pub remove_all_previous: bool,
    pub remove_previous_matching: Option<Pattern>,
    pub remove_next: Vec<Selector>,
    pub remove_release: bool,
}

impl Directives {
    pub fn read(metadata: &BTreeMap<String, String>, notes: &mut Notes) -> Self {
        let mut read = Self::default();
        for (key, value) in metadata {
            let items = || value.split(',').map(str::trim).filter(|item| !item.is_empty());
            match key.as_str() {
                keys::ADD_PREVIOUS => read.add_previous = selectors(items(), notes),
                keys::ADD_NEXT => read.add_next = selectors(items(), notes),
                keys::REMOVE_NEXT => read.remove_next = selectors(items(), notes),
                keys::REMOVE_PREVIOUS => {
                    read.remove_all_previous = items().any(|item| item == "*");
                    read.remove_previous = selectors(items().filter(|item| *item != "*"), notes);
                }
                keys::REMOVE_PREVIOUS_MATCHING => {
                    read.remove_previous_matching = notes.require("bad-regex", Pattern::new(value));
                }
                keys::REMOVE_RELEASE => {
                    let wish = value.parse().map_err(|_| format!("{key} must be \"true\" or \"false\""));
                    read.remove_release = notes.require("unreadable", wish).unwrap_or_default();
                }
                keys::ARCHITECTURE | keys::CHANNELS | keys::DIGEST => {}
                _ if key.starts_with(keys::PREFIX) => {
                    notes.warning("unknown-key", format!("{key} has no effect; check its spelling"));
                }
                _ => {}
            }
        }
        read
    }
}

fn selectors<'a>(items: impl Iterator<Item = &'a str>, notes: &mut Notes) -> Vec<Selector> {
    items.filter_map(|item| notes.require("bad-version", item.parse())).collect()
}
