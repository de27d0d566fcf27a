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
        let diff = TextDiff::from_lines(&old, &new);
        let lines = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
        let lines = lines.map(|change| format!("{}{}", change.tag(), masked(change.value().trim_end())));
        Self { host: host.to_owned(), path, lines: lines.collect() }
    }
}

/// Manifests may carry credentials in flags, in URLs, and as the `value` of any environment variable.
fn masked(line: &str) -> String {
    let Some((name, value)) = line.find(['=', ':']).map(|end| line.split_at(end + 1)) else { return line.to_owned() };
    let key = name.trim_start_matches([' ', '-']).to_lowercase();
    let is_path_or_switch = value.trim().starts_with('/') || matches!(value.trim(), "" | "true" | "false");
    let is_secret = key == "value:"
        || SECRET_WORDS.iter().any(|word| key.contains(word))
        || (value.contains("://") && value.contains('@'));
    if is_secret && !is_path_or_switch { format!("{name} (hidden)") } else { line.to_owned() }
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
}
