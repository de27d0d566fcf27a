//! Files that a person names.

use std::io::Read;

use anyhow::{Result, ensure};
use refit_model::text::size;

pub fn read_at_most(reader: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is larger than {}", size(limit));
    Ok(bytes)
}
