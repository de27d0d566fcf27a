//! The ClusterVersion as OpenShift's tools see it, whether it is refit's or OKD's own.

use std::collections::BTreeMap;

use refit_model::{finding::Waiver, history::Accepted, version::VersionRequest};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Manifest, Status};

const WAIVE_ANNOTATION: &str = "refit.dev/waive";
/// `VERSION=WAIVER,…`, which holds only while that release is asked for.
pub const WAIVE_ONCE_ANNOTATION: &str = "refit.dev/waive-once";
/// Nothing of a release is applied while it is there.
pub const PAUSED_ANNOTATION: &str = "refit.dev/paused";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct VersionObject {
    pub api_version: String,
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
    pub channel: String,
    pub upstream: String,
    #[serde(deserialize_with = "or_default")]
    pub desired_update: Request,
    #[serde(deserialize_with = "or_default")]
    pub(crate) overrides: Vec<Override>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub version: String,
    pub image: String,
    pub force: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct Override {
    group: String,
    pub kind: String,
    namespace: String,
    pub name: String,
    pub unmanaged: bool,
}

/// What the spec asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wish {
    /// Or the release that has been accepted.
    Nothing,
    /// Its text, which may be no version.
    Kubernetes(String),
    Release(Request),
    /// A release without an image, which is not on offer.
    Unlisted(String),
}

pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

impl VersionObject {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }

    pub fn waivers(&self) -> Vec<Waiver> {
        let once = self.annotation(WAIVE_ONCE_ANNOTATION).and_then(|it| it.split_once('='));
        let once = once.filter(|(version, _)| *version == self.spec.desired_update.version).map(|(_, list)| list);
        let lists = self.annotation(WAIVE_ANNOTATION).into_iter().chain(once);
        lists.flat_map(|list| list.split(',')).filter_map(|it| it.trim().parse().ok()).collect()
    }

    pub fn is_paused(&self) -> bool {
        self.annotation(PAUSED_ANNOTATION).is_some()
    }

    pub fn wish(&self) -> Wish {
        let (asked, status) = (&self.spec.desired_update, &self.status);
        let (version, image) = (asked.version.trim().trim_start_matches('v'), asked.image.trim());
        let request =
            |image: &str| Request { version: version.to_owned(), image: image.to_owned(), force: asked.force };
        let is_accepted = |it: &Accepted| [&*it.version, ""].contains(&version) && [&*it.image, ""].contains(&image);
        let offered = status.available_updates.iter().map(|it| (&it.version, &it.image));
        let mut known = offered.chain(status.history.0.iter().map(|it| (&it.version, &it.image)));
        // With a graph, a version is one of its releases. Only `refit upgrade` may have put Kubernetes' own there.
        let is_begun =
            version.parse::<VersionRequest>().is_ok_and(|it| status.kubernetes().is_some_and(|own| it.admits(&own)));
        match known.find(|(known, image)| *known == version && !image.is_empty()) {
            _ if version.is_empty() && image.is_empty() || status.accepted().is_some_and(is_accepted) => Wish::Nothing,
            _ if !image.is_empty() => Wish::Release(request(image)),
            Some((_, image)) => Wish::Release(request(image)),
            None if status.accepted().is_none() && (self.spec.upstream.is_empty() || is_begun) => {
                Wish::Kubernetes(asked.version.clone())
            }
            None => Wish::Unlisted(version.to_owned()),
        }
    }

    /// What is wrong with the spec, if anything.
    pub fn invalidity(&self) -> Option<String> {
        let (id, upstream) = (&self.spec.cluster_id, &self.spec.upstream);
        let is_uuid =
            id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
        let fault = match self.wish() {
            Wish::Unlisted(version) => format!(
                "spec.desiredUpdate.version: {version} is no previous version and no available update; give its image too"
            ),
            _ if !id.is_empty() && !is_uuid => "spec.clusterID: it must be a UUID".to_owned(),
            _ if !upstream.is_empty() && !["http://", "https://"].iter().any(|it| upstream.starts_with(it)) => {
                "spec.upstream: it must be an http or https URL".to_owned()
            }
            _ => return None,
        };
        Some(format!("The cluster version is invalid: {fault}"))
    }
}

impl Spec {
    /// The first override that matches decides.
    pub fn leaves_alone(&self, manifest: &Manifest) -> bool {
        let id = &manifest.id;
        let matches = |it: &&Override| {
            (it.group == manifest.group() || manifest.is_operator())
                && (&it.kind, &it.name) == (&id.kind, &id.name)
                && (id.namespace.is_empty() || it.namespace == id.namespace)
        };
        self.overrides.iter().find(matches).is_some_and(|it| it.unmanaged)
    }
}
