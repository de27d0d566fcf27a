//! How data names releases: by version, architecture, channel and pattern.

use std::{fmt, str::FromStr};

use regex::{Regex, RegexBuilder};
use semver::{BuildMetadata, Version};

pub const DEFAULT_ARCHITECTURE: &str = "amd64";
pub(crate) const MULTI: &str = "multi";
/// A closed list, so that a misspelt one is a mistake and not a block that covers nothing.
pub(crate) const ARCHITECTURES: [&str; 7] = ["amd64", "arm", "arm64", MULTI, "ppc64le", "riscv64", "s390x"];

const MAX_COMPILED_REGEX_BYTES: usize = 256 << 10;

/// `1.2.3` on every architecture, or `1.2.3+arm64` on that one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Selector {
    /// Without build metadata.
    pub version: Version,
    pub architecture: Option<&'static str>,
}

impl Selector {
    pub fn on(&self, architecture: &str) -> Option<&Version> {
        self.architecture.is_none_or(|own| own == architecture).then_some(&self.version)
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let version = Version::parse(text).map_err(|_| not_a_version(text))?;
        let suffix = Some(version.build.as_str()).filter(|suffix| !suffix.is_empty());
        let architecture = suffix.map(architecture).transpose().map_err(|cause| format!("in {text}, {cause}"))?;
        Ok(Self { version: Version { build: BuildMetadata::EMPTY, ..version }, architecture })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.version)?;
        self.architecture.map_or(Ok(()), |architecture| write!(f, "+{architecture}"))
    }
}

/// A version as a person or a cluster gives it, with or without Kubernetes' `v`.
pub fn parse_version(text: &str) -> Result<Version, String> {
    Version::parse(text.strip_prefix('v').unwrap_or(text)).map_err(|_| not_a_version(text))
}

/// Whether a client can ask for it.
pub fn is_channel_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| matches!(c, '0'..='9' | 'a'..='z' | '-' | '.'))
}

pub(crate) fn architecture(name: &str) -> Result<&'static str, String> {
    let known = ARCHITECTURES.into_iter().find(|known| *known == name);
    known.ok_or_else(|| format!("{name:?} is no architecture; use one of {}", ARCHITECTURES.join(", ")))
}

fn not_a_version(text: &str) -> String {
    format!("{text:?} is no SemVer version, such as 1.2.3")
}

/// The sources of the edges that a block is about.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(Regex);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        if !text.is_ascii() {
            return Err(format!("`{text}` has a character that no version has; type it again in ASCII"));
        }
        let regex = RegexBuilder::new(text).size_limit(MAX_COMPILED_REGEX_BYTES).build().map_err(|error| {
            // The lines before the last draw the pattern.
            let error = error.to_string();
            let cause = error.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
            format!("`{text}` is no regular expression: {cause}")
        })?;
        Ok(Self(regex))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Whether it is found anywhere in `label`, which is `VERSION+ARCHITECTURE`. That is all that Cincinnati tries.
    pub fn is_found_in(&self, label: &str) -> bool {
        self.0.is_match(label)
    }

    /// Also tries the bare version, for which `^1[.]2[.]3$` is plainly meant.
    pub fn matches(&self, label: &str) -> bool {
        self.is_found_in(label) || label.split_once('+').is_some_and(|(version, _)| self.is_found_in(version))
    }
}
