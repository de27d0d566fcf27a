//! Text for people.

use std::{borrow::Cow, error::Error};

/// Makes text from a cluster or a host safe for a terminal: control characters but the newline, and the marks that
/// reorder text, are shown as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char =
        |c: char| c.is_control() && c != '\n' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push(' '),
            c if unsafe_char(c) => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    shown.into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    /// As Windows' shells redirect output.
    Utf16 {
        big_endian: bool,
    },
}

impl Encoding {
    /// By the byte order mark, or else by the zero that UTF-16 puts beside the first letter.
    pub fn of(start: &[u8]) -> Self {
        match start {
            [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => Self::Utf16 { big_endian: false },
            [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => Self::Utf16 { big_endian: true },
            _ => Self::Utf8,
        }
    }

    /// Bytes that do not decode become U+FFFD.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        let Self::Utf16 { big_endian } = self else { return String::from_utf8_lossy(bytes) };
        let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).into()
    }
}

/// A whole file as text, without its byte order mark.
pub fn decode(bytes: &[u8]) -> String {
    Encoding::of(bytes).decode(bytes).trim_start_matches('\u{feff}').to_owned()
}

/// `a, b, c and 4 more`.
pub fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    let (shown, rest) = names.split_at(if names.len() > 4 { 3 } else { names.len() });
    let shown = shown.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if rest.is_empty() { shown } else { format!("{shown} and {} more", rest.len()) }
}

/// `upgrade-20261225T054123Z`, for names that sort by time.
pub fn stamped(prefix: &str, time: jiff::Timestamp) -> String {
    format!("{prefix}{}", time.strftime("%Y%m%dT%H%M%SZ"))
}

/// `1 node`, `2 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `812 B`, `3.4 MiB`.
pub fn size(bytes: u64) -> String {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}

/// An error and its causes on one line, leaving out a cause that the text before already quotes.
pub fn chain(error: &(dyn Error + 'static)) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |&error| error.source()).map(ToString::to_string) {
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}

/// The last of an error's sources. Those of a network stack above it say little.
pub fn deepest<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_reach_the_terminal() {
        assert_eq!(printable("a\u{1b}[2Jb\r\u{9b}\u{202e}é\n"), "a\\u{1b}[2Jb\\r\\u{9b}\\u{202e}é\n");
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(some_of(&["a", "b"]), "a, b");
        assert_eq!(some_of(&["a", "b", "c", "d", "e"]), "a, b, c and 2 more");
    }
}
