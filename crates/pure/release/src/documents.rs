//! The objects in a file that is meant for `kubectl apply`.

use refit_model::text::decode;
use serde_json::Value;

/// Of YAML or JSON, with Lists unpacked. No error quotes the file, which may hold Secrets.
pub fn objects_in(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let text = decode(bytes);
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("it is not text; save it as UTF-8".to_owned());
    }
    // As kubectl reads `defaultMode: 0644`. A bundle of definitions is deep and has many nodes.
    let options = serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        budget: serde_saphyr::budget! { max_depth: 100, max_nodes: 2_000_000, max_events: 5_000_000 },
    };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| error.to_string())?;
    let objects = documents.into_iter().filter(|it| !it.is_null()).flat_map(|mut document| {
        match document["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && document["items"].is_array() {
            true => document["items"].as_array_mut().map(std::mem::take).unwrap_or_default(),
            false => vec![document],
        }
    });
    Ok(objects.collect())
}
