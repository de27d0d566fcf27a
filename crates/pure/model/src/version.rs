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

    /// Without the `v`, as OpenShift's tools want it.
    pub fn semantic(&self) -> String {
        self.to_string().split_off(1)
    }

    /// By its tag, such as `v3.6.4-k3s3-build20250908`.
    pub fn of_image(image: &str) -> Option<Self> {
        image.split('@').next()?.rsplit_once(':')?.1.parse().ok()
    }

    /// What tells one release from another in the version that a server reports. A release candidate may leave its
    /// mark out, and only k3s and RKE2 have several builds of a patch.
    pub fn release(&self) -> Self {
        Self { build: self.build.clone().filter(|_| self.flavor() != Flavor::Kubernetes), ..self.core() }
    }

    pub fn flavor(&self) -> Flavor {
        let is_marked = |mark| self.build.as_deref().is_some_and(|build| build.starts_with(mark));
        [Flavor::K3s, Flavor::Rke2].into_iter().find(|flavor| is_marked(flavor.program())).unwrap_or(Flavor::Kubernetes)
    }

    fn sort_key(&self) -> impl Ord {
        let (pre, build) = (self.pre.as_deref(), self.build.as_deref());
        // A pre-release comes before its release.
        (self.major, self.minor, self.patch, pre.is_none(), pre.map(by_number), build.map(by_number))
    }
}

/// Whose releases a version is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flavor {
    Kubernetes,
    K3s,
    Rke2,
}

impl Flavor {
    /// The program that runs a node, which also names the folders, annotations and builds of k3s and RKE2.
    pub fn program(self) -> &'static str {
        match self {
            Self::Kubernetes => "kubelet",
            Self::K3s => "k3s",
            Self::Rke2 => "rke2",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Kubernetes => "Kubernetes",
            Self::K3s => "k3s",
            Self::Rke2 => "RKE2",
        }
    }

    /// The first build of that patch.
    pub fn first_build_of(self, version: &Version) -> Version {
        let build = match self {
            Self::Kubernetes => None,
            Self::K3s => Some("k3s1".to_owned()),
            Self::Rke2 => Some("rke2r1".to_owned()),
        };
        Version { build, ..version.clone() }
    }
}

impl fmt::Display for Flavor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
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
    /// What a channel offers, also resolved once: a name such as `stable`, or the URL of a channel.
    Channel(String),
}

impl VersionRequest {
    pub fn exact(&self) -> Option<&Version> {
        match self {
            Self::Exact(version) => Some(version),
            Self::NewestPatch { .. } | Self::Channel(_) => None,
        }
    }

    /// Whether all that it admits is older than `version`.
    pub fn is_before(&self, version: &Version) -> bool {
        match self {
            Self::Exact(exact) => exact < version,
            Self::NewestPatch { major, minor } => (*major, *minor) < (version.major, version.minor),
            Self::Channel(_) => false,
        }
    }

    /// A channel admits any, since it may have moved on while an upgrade that it began is under way.
    pub fn admits(&self, version: &Version) -> bool {
        match self {
            Self::Exact(exact) => exact == version,
            Self::NewestPatch { major, minor } => (*major, *minor) == (version.major, version.minor),
            Self::Channel(_) => true,
        }
    }
}

impl FromStr for VersionRequest {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        match numbers(without_v(text)) {
            Some([major, minor]) => Ok(Self::NewestPatch { major, minor }),
            None => text.parse().map(untagged).map(Self::Exact),
        }
    }
}

/// Image tags and labels cannot hold a `+`, so people copy `v1.33.4-k3s1` and `v1.34.0-rc1-rke2r1` from them.
fn untagged(version: Version) -> Version {
    let lowered = Version { build: version.build.as_deref().map(str::to_ascii_lowercase), ..version };
    let (Some(suffix), None) = (&lowered.pre, &lowered.build) else { return lowered };
    let (pre, build) = suffix.rsplit_once('-').map_or((None, &**suffix), |(pre, build)| (Some(pre), build));
    let built = Version { pre: pre.map(str::to_owned), build: Some(build.to_ascii_lowercase()), ..lowered.core() };
    if built.flavor() == Flavor::Kubernetes { lowered } else { built }
}

impl fmt::Display for VersionRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(version) => version.fmt(f),
            Self::NewestPatch { major, minor } => write!(f, "v{major}.{minor}"),
            // A URL may hold a password or a token, in its last part too.
            Self::Channel(url) if url.contains([':', '/', '@', '?']) => f.write_str("the channel at the given URL"),
            Self::Channel(name) => write!(f, "the channel {name}"),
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
    fn a_build_may_be_spelled_as_in_an_image_tag() {
        let read = |text: &str| text.parse::<VersionRequest>().unwrap().to_string();
        assert_eq!(read("1.33.4-k3s1"), "v1.33.4+k3s1");
        assert_eq!(read("v1.34.0-rc1-RKE2r1"), "v1.34.0-rc1+rke2r1");
        assert_eq!(read("v1.34.0-rc.1"), "v1.34.0-rc.1");
    }

    #[test]
    fn a_channel_is_shown_by_its_name_and_never_by_its_url() {
        let shown = |channel: &str| VersionRequest::Channel(channel.to_owned()).to_string();
        assert_eq!(shown("v1.34"), "the channel v1.34");
        for url in ["https://me:secret@host", "https://host/stable?token=secret"] {
            assert!(!shown(url).contains("secret"), "{url}");
        }
    }

    #[test]
    fn refuses_text_that_could_escape_a_path_or_a_command() {
        for text in ["", "v", "1", "1.2.3.4", "1.x.3", "1.2.3-", "1.2.3+../x", "1.2.3-a b", "1.2.99999999999", "1.2.+3"]
        {
            assert!(text.parse::<VersionRequest>().is_err(), "{text}");
        }
    }
}
