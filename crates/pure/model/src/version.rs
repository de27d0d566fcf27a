//! Versions of Kubernetes, its distributions, and etcd.

use std::{cmp::Ordering, fmt, str::FromStr};

/// `v1.34.3`, `v1.35.0-rc.1` or `v1.33.4+k3s1`.
///
/// Not semver, which ignores the part after `+`: here `+k3s10` follows `+k3s2`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
    pub pre: Option<String>,
    pub build: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a version; write it like v1.34.3")]
pub struct InvalidVersion(String);

impl Version {
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch, pre: None, build: None }
    }

    /// How many minors this is ahead of `other`; negative if behind. Another major is further than any minor.
    pub fn minors_ahead_of(&self, other: &Self) -> i64 {
        match self.major.cmp(&other.major) {
            Ordering::Less => i64::from(i32::MIN),
            Ordering::Equal => i64::from(self.minor) - i64::from(other.minor),
            Ordering::Greater => i64::from(i32::MAX),
        }
    }

    /// The three numbers alone.
    pub fn core(&self) -> Self {
        Self::new(self.major, self.minor, self.patch)
    }

    fn sort_key(&self) -> impl Ord {
        let (pre, build) = (self.pre.as_deref(), self.build.as_deref());
        // A pre-release comes before its release.
        (self.major, self.minor, self.patch, pre.is_none(), pre.map(by_number), build.map(by_number))
    }
}

/// Orders `rc.2` before `rc.10`, and keeps the text last so that only equal versions compare equal.
fn by_number(text: &str) -> (&str, Option<u64>, &str) {
    let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem, text[stem.len()..].parse().ok(), text)
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Version {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        parse(text).ok_or_else(|| InvalidVersion(text.to_owned()))
    }
}

fn parse(text: &str) -> Option<Version> {
    let (rest, build) = split_suffix(without_v(text), '+')?;
    let (rest, pre) = split_suffix(rest, '-')?;
    let [major, minor, patch] = numbers(rest)?;
    Some(Version { major, minor, patch, pre, build })
}

fn without_v(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix(['v', 'V']).unwrap_or(text)
}

fn split_suffix(text: &str, mark: char) -> Option<(&str, Option<String>)> {
    let Some((rest, suffix)) = text.split_once(mark) else { return Some((text, None)) };
    let plain = !suffix.is_empty() && suffix.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'));
    plain.then(|| (rest, Some(suffix.to_owned())))
}

fn numbers<const N: usize>(text: &str) -> Option<[u32; N]> {
    let number = |part: &str| part.bytes().all(|b| b.is_ascii_digit()).then(|| part.parse().ok())?;
    text.split('.').map(number).collect::<Option<Vec<u32>>>()?.try_into().ok()
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pre = self.pre.as_ref().map(|pre| format!("-{pre}")).unwrap_or_default();
        let build = self.build.as_ref().map(|build| format!("+{build}")).unwrap_or_default();
        f.pad(&format!("v{}.{}.{}{pre}{build}", self.major, self.minor, self.patch))
    }
}

crate::format::serde_as_text!(Version);

/// A version as a person asks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VersionRequest {
    Exact(Version),
    /// `1.34`: that minor's newest patch, resolved once and then frozen in the goal.
    NewestPatch {
        major: u32,
        minor: u32,
    },
}

impl VersionRequest {
    pub fn exact(&self) -> Option<&Version> {
        match self {
            Self::Exact(version) => Some(version),
            Self::NewestPatch { .. } => None,
        }
    }

    pub fn admits(&self, version: &Version) -> bool {
        match self {
            Self::Exact(exact) => exact == version,
            Self::NewestPatch { major, minor } => (*major, *minor) == (version.major, version.minor),
        }
    }
}

impl FromStr for VersionRequest {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        match numbers(without_v(text)) {
            Some([major, minor]) => Ok(Self::NewestPatch { major, minor }),
            None => text.parse().map(Self::Exact),
        }
    }
}

impl fmt::Display for VersionRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(version) => version.fmt(f),
            Self::NewestPatch { major, minor } => write!(f, "v{major}.{minor}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_by_number_at_every_level() {
        let ascending = [
            "v1.9.9",
            "v1.33.4-alpha.1",
            "v1.33.4-rc.2",
            "v1.33.4-rc.10",
            "v1.33.4",
            "v1.33.4+k3s2",
            "v1.33.4+k3s10",
            "v1.33.10",
        ];
        let versions: Vec<Version> = ascending.iter().map(|text| text.parse().unwrap()).collect();
        assert!(versions.is_sorted_by(|a, b| a < b));
        assert_eq!(versions.iter().map(Version::to_string).collect::<Vec<_>>(), ascending);
    }

    #[test]
    fn the_v_is_optional_and_two_numbers_ask_for_the_newest_patch() {
        assert_eq!("1.34.3".parse::<VersionRequest>().unwrap(), VersionRequest::Exact(Version::new(1, 34, 3)));
        assert_eq!("v1.34".parse::<VersionRequest>().unwrap(), VersionRequest::NewestPatch { major: 1, minor: 34 });
    }

    #[test]
    fn refuses_text_that_could_escape_a_path_or_a_command() {
        for text in ["", "v", "1", "1.2.3.4", "1.x.3", "1.2.3-", "1.2.3+../x", "1.2.3-a b", "1.2.99999999999", "1.2.+3"]
        {
            assert!(text.parse::<VersionRequest>().is_err(), "{text}");
        }
    }
}
