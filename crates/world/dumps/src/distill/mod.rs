//! Takes the few facts that a check needs out of fields that are never kept.

mod api_use;
mod helm;
mod settings;

pub use api_use::api_server_report;
use refit_model::dossier::{Doc, Object, Place, distilled::Fact};

use crate::document;

type Facts = Vec<(Fact, Place)>;

/// An object of a gather has its facts already, and lacks the fields that they came from.
pub fn distill(mut object: Object) -> Object {
    if let Some(manifest) = helm::manifest_of(&object) {
        return manifest;
    }
    for (fact, place) in [settings::of(&object), api_use::writers(&object), api_use::clients(&object)].concat() {
        object.add_fact(&fact, place);
    }
    object
}

/// The YAML or JSON in a field's text. What cannot be parsed has no facts.
pub fn embedded(field: &Doc) -> Doc {
    let mut content = Doc::default();
    let _ = document::parse(field.text(), field.place, &mut |doc| content = doc);
    content
}
