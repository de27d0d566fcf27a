//! The lines of a file that an upgrade would change.

use refit_distro::FileChange;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use super::page::{ADDED, FAINT, Page, REMOVED, Render};

/// A value after a name that holds one of these is not shown.
const SECRET_WORDS: [&str; 5] = ["password", "passwd", "secret", "token", "authorization"];

#[derive(Serialize)]
pub struct Diff {
    host: String,
    path: String,
    /// Each starts with `-` or `+`.
    lines: Vec<String>,
}

impl Diff {
    pub fn new(host: &str, FileChange { path, old, new }: FileChange) -> Self {
        Self { host: host.to_owned(), path, lines: changed_lines(&old, &new) }
    }
}

/// Each starts with `-` or `+`, and shows no credentials.
pub fn changed_lines(old: &str, new: &str) -> Vec<String> {
    if old != new && [old, new].iter().any(|text| text.contains("PRIVATE KEY-----")) {
        return vec!["+(hidden)".to_owned()];
    }
    let diff = TextDiff::from_lines(old, new);
    let lines = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    lines.map(|change| format!("{}{}", change.tag(), masked(change.value().trim_end()))).collect()
}

/// Manifests and units may carry credentials in flags, in URLs, and in environment variables.
fn masked(line: &str) -> String {
    let scrubbed = || refit_dumps::scrub(line).unwrap_or_else(|| line.to_owned());
    let Some((name, value)) = line.find(['=', ':']).map(|end| line.split_at(end + 1)) else { return scrubbed() };
    let key = name.trim_start_matches([' ', '-']).to_lowercase();
    let is_path_or_switch = value.trim().starts_with('/') || matches!(value.trim(), "" | "true" | "false");
    let is_secret = key == "value:"
        || SECRET_WORDS.iter().any(|word| key.contains(word))
        || (key == "environment=" && SECRET_WORDS.iter().any(|word| value.to_lowercase().contains(word)))
        || (value.contains("://") && value.contains('@'));
    if is_secret && !is_path_or_switch { format!("{name} (hidden)") } else { scrubbed() }
}

impl Render for Diff {
    fn render(&self, page: &mut Page) {
        page.styled(FAINT, format!("{} on {}", self.path, self.host)).end();
        for line in &self.lines {
            page.styled(if line.starts_with('+') { ADDED } else { REMOVED }, line).end();
        }
        page.end();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_what_changes_and_hides_credentials() {
        let old = "same\n  - --oidc-client-secret=abc\n  - --token-auth-file=/etc/t\n    value: abc\n  - --proxy=http://u:abc@p\n".to_owned();
        let diff = Diff::new("cp1", FileChange { path: String::new(), old, new: "same\n  image: a:2\n".to_owned() });
        let shown = [
            "-  - --oidc-client-secret= (hidden)",
            "-  - --token-auth-file=/etc/t",
            "-    value: (hidden)",
            "-  - --proxy= (hidden)",
            "+  image: a:2",
        ];
        assert_eq!(diff.lines, shown);
    }

    #[test]
    fn hides_the_credentials_of_any_kind_of_file() {
        let key = "-----BEGIN EC PRIVATE KEY-----\nc2VjcmV0\n-----END EC PRIVATE KEY-----\n";
        for text in [r#"{"auths":{"r":{"auth":"c2VjcmV0"}}}"#, r#"  auth = "c2VjcmV0""#, key] {
            let shown = changed_lines("", text).concat();
            assert!(!shown.is_empty() && !shown.contains("c2VjcmV0"), "{shown}");
        }
    }
}
