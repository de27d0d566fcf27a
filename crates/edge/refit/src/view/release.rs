//! The result of `refit release`.

use refit_model::{Format, Version, text::some_of};
use refit_release::Payload;
use serde::Serialize;

use super::page::{BAD, GOOD, Page, Render};

#[derive(Serialize)]
pub struct Described {
    format: Format<1>,
    version: String,
    kubernetes: Option<Version>,
    /// By digest.
    image: String,
    levels: Vec<Level>,
    /// With the key that was given, if one was.
    signed: Option<bool>,
}

#[derive(Serialize)]
struct Level {
    level: u32,
    objects: Vec<String>,
}

impl Described {
    pub fn new(payload: &Payload, image: String, signed: Option<bool>) -> Self {
        let level = |level| {
            let parts = payload.parts().filter(|part| part.level() == level).map(|part| part.name().to_owned());
            Level {
                level,
                objects: parts.chain(payload.components(level).flatten().map(|it| it.id.to_string())).collect(),
            }
        };
        let (metadata, levels) = (&payload.metadata, payload.levels().into_iter().map(level).collect());
        Self {
            format: Format,
            version: metadata.version.clone(),
            kubernetes: metadata.kubernetes(),
            image,
            levels,
            signed,
        }
    }
}

impl Render for Described {
    fn render(&self, page: &mut Page) {
        let with = self.kubernetes.as_ref().map(|it| format!(", with Kubernetes {it}")).unwrap_or_default();
        page.field("Release", format!("{}{with}", self.version)).field("Image", &self.image).end();
        page.table(["LEVEL", "APPLIES"], self.levels.iter().map(|it| [it.level.to_string(), some_of(&it.objects)]));
        match self.signed {
            Some(true) => page.end().styled(GOOD, "Signed").line(" with that key."),
            Some(false) => page.end().styled(BAD, "Not signed").line(" with that key, or changed since it was."),
            None => page,
        };
    }
}
