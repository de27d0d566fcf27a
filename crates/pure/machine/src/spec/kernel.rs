//! Kernel arguments.

use crate::field::Field;

/// Splits an entry as the kernel does: at white space outside double quotes, which stay in the argument.
pub fn arguments(entry: &Field) -> Result<Vec<String>, String> {
    let mut is_quoted = false;
    let words = entry.text()?.unwrap_or_default().split(|c: char| {
        is_quoted ^= c == '"';
        c.is_ascii_whitespace() && !is_quoted
    });
    let arguments: Vec<_> = words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
    if is_quoted {
        return Err(entry.fault("has a quote that is not closed; close it"));
    }
    match arguments.iter().any(|argument| argument.contains(|c: char| c.is_control() || !c.is_ascii())) {
        true => Err(entry.fault("has a control character, or one beyond ASCII; remove it")),
        false => Ok(arguments),
    }
}
