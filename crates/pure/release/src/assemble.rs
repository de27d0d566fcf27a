//! Makes a release's files from plain manifests.

use refit_model::text::decode;

use crate::{
    Files, Malformed, Metadata, Payload, metadata,
    payload::{is_manifest, place_of},
};

/// Stands for the release's version in a manifest, as on OpenShift.
const PLACEHOLDER: &str = "0.0.1-snapshot";
const DEFAULT_PLACE: &str = "0000_50_main_";

/// The same manifests give the same bytes, however an editor or git has saved them.
pub fn assemble(sources: &Files, metadata: &Metadata) -> Result<(Files, Payload), Malformed> {
    let mut files = Files::new();
    for (name, bytes) in sources.iter().filter(|(name, _)| is_manifest(name)) {
        // One that only looks as if it had a level is refused below.
        let is_placed = place_of(name).is_some() || name.starts_with("0000_");
        let placed = if is_placed { name.clone() } else { format!("{DEFAULT_PLACE}{name}") };
        let text = decode(bytes).replace("\r\n", "\n").replace(PLACEHOLDER, &metadata.version);
        if files.insert(placed.clone(), text.into_bytes()).is_some() {
            return Err(Malformed { file: name.clone(), fault: format!("it would replace {placed}; rename it") });
        }
    }
    let text = serde_json::to_string_pretty(metadata).unwrap_or_default() + "\n";
    files.insert(metadata::FILE.to_owned(), text.into_bytes());
    Payload::read(&files).map(|payload| (files, payload))
}
