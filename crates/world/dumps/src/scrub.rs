//! Takes credentials out of text, and makes it harmless for a terminal.

use std::{borrow::Cow, sync::LazyLock};

use refit_model::text::printable;
use regex::{Captures, Regex};

const MARK: &str = "[redacted]";

/// Each has one group, which is the secret. The named ones may be something else, and are looked at more closely.
const SECRETS: &[&str] = &[
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----([A-Za-z0-9+/=[:space:]\\]+)",
    r"(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+\.[A-Za-z0-9_-]*)",
    r"(?i-u:bearer|authorization: basic) (?<bearer>[A-Za-z0-9._~+/=-]+)",
    // In URLs, and in the addresses of databases.
    r#"://[^/:@[:space:]"]*:(?<in_url>[^[:space:]"@]+)@"#,
    r"://([A-Za-z0-9_~-]{16,})@",
    r#"[A-Za-z0-9]:([^[:space:]"@:]+)@(?:tcp|unix)\("#,
    r#"[?&](?i-u:sig|x-amz-signature|x-amz-credential|signature|key)=([^[:space:]"'\\&]+)"#,
    r#"(?-u:\b)(sha256~[A-Za-z0-9_-]{20,}|K10[0-9a-f]{20,}::[^[:space:]"'\\]+|A[KS]IA[0-9A-Z]{16}|gh[pousr]_[A-Za-z0-9]{20,})"#,
    // kubeadm's bootstrap token.
    r#"(?:^|[ ="'])[a-z0-9]{6}\.([a-z0-9]{16})(?:$|[ "',\\])"#,
    // In command lines, also as Ansible lists them.
    r#"(?i-u:--[a-z-]*(?:password|token|secret|-key))(?: +|\\*["'], *\\*)["']?([^-/[:space:]"'\\][^[:space:]"'\\]*)"#,
    r#"(?:curl [^|]*?-u|--user|--(?:src-|dest-)?creds)[ =]["']?[^[:space:]:]+:([^[:space:]"']+)"#,
    r#"login [^|]*?-p +["']?([^[:space:]"']+)"#,
    // Any environment value, as Go and JSON print them.
    r#"\{Name:[A-Za-z0-9_.-]+,? ?Value:([^,} ]+)"#,
    r#"name\\*": ?\\*"[A-Z0-9_]+\\*", ?\\*"value\\*": ?\\*"([^"\\]+)"#,
    r#"NAME\\*["']?(?: ?= ?|: ?)\\*["']([^"'\\\n]+)"#,
    r#"NAME(?:=| = )([^[:space:]"'\\&]+)"#,
    r#"NAME: *(?<worded>[^[:space:]"'\\,}]+)"#,
    r"(?<encoded>[A-Za-z0-9+/]{40,}={0,2})",
];

/// How the name of a credential ends.
const NAME: &str = r"(?:(?i-u:password|passwd|passphrase|_pass|_pwd|secret|token|credentials?|(?:api|access|secret|private|certificate|encryption)[_-]?key|key-data|\bauth)|_KEY)";

static ANY_SECRET: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&SECRETS.join("|").replace("NAME", NAME)).ok());

/// `None` if there is nothing to change.
pub fn scrub(text: &str) -> Option<String> {
    let Some(secrets) = ANY_SECRET.as_ref() else { return Some(MARK.to_owned()) };
    let redacted = if text.len() > 8 { secrets.replace_all(text, redact) } else { Cow::Borrowed(text) };
    let shown = printable(&redacted);
    (shown != text).then(|| shown.into_owned())
}

pub fn scrub_in_place(text: &mut String) {
    if let Some(scrubbed) = scrub(text) {
        *text = scrubbed;
    }
}

fn redact(found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let has = |text: &str, class: fn(&u8) -> bool| text.as_bytes().iter().any(class);
    // "failed to get token: permission denied" is an error, and a digest or a path is no secret.
    let is_prose = found.name("worded").or(found.name("bearer")).map(|word| word.as_str()).is_some_and(|word| {
        let is_password = whole.as_str().to_ascii_lowercase().starts_with("pass");
        let is_word = word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase() || b".-".contains(&byte));
        word.ends_with(':') || !is_password && is_word
    });
    let is_plain = found.name("encoded").map(|it| it.as_str()).is_some_and(|text| {
        let is_mixed =
            [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit].into_iter().all(|it| has(text, it));
        !is_mixed || text.starts_with('/')
    });
    // `host:5000/image@sha256:…`
    let is_port = found
        .name("in_url")
        .and_then(|it| it.as_str().split_once('/'))
        .is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    match found.iter().skip(1).flatten().next().filter(|_| !is_prose && !is_plain && !is_port) {
        Some(secret) => {
            let (before, after) = (secret.start() - whole.start(), secret.end() - whole.start());
            format!("{}{MARK}{}", &whole.as_str()[..before], &whole.as_str()[after..])
        }
        None => whole.as_str().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_in_every_usual_spelling() {
        for text in [
            "DB_PASSWORD=hunter2 failed",
            "password: hunter2",
            r#"{"token":"hunter2"}"#,
            r#"msg="{\"apiKey\": \"hunter2 too\"}""#,
            "k3s server --token hunter2 --debug",
            "dial postgres://app:hunter2@db/app",
            "Authorization: Bearer hunter2",
            "join with abcdef.hunter2hunter2aa now",
            "eyJhbGciOiJSUzI1.hunter2.abc",
            "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END",
            "MIIEvQIBADANBgkqhkiG9w0BAQEFAAShunter2CBKcwggSjAgEAAoIBAQC7",
            "+ K3S_TOKEN='hunter2'",
            "Env:[]EnvVar{EnvVar{Name:DSN,Value:hunter2,ValueFrom:nil,}}",
            "Auth{Username:a,Password:hunter2}",
            r#"{"name":"API_TOKEN","value":"hunter2"}"#,
            r#""cmd": ["k3s", "--token", "hunter2"]"#,
            "k3s:hunter2@tcp(db:3306)/k3s",
            "mysql://k3s:a/hunter2@db/k3s",
            "password = hunter2",
            "STRIPE_KEY=hunter2",
            "https://hunter2hunter2hunter2@git.example/a?X-Amz-Signature=hunter2",
            "curl -s -u a:hunter2 x; skopeo --creds a:hunter2; podman login -u a -p hunter2",
        ] {
            assert!(!scrub(text).unwrap_or(text.to_owned()).contains("hunter2"), "{text}");
        }
    }

    #[test]
    fn errors_about_credentials_stay_readable() {
        for text in [
            "failed to fetch token: permission denied",
            "failed to get secret: x509: certificate has expired",
            r#"secret "db-password" not found"#,
            "image quay.example/a@sha256:5f0c1d7be1a94c0f8f3a6f7d2b9e4c31a7d05e6f8c2b4a19d3e7f60b5c8a2d41",
            "node01.productioncloud1.example",
            "docker://mirror.example:5000/okd/content@sha256:5f0c failed",
            "invalid bearer token, token has expired",
            "--tls-private-key /etc/kubernetes/pki/a.key",
        ] {
            assert_eq!(scrub(text), None, "{text}");
        }
    }
}
