//! A release's files, read into run levels.

use std::collections::{BTreeMap, BTreeSet};

use refit_model::text::decode;
use serde_json::Value;

use crate::{Intent, Manifest, Metadata, Part, metadata};

/// In a release's image or folder.
pub const FOLDER: &str = "release-manifests";
const REFERENCES: &str = "image-references";
const ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];

/// Those of [`FOLDER`], by name.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Debug, thiserror::Error)]
#[error("{file}: {fault}")]
pub struct Malformed {
    pub(crate) file: String,
    pub(crate) fault: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload {
    pub metadata: Metadata,
    /// By level, and then by component.
    levels: BTreeMap<u32, BTreeMap<String, Vec<Manifest>>>,
}

impl Payload {
    pub fn read(files: &Files) -> Result<Self, Malformed> {
        let in_file = |file: &str, fault: String| Malformed { file: file.to_owned(), fault };
        let metadata =
            files.get(metadata::FILE).ok_or("it is missing; make a release with `refit release new`".to_owned());
        let metadata = metadata.and_then(|it| Metadata::read(it)).map_err(|fault| in_file(metadata::FILE, fault))?;
        let is_of_another = |bytes: &Vec<u8>| {
            serde_json::from_str::<Value>(&decode(bytes)).unwrap_or_default()["metadata"]["name"] != *metadata.version
        };
        if files.get(REFERENCES).is_some_and(is_of_another) {
            return Err(in_file(REFERENCES, format!("it must be JSON with the name {}", metadata.version)));
        }

        let mut payload = Self { metadata, levels: BTreeMap::new() };
        for (file, bytes) in files.iter().filter(|(file, _)| is_manifest(file)) {
            let (level, component) =
                place_of(file).ok_or_else(|| in_file(file, "name it 0000_LEVEL_COMPONENT_REST".to_owned()))?;
            let manifests = Manifest::all_in(file, bytes).map_err(|fault| in_file(file, fault))?;
            payload.levels.entry(level).or_default().entry(component.to_owned()).or_default().extend(manifests);
        }
        // Two that disagree would undo each other for ever.
        let mut seen = BTreeMap::new();
        for manifest in payload.manifests().filter(|it| it.intent != Intent::Delete) {
            if let Some(other) = seen.insert((manifest.group(), &manifest.id), &manifest.file) {
                return Err(in_file(&manifest.file, format!("{} is also in {other}", manifest.id)));
            }
        }
        // Or the deletion would be made again at each look.
        for level in payload.levels.values() {
            let all = || level.values().flatten();
            let is_applied = |gone: &&Manifest| all().any(|it| it.intent != Intent::Delete && it.is_same_object(gone));
            if let Some(gone) = all().filter(|it| it.intent == Intent::Delete).find(is_applied) {
                return Err(in_file(&gone.file, format!("{} is also applied; delete it a level earlier", gone.id)));
            }
        }
        Ok(payload)
    }

    /// In the order in which they are applied. There is at least one.
    pub fn levels(&self) -> BTreeSet<u32> {
        let own = self.levels.keys().copied().chain(self.parts().map(Part::level));
        own.chain(self.levels.is_empty().then_some(0)).collect()
    }

    /// Each in its order.
    pub fn components(&self, level: u32) -> impl Iterator<Item = &[Manifest]> {
        self.levels.get(&level).into_iter().flat_map(|components| components.values().map(Vec::as_slice))
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.levels.values().flat_map(BTreeMap::values).flatten()
    }

    /// Those of Kubernetes, if it names a version.
    pub fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        self.metadata.kubernetes().into_iter().flat_map(|_| [Part::ControlPlane, Part::Nodes])
    }

    /// How many manifests and parts of Kubernetes there are in the levels that `counts` accepts.
    pub fn count(&self, counts: impl Fn(u32) -> bool) -> usize {
        let manifests = self.levels.keys().filter(|level| counts(**level)).flat_map(|level| self.components(*level));
        manifests.flatten().count() + self.parts().filter(|part| counts(part.level())).count()
    }

    /// Whether the release itself changes what the cluster would say to a manifest, by the time that its turn comes.
    /// `is_new` tells of a definition whether the cluster's is another.
    pub fn may_cure(&self, manifest: &Manifest, refusal: &str, is_new: impl Fn(&Manifest) -> bool) -> bool {
        self.manifests().filter(|other| other.level() <= manifest.level()).any(|other| {
            let (name, spec) = (&other.id.name, &other.object["spec"]);
            match other.intent {
                Intent::Delete => other.is_same_object(manifest) && refusal.contains("immutable"),
                _ if other.is_definition() => {
                    spec["group"] == manifest.group() && spec["names"]["kind"] == *manifest.id.kind && is_new(other)
                }
                _ => [format!("{name:?} not found"), format!("with name {name} was found")]
                    .iter()
                    .any(|it| refusal.contains(it)),
            }
        })
    }

    /// Whether it is only a means, which a later level deletes.
    pub fn discards(&self, manifest: &Manifest) -> bool {
        self.manifests()
            .any(|it| it.intent == Intent::Delete && it.is_same_object(manifest) && it.level() > manifest.level())
    }

    /// Whether a later level makes the object again.
    pub fn recreates(&self, gone: &Manifest) -> bool {
        self.manifests().any(|it| it.intent != Intent::Delete && it.is_same_object(gone) && it.level() > gone.level())
    }
}

pub(crate) fn is_manifest(file: &str) -> bool {
    !file.starts_with('.') && ENDINGS.iter().any(|ending| file.to_ascii_lowercase().ends_with(ending))
}

pub(crate) fn place_of(file: &str) -> Option<(u32, &str)> {
    let (level, rest) = file.strip_prefix("0000_")?.split_once('_')?;
    let (component, _) = rest.split_once('_').filter(|(component, _)| !component.is_empty())?;
    Some((level.parse().ok()?, component))
}

impl Manifest {
    pub fn level(&self) -> u32 {
        place_of(&self.file).map_or(0, |(level, _)| level)
    }
}
