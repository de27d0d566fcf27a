//! A release, as the graph sees it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    directives::Directives,
    mistake::Mistakes,
    selector::{Selector, architecture},
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// SemVer. What follows a `+` is an architecture, here as everywhere in a graph.
    pub version: String,
    /// The image, by its digest.
    pub payload: String,
    /// `None` serves every architecture.
    pub architecture: Option<String>,
    pub previous: Vec<String>,
    pub next: Vec<String>,
    pub metadata: BTreeMap<String, String>,
}

/// A source whose versions have been read.
pub(crate) struct Checked<'a> {
    pub source: &'a Source,
    pub name: Selector,
    /// With `previous` and `next` among the additions.
    pub directives: Directives,
}

impl Source {
    pub(crate) fn check(&self, mistakes: &mut Mistakes) -> Option<Checked<'_>> {
        let place = place_of(&self.version);
        let mut notes = mistakes.at(&place);
        let mut name: Selector = notes.require("bad-version", self.version.parse())?;
        if let Some(stated) = &self.architecture {
            name.architecture = Some(notes.require("bad-version", architecture(stated))?);
        }

        let mut directives = Directives::read(&self.metadata, &mut notes);
        let lists = [(&self.previous, &mut directives.add_previous), (&self.next, &mut directives.add_next)];
        for (versions, additions) in lists {
            for version in versions {
                match version.parse() {
                    Ok(selector) => additions.push(selector),
                    Err(cause) => notes.error("bad-version", format!("{cause}, so it gives no edge")),
                }
            }
        }
        Some(Checked { source: self, name, directives })
    }
}

pub(crate) fn place_of(version: &impl std::fmt::Display) -> String {
    format!("release {version}")
}
