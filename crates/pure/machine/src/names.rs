//! Which paths and names may reach a host, where root puts them into system calls and commands.

use std::path::Path;

use refit_model::{
    host::{OWN_SERVICE, STATE_DIR},
    machine::FORCE_FILE,
    text::printable,
};

use crate::field::Field;

const RESERVED: [(&str, &str); 6] = [
    (STATE_DIR, "refit's own folder"),
    ("/proc", "the kernel's"),
    ("/sys", "the kernel's"),
    ("/dev", "the kernel's"),
    (FORCE_FILE, "the force file"),
    ("/var/run/machine-config-daemon-force", "the force file"),
];
const UNIT_TYPES: [&str; 11] =
    ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer", "slice", "scope"];
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4095;
const LONGEST_SHOWN: usize = 200;

pub fn file_path<'a>(field: &Field<'a>) -> Result<&'a str, String> {
    checked(field, |path| unclean(path).or_else(|| reserved(path)))
}

/// A file or a folder, without the slash that a folder may end in.
pub fn policy_path<'a>(field: &Field<'a>) -> Result<&'a str, String> {
    let path = checked(field, |path| unclean(path.strip_suffix('/').unwrap_or(path)).filter(|_| path != "/"))?;
    Ok(path.strip_suffix('/').filter(|folder| !folder.is_empty()).unwrap_or(path))
}

pub fn unit<'a>(field: &Field<'a>) -> Result<&'a str, String> {
    checked(field, |name| match name {
        OWN_SERVICE => Some("is refit's own unit; leave it out".to_owned()),
        _ if is_unit(name) => None,
        _ => Some("is no name of a unit; give one such as chronyd.service".to_owned()),
    })
}

pub fn dropin<'a>(field: &Field<'a>) -> Result<&'a str, String> {
    checked(field, |name| {
        let is_valid = name.ends_with(".conf") && is_word(name, "_.-@:+");
        (!is_valid).then(|| "is no name of a drop-in; give one such as 10-limits.conf".to_owned())
    })
}

/// Of a user or a group.
pub fn account<'a>(field: &Field<'a>) -> Result<&'a str, String> {
    checked(field, |name| {
        // chown would take a number for an id.
        let is_valid = is_word(name, "_.-$") && !name.bytes().all(|byte| byte.is_ascii_digit());
        (!is_valid).then(|| "is no name of a user or a group; correct it, or give an id".to_owned())
    })
}

pub fn is_unit(name: &str) -> bool {
    let has_type = name.rsplit_once('.').is_some_and(|(_, kind)| UNIT_TYPES.contains(&kind));
    has_type && is_word(name, "_.-@:\\") && !name.starts_with('@') && name.matches('@').count() <= 1
}

fn has_controls(text: &str) -> bool {
    text.contains('\n') || printable(text) != text
}

fn checked<'a>(field: &Field<'a>, flaw: impl Fn(&str) -> Option<String>) -> Result<&'a str, String> {
    let text = field.required_text()?;
    let Some(flaw) = flaw(text) else { return Ok(text) };
    // What follows a line break may be content that has slipped here.
    let line = text.split_inclusive('\n').next().unwrap_or_default();
    Err(field.fault(format!("{:?} {flaw}", line.chars().take(LONGEST_SHOWN).collect::<String>())))
}

/// Neither an option nor a hidden file.
fn is_word(name: &str, marks: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && !name.starts_with(['-', '.'])
        && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn unclean(path: &str) -> Option<String> {
    let parts = || path.split('/').skip(1);
    let flaw = if has_controls(path) {
        "has a control character; remove it"
    } else if !path.starts_with('/') {
        "is relative; give the whole path, from /"
    } else if parts().any(|part| part == "..") {
        "escapes its folder; give the path without .."
    } else if parts().any(|part| matches!(part, "" | ".")) {
        "is not clean; give it without //, /./ or a / at the end"
    } else if path.len() > MAX_PATH_BYTES || parts().any(|part| part.len() > MAX_NAME_BYTES) {
        "is too long for Linux; shorten it"
    } else {
        return None;
    };
    Some(flaw.to_owned())
}

fn reserved(path: &str) -> Option<String> {
    if path.split('/').any(|part| part.strip_suffix(".d").unwrap_or(part) == OWN_SERVICE) {
        return Some("belongs to refit's own unit; leave it out".to_owned());
    }
    let touches = |other: &str| Path::new(path).starts_with(other) || Path::new(other).starts_with(path);
    let (other, whose) = RESERVED.into_iter().find(|(other, _)| touches(other))?;
    Some(format!("touches {other}, which is {whose}; choose another path"))
}
