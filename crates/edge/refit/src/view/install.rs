//! The results of `refit install`, `uninstall` and `image`.

use std::path::PathBuf;

use refit_model::Format;
use serde::Serialize;
use serde_json::Value;

use super::page::{GOOD, Page, Render};

/// A list that kubectl applies.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifests {
    api_version: &'static str,
    kind: &'static str,
    items: Vec<Value>,
    #[serde(skip)]
    titles: Vec<String>,
}

#[derive(Serialize)]
pub struct Changed {
    format: Format<1>,
    #[serde(skip)]
    verb: &'static str,
    pub objects: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Packed {
    format: Format<1>,
    name: String,
    digest: String,
    file: Option<PathBuf>,
    pushed: bool,
}

impl Manifests {
    pub fn new(titles: Vec<String>, items: Vec<Value>) -> Self {
        Self { api_version: "v1", kind: "List", items, titles }
    }
}

impl Changed {
    pub fn new(verb: &'static str) -> Self {
        Self { format: Format, verb, objects: Vec::new(), notes: Vec::new() }
    }
}

impl Packed {
    pub fn new(name: &str, digest: String, file: Option<PathBuf>, pushed: bool) -> Self {
        Self { format: Format, name: name.to_owned(), digest, file, pushed }
    }
}

impl Render for Manifests {
    fn render(&self, page: &mut Page) {
        self.titles.iter().for_each(|title| _ = page.line(title));
        page.styled(GOOD, "Dry run.").line(" Nothing was changed; -o yaml prints the objects.");
    }
}

impl Render for Changed {
    fn render(&self, page: &mut Page) {
        self.objects.iter().for_each(|title| _ = page.styled(GOOD, self.verb).line(format!(" {title}")));
        self.notes.iter().for_each(|note| _ = page.line(note));
        if self.objects.is_empty() {
            page.line("The operator is not installed in that namespace.");
        }
    }
}

impl Render for Packed {
    fn render(&self, page: &mut Page) {
        page.field("Image", &self.name).field("Digest", &self.digest);
        self.file.iter().for_each(|file| _ = page.styled(GOOD, "Written").line(format!(" to {}.", file.display())));
        if self.pushed {
            page.styled(GOOD, "Pushed.").end();
        }
    }
}
