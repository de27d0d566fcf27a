//! Reads a small YAML or JSON file that a person has written.

use std::{fs::File, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use crate::input::read_at_most;

const MAX_BYTES: u64 = 1 << 20;

/// An empty file is an empty mapping. Errors give a position and quote nothing, since a line may hold a password.
pub fn read_mapping(path: &Path) -> Result<Map<String, Value>> {
    let parse = || {
        let bytes = read_at_most(File::open(path)?, MAX_BYTES)?;
        let options = serde_saphyr::options! { with_snippet: false };
        match serde_saphyr::from_str_with_options(&decode(&bytes)?, options).map_err(|error| anyhow!("{error}"))? {
            Value::Object(mapping) => Ok(mapping),
            Value::Null => Ok(Map::new()),
            _ => bail!("it should hold lines of `key: value`"),
        }
    };
    parse().with_context(|| format!("cannot read {}", path.display()))
}

fn decode(bytes: &[u8]) -> Result<String> {
    let text = refit_model::text::decode(bytes);
    ensure!(!text.contains(char::REPLACEMENT_CHARACTER), "it is not text; save it as UTF-8");
    // A no-break space comes with text that was copied from a web page.
    Ok(text.replace('\u{a0}', " "))
}
