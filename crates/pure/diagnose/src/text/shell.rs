//! Words in the commands that remedies offer.

use std::borrow::Cow;

/// shlex would also quote every `=`, which makes options hard to read. `None` for a word with a NUL in it.
pub(crate) fn quote(word: &str) -> Option<Cow<'_, str>> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@%+=:,./_-".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) { Some(word.into()) } else { shlex::try_quote(word).ok() }
}

pub(crate) fn join<'a>(argv: impl IntoIterator<Item = &'a str>) -> Option<String> {
    Some(argv.into_iter().map(quote).collect::<Option<Vec<_>>>()?.join(" "))
}
