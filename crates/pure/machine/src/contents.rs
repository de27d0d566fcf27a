//! A file's bytes, from its data URL.

use std::io::{Cursor, Read};

use data_url::DataUrl;
use flate2::read::MultiGzDecoder;
use ring::digest::{SHA256, SHA512, digest};

/// As forgiving as a browser. An empty source is an empty file. The reader may never end, so take only so much.
pub fn open_contents(source: &str, is_gzip: bool) -> Option<Box<dyn Read>> {
    if source.is_empty() {
        return Some(Box::new(std::io::empty()));
    }
    let bytes = Cursor::new(DataUrl::process(source).ok()?.decode_to_vec().ok()?.0);
    Some(if is_gzip { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) })
}

/// Refuses what [`open_contents`] would drop, or take for something else than was meant.
pub(crate) fn check_url(source: &str) -> Result<(), &'static str> {
    let rest = source.strip_prefix("data:").ok_or("is no data URL; put the content in it, as data:;base64,…")?;
    let (header, body) = rest.split_once(',').ok_or("has no comma before its data; write data:,… or data:;base64,…")?;
    if !rest.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#') {
        return Err("has a space, a line break, a # or a character beyond ASCII; percent-encode it, or use base64");
    }
    let described = header.strip_suffix(";base64");
    let mut parts = described.unwrap_or(header).split(';');
    if !parts.next().is_some_and(|kind| kind.is_empty() || kind.contains('/')) || !parts.all(|it| it.contains('=')) {
        return Err("has a malformed media type; write data:,… or data:;base64,…");
    }
    match described {
        Some(_) if !is_base64(body) => Err("is not valid base64; encode it again with `base64 -w0`"),
        None if !body.split('%').skip(1).all(starts_with_hex_pair) => {
            Err("has a % without two hexadecimal digits; write a % itself as %25")
        }
        _ => Ok(()),
    }
}

/// `None` if `hash` is not of the form `sha512-…` or `sha256-…`.
pub(crate) fn has_hash(bytes: &[u8], hash: &str) -> Option<bool> {
    let (algorithm, expected) = match hash.split_once('-')? {
        ("sha256", expected) => (&SHA256, expected),
        ("sha512", expected) => (&SHA512, expected),
        _ => return None,
    };
    let found: String = digest(algorithm, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    Some(found.eq_ignore_ascii_case(expected))
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    text.len().is_multiple_of(4)
        && text.len() - digits.len() <= 2
        && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
}

fn starts_with_hex_pair(text: &str) -> bool {
    matches!(text.as_bytes(), [high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
}
