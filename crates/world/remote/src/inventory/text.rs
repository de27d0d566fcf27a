//! A file as text with plain line ends, whichever editor saved it.

use std::{fs::File, io::Read, path::Path, sync::Arc};

use super::error::{InventoryError, Place};

const MAX_FILE_MIB: usize = 16;

pub fn read(file: &Arc<Path>) -> Result<String, InventoryError> {
    let whole = Place::whole(file);
    if file.is_dir() {
        return Err(whole.error("this is a folder", "name the inventory file in it"));
    }
    let limit = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| whole.error(format!("cannot read it: {error}"), "check the path and its permissions"))?;
    if bytes.len() > limit {
        return Err(whole.error(format!("it is larger than {MAX_FILE_MIB} MiB"), "keep only this cluster's hosts"));
    }
    let text = decode(&bytes).replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    if text.contains('\0') {
        return Err(whole.error("this is not a text file", "give an Ansible inventory in INI, YAML or JSON"));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Bytes that do not decode become U+FFFD. That is harmless in a comment, and refused in a value that is used.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

pub fn is_vault(text: &str) -> bool {
    text.trim_start().starts_with("$ANSIBLE_VAULT;")
}

pub fn is_blank_or_comment(text: &str) -> bool {
    text.trim_start().chars().next().is_none_or(|first| matches!(first, '#' | ';'))
}
