//! Host patterns: `web[01:10:2].example.com:2222`, `2001:db8::1`, `[2001:db8::1]:2222`.

use super::error::{InventoryError, Place};

/// Counts a host again for each group that lists it.
pub const MAX_HOST_ENTRIES: usize = 100_000;
const MAX_PATTERN_BYTES: usize = 300;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub struct Expansion {
    pub names: Vec<String>,
    pub port: Option<u16>,
}

/// Expands to at most `room` names.
pub fn expand(pattern: &str, room: usize, place: &Place) -> Result<Expansion, InventoryError> {
    if pattern.contains('=') {
        return Err(place.error("a variable stands where a host should", "put it after a host, or in a vars section"));
    }
    let is_allowed = |c: char| is_address_character(c) || matches!(c, '[' | ']' | '/' | '+');
    if pattern.is_empty() || pattern.len() > MAX_PATTERN_BYTES || !pattern.chars().all(is_allowed) {
        return Err(place.error("this is not a host name", "write one name or address, such as node1 or node[1:3]"));
    }
    let (mut rest, port) = split_port(pattern, place)?;
    let too_many = || {
        place.error(format!("the inventory lists more than {MAX_HOST_ENTRIES} hosts"), "check the bounds of its ranges")
    };
    let unpaired = || place.error("a bracket has no partner", "write a section as [name], and a range as [1:3]");
    let mut names = vec![String::new()];
    while let Some((head, tail)) = rest.split_once('[') {
        let (range, tail) = tail.split_once(']').filter(|_| !head.contains(']')).ok_or_else(unpaired)?;
        let items: Vec<String> = items_of(range, place)?.take(room + 1).collect();
        if names.len().saturating_mul(items.len()) > room {
            return Err(too_many());
        }
        names = names.iter().flat_map(|name| items.iter().map(move |item| format!("{name}{head}{item}"))).collect();
        rest = tail;
    }
    if rest.contains(']') {
        return Err(unpaired());
    }
    if names.len() > room {
        return Err(too_many());
    }
    Ok(Expansion { names: names.into_iter().map(|name| name + rest).collect(), port })
}

/// None of these means anything to a shell, which ssh hands an address to in a `ProxyCommand`.
pub fn is_address_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '.' | '-' | '_' | ':' | '%' | '@')
}

pub fn parse_port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port != 0)
}

fn split_port<'a>(pattern: &'a str, place: &Place) -> Result<(&'a str, Option<u16>), InventoryError> {
    let bracketed = |text: &'a str| {
        let inner = text.strip_prefix('[')?.strip_suffix(']')?;
        let is_address = inner.contains("::") || inner.contains('.') || colons_outside_brackets(inner) > 2;
        is_address.then_some(inner)
    };
    if let Some(address) = bracketed(pattern) {
        return Ok((address, None));
    }
    let Some((host, port)) = pattern.rsplit_once(':') else { return Ok((pattern, None)) };
    let host = match bracketed(host) {
        Some(address) => address,
        None if colons_outside_brackets(pattern) == 1 && !port.contains(']') && !host.is_empty() => host,
        None => return Ok((pattern, None)),
    };
    let invalid = || place.error("what follows the colon is not a port", "write a number from 1 to 65535");
    Ok((host, Some(parse_port(port).ok_or_else(invalid)?)))
}

fn colons_outside_brackets(text: &str) -> usize {
    text.split(']').map(|part| part.split('[').next().unwrap_or_default().matches(':').count()).sum()
}

/// `range` is `first:last` or `first:last:stride`, with both ends included.
fn items_of(range: &str, place: &Place) -> Result<impl Iterator<Item = String>, InventoryError> {
    let invalid = |cause: &str| place.error(format!("a range {cause}"), "write it as [1:9], [01:20], [a:f] or [1:9:2]");
    let (first, last, stride) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, "1"),
        [first, last, stride] => (first, last, stride),
        _ => return Err(invalid("needs two bounds")),
    };
    let first = if first.is_empty() { "0" } else { first };
    let stride = stride.parse().ok().filter(|stride| *stride > 0).ok_or_else(|| invalid("needs a stride above 0"))?;
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && last.len() != width {
        return Err(invalid("with leading zeros needs bounds of equal length"));
    }
    let letter = |bound: &str| LETTERS.find(bound).filter(|_| bound.len() == 1);
    let (from, to, is_letters) = match (first.parse(), last.parse(), letter(first), letter(last)) {
        (Ok(from), Ok(to), ..) => (from, to, false),
        (.., Some(from), Some(to)) => (from, to, true),
        _ => return Err(invalid("needs two numbers or two letters")),
    };
    if from > to {
        return Err(invalid("ends before it begins"));
    }
    let item = move |n: usize| if is_letters { LETTERS[n..=n].to_owned() } else { format!("{n:0width$}") };
    Ok((from..=to).step_by(stride).map(item))
}
