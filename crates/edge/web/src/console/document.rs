//! The page as one file, with nothing to fetch.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::digest::{SHA256, digest};

const TEMPLATE: &str = include_str!("../../page/page.html");
const STYLE: &str = include_str!("../../page/page.css");
const SCRIPT: &str = concat!(
    include_str!("../../page/dom.js"),
    include_str!("../../page/standing.js"),
    include_str!("../../page/findings.js"),
    include_str!("../../page/nodes.js"),
    include_str!("../../page/commands.js"),
    include_str!("../../page/main.js"),
);

/// Only this very script and style may run, and no string may be parsed as markup.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    // A browser hashes them after it has made all line ends alike.
    let [script, style] =
        [SCRIPT, STYLE].map(|text| BASE64_STANDARD.encode(digest(&SHA256, text.replace("\r\n", "\n").as_bytes())));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
});

/// `view` is JSON, and with `null` the page asks its server. `text` is for a reader that runs no scripts.
pub fn document(view: &str, text: &str) -> String {
    let fill = |name| match name {
        "policy" => POLICY.clone(),
        "style" => STYLE.to_owned(),
        "script" => SCRIPT.to_owned(),
        // In JSON it stands only within strings, and without it no element can end.
        "view" => view.replace('<', "\\u003c"),
        _ => text.replace('&', "&amp;").replace('<', "&lt;"),
    };
    // In one pass, so that no value is searched for further blanks.
    let part = |part: &'static str| part.split_once("}}").map_or(part.to_owned(), |(name, rest)| fill(name) + rest);
    TEMPLATE.split("{{").map(part).collect()
}
