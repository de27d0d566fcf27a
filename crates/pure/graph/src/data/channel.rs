//! `channels/*.yaml`

use std::collections::BTreeSet;

use serde::Deserialize;

use super::yaml;
use crate::{
    mistake::Notes,
    selector::{Selector, is_channel_name},
};

/// The last two are for the tools that promote releases.
const KEYS: [&str; 4] = ["name", "versions", "feeder", "tombstones"];

#[derive(Debug)]
pub(crate) struct Channel {
    pub file: String,
    pub name: String,
    pub versions: BTreeSet<Selector>,
}

#[derive(Deserialize)]
struct Declaration {
    name: String,
    versions: Vec<String>,
}

impl Channel {
    pub fn read(text: &str, notes: &mut Notes) -> Option<Self> {
        let Declaration { name, versions: listed } = notes.require("unreadable", yaml::parse(text))?;
        yaml::check_keys(&yaml::keys(text), &KEYS, notes);

        let mut versions = BTreeSet::new();
        for version in listed {
            if notes.require("bad-version", version.parse()).is_some_and(|selector| !versions.insert(selector)) {
                notes.warning("duplicate", format!("{version} is listed twice"));
            }
        }
        if !is_channel_name(&name) {
            notes.error("channel-name", format!("no client can ask for {name:?}; use only a-z, 0-9, `-` and `.`"));
            return None;
        }
        if !name.contains('-') {
            notes.error("channel-name", format!("Cincinnati fails on a name without `-`; use one like {name}-1.2"));
        }
        Some(Self { file: notes.place.to_owned(), name, versions })
    }
}
