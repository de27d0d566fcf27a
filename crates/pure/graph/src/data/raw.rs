//! `raw/metadata.json`

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};

use crate::{directives::Directives, failure::shortened, mistake::Notes, selector::Selector};

/// More metadata for one release.
#[derive(Debug)]
pub(crate) struct Amendment {
    pub release: Selector,
    pub metadata: BTreeMap<String, String>,
    pub directives: Directives,
}

pub fn read(text: &str, notes: &mut Notes) -> Vec<Amendment> {
    let entries = serde_json::from_str::<Unique<Unique<String>>>(text).map_err(|error| shortened(&error.to_string()));
    let entries = notes.require("unreadable", entries).into_iter().flat_map(|Unique(entries)| entries);
    let amendments = entries.filter_map(|(version, Unique(metadata))| {
        let release = notes.require("bad-version", version.parse())?;
        Some(Amendment { release, directives: Directives::read(&metadata, notes), metadata })
    });
    amendments.collect()
}

/// A map that refuses a repeated key, whose first value may be the one that removes an edge.
struct Unique<T>(BTreeMap<String, T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Unique<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(UniqueVisitor(PhantomData))
    }
}

struct UniqueVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for UniqueVisitor<T> {
    type Value = Unique<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Unique<T>, A::Error> {
        let mut map = BTreeMap::new();
        while let Some((key, value)) = entries.next_entry::<String, T>()? {
            if map.contains_key(&key) {
                return Err(A::Error::custom(format!("{key:?} is there twice")));
            }
            map.insert(key, value);
        }
        Ok(Unique(map))
    }
}
