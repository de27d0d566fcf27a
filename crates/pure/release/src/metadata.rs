//! The file `release-metadata`.

use std::collections::BTreeMap;

use refit_model::{Version, text::decode, version::VersionRequest};
use serde::{Deserialize, Serialize};

pub(crate) const FILE: &str = "release-metadata";
const KIND: &str = "cincinnati-metadata-v0";
const KUBERNETES_KEY: &str = "refit.dev/kubernetes";
const URL_KEY: &str = "url";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata {
    kind: String,
    pub version: String,
    /// The versions from which a graph offers it.
    #[serde(default, deserialize_with = "crate::object::or_default")]
    pub previous: Vec<String>,
    #[serde(default, deserialize_with = "crate::object::or_default")]
    pub next: Vec<String>,
    #[serde(default, deserialize_with = "crate::object::or_default")]
    pub metadata: BTreeMap<String, String>,
}

impl Metadata {
    pub fn new(version: String, previous: Vec<String>, url: Option<String>, kubernetes: Option<&Version>) -> Self {
        let entries = [(URL_KEY, url), (KUBERNETES_KEY, kubernetes.map(Version::to_string))];
        let metadata = entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        Self { kind: KIND.to_owned(), version, previous, next: Vec::new(), metadata }
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self, String> {
        let read: Self = serde_json::from_str(&decode(bytes)).map_err(|error| error.to_string())?;
        if read.kind != KIND {
            return Err(format!("its kind must be {KIND}"));
        }
        for version in [&read.version].into_iter().chain(&read.previous).chain(&read.next) {
            // To a graph, what follows a `+` is an architecture.
            if semver::Version::parse(version).ok().is_none_or(|it| !it.build.is_empty()) {
                return Err(format!("{version:?} is no SemVer without a `+`; write it like 2.1.0"));
            }
        }
        match read.metadata.get(KUBERNETES_KEY) {
            Some(text) if read.kubernetes().is_none() => {
                Err(format!("{KUBERNETES_KEY} is {text:?}; name one patch, like v1.34.3 or v1.34.3+k3s1"))
            }
            _ => Ok(read),
        }
    }

    pub fn kubernetes(&self) -> Option<Version> {
        self.metadata.get(KUBERNETES_KEY)?.parse::<VersionRequest>().ok()?.exact().cloned()
    }

    pub fn url(&self) -> Option<&String> {
        self.metadata.get(URL_KEY)
    }
}
