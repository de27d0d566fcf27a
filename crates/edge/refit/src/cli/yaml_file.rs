//! Reads a small YAML or JSON file that a person has written.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

const MAX_BYTES: u64 = 1 << 20;

/// An empty file is an empty mapping. Errors give a position and quote nothing, since a line may hold a password.
pub fn read_mapping(path: &Path) -> Result<Map<String, Value>> {
    let parse = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 1 MiB");
        let options = serde_saphyr::options! { with_snippet: false };
        match serde_saphyr::from_str_with_options(&decode(&bytes)?, options).map_err(|error| anyhow!("{error}"))? {
            Value::Object(mapping) => Ok(mapping),
            Value::Null => Ok(Map::new()),
            _ => bail!("it should hold lines of `key: value`"),
        }
    };
    parse().with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8, or UTF-16 as Windows' shells save it.
fn decode(bytes: &[u8]) -> Result<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    // A no-break space comes with text that was copied from a web page.
    Ok(text.context("it is not text; save it as UTF-8")?.replace('\u{a0}', " "))
}
