//! An entry of `systemd.units`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Ignition, override_with, without_nulls};
use crate::{field::Field, names};

const FIELDS: [&str; 5] = ["name", "contents", "enabled", "mask", "dropins"];

#[derive(Default)]
pub struct Unit {
    /// The configs that speak of it.
    pub given_by: Vec<String>,
    contents: Option<String>,
    pub enabled: Option<bool>,
    mask: Option<bool>,
    dropins: BTreeMap<String, Option<String>>,
}

impl Unit {
    pub(super) fn read(entry: &Field, version: Ignition, config: &str) -> Result<Self, String> {
        match version {
            Ignition::Two => entry.only(&[&FIELDS[..], &["enable"]].concat())?,
            Ignition::Three => entry.only(&FIELDS)?,
        }
        // Ignition 2 cannot tell empty contents from none.
        let contents = |of: &Field| match version {
            Ignition::Two => Ok::<_, String>(of.get("contents").filled_text()?.map(str::to_owned)),
            Ignition::Three => Ok(of.get("contents").text()?.map(str::to_owned)),
        };
        let mut dropins = BTreeMap::new();
        for dropin in entry.get("dropins").list()? {
            let name = names::dropin(&dropin.get("name"))?;
            let dropin = dropin.known_as(name);
            dropin.only(&["name", "contents"])?;
            if dropins.insert(name.to_owned(), contents(&dropin)?).is_some() && version == Ignition::Three {
                return Err(dropin.fault("is given twice; keep one"));
            }
        }
        Ok(Self {
            given_by: vec![config.to_owned()],
            contents: contents(entry)?,
            enabled: entry.get("enabled").switch()?.or(entry.get("enable").switch()?.filter(|is_on| *is_on)),
            mask: entry.get("mask").switch()?,
            dropins,
        })
    }

    pub(super) fn merge(&mut self, later: Self) {
        self.given_by.extend(later.given_by);
        self.given_by.dedup();
        override_with(&mut self.contents, later.contents);
        override_with(&mut self.enabled, later.enabled);
        override_with(&mut self.mask, later.mask);
        for (name, contents) in later.dropins {
            override_with(self.dropins.entry(name).or_default(), contents);
        }
    }

    pub fn is_masked(&self) -> bool {
        self.mask == Some(true)
    }

    /// `None` if it has no file of its own.
    pub fn contents(&self) -> Option<&str> {
        self.contents.as_deref().filter(|text| !text.is_empty() && !self.is_masked())
    }

    /// The names and contents of those that are files.
    pub fn dropins(&self) -> impl Iterator<Item = (&str, &str)> {
        let given = self.dropins.iter().filter_map(|(name, contents)| Some((name.as_str(), contents.as_deref()?)));
        given.filter(|(_, contents)| !contents.is_empty())
    }

    pub(super) fn to_json(&self, name: &str) -> Value {
        let dropins: Vec<_> = self.dropins().map(|(name, text)| json!({"contents": text, "name": name})).collect();
        without_nulls(json!({
            "contents": self.contents(),
            "dropins": (!dropins.is_empty()).then_some(dropins),
            "enabled": self.enabled,
            "mask": self.is_masked().then_some(true),
            "name": name,
        }))
    }
}
