//! `status.latestHash`. A node whose label has it is done, so one wrong byte would run every node again.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::SignedDuration;
use refit_model::{Digest, json::name_of};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha224};

use crate::{Plan, plan::words, rules::duration};

const DIGEST_ANNOTATION: &str = "upgrade.cattle.io/digest";
/// Upstream keeps these as pointers or as plain maps, so a zero value in them is not dropped.
const KEEPING_ZEROS: [&str; 12] = [
    "annotations",
    "defaultMode",
    "deleteEmptydirData",
    "deleteLocalData",
    "gracePeriod",
    "ignoreDaemonSets",
    "jobActiveDeadlineSecs",
    "labels",
    "matchLabels",
    "postCompleteLabels",
    "securityContext",
    "tolerationSeconds",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Latest {
    /// With `-` for each `+`, as tags and labels need it.
    pub version: String,
    pub hash: String,
    /// Its command, or a script in one of its Secrets, has a word that reboots.
    pub may_reboot: bool,
}

impl Latest {
    /// `secrets` has those of the Plan's that exist, by name.
    pub fn of(plan: &Plan, version: &str, secrets: &BTreeMap<String, Value>) -> Result<Self, String> {
        let version = version.replace('+', "-");
        let mut hashed = format!("{version}{}", plan.spec.service_account_name);
        if let Some(paths) = plan.annotation(DIGEST_ANNOTATION) {
            let typed = as_typed(&plan.whole);
            hashed.extend(paths.split(',').map(|path| value_at(&typed, path)));
        }
        for mount in plan.spec.secrets.iter().filter(|mount| !mount.ignore_updates) {
            let missing = || format!("Secret {}/{} does not exist; create it", plan.metadata.namespace, mount.name);
            hashed += &secret_hash(secrets.get(&mount.name).ok_or_else(missing)?);
        }
        let hash = Sha224::digest(hashed).iter().map(|byte| format!("{byte:02x}")).collect();

        let files =
            plan.spec.secrets.iter().filter_map(|mount| secrets.get(&mount.name)?["data"].as_object()).flatten();
        let scripts =
            files.filter_map(|(_, data)| String::from_utf8(BASE64_STANDARD.decode(data.as_str()?).ok()?).ok());
        let command = plan.spec.upgrade.command.iter().chain(&plan.spec.upgrade.args).cloned();
        Ok(Self { version, hash, may_reboot: command.chain(scripts).any(|script| reboots(&script)) })
    }
}

fn reboots(script: &str) -> bool {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(words).any(|word| matches!(word, "reboot" | "--reboot" | "shutdown" | "kexec"))
}

/// As kubectl's `--append-hash`.
fn secret_hash(secret: &Value) -> String {
    let sorted = secret["data"].as_object().map(BTreeMap::from_iter);
    let mut fields = BTreeMap::from([
        ("data", json!(sorted)),
        ("kind", json!("Secret")),
        ("name", json!(name_of(secret))),
        ("type", json!(secret["type"].as_str().unwrap_or_default())),
    ]);
    fields.extend(secret["immutable"].as_bool().map(|immutable| ("immutable", json!(immutable))));
    let without_vowels = |digit| match digit {
        '0' => 'g',
        '1' => 'h',
        '3' => 'k',
        'a' => 'm',
        'e' => 't',
        other => other,
    };
    Digest::of(json!(fields).to_string().as_bytes()).to_string().chars().take(10).map(without_vowels).collect()
}

/// As it comes out of upstream's Go types.
fn as_typed(value: &Value) -> Value {
    let is_zero = |value: &Value| [json!(null), json!(false), json!(0), json!(""), json!([])].contains(value);
    let field = |(key, value): (&String, &Value)| match key.as_str() {
        "postCompleteDelay" => Some((key.clone(), json!(go_duration(duration(value.as_str()?)?)))),
        kept if KEEPING_ZEROS.contains(&kept) => Some((key.clone(), value.clone())),
        _ => (!is_zero(value)).then(|| (key.clone(), as_typed(value))),
    };
    match value {
        Value::Object(fields) => Value::Object(fields.iter().filter_map(field).collect()),
        Value::Array(items) => items.iter().map(as_typed).collect(),
        other => other.clone(),
    }
}

fn value_at(plan: &Value, path: &str) -> String {
    let found = path.split('.').try_fold(plan, |value, key| value.as_object()?.get(key));
    let first = found.and_then(|value| value.as_array().map_or(Some(value), |items| items.first()));
    first.filter(|value| !value.is_null()).map(|value| go_text(value).trim().to_owned()).unwrap_or_default()
}

/// As `%v` prints it.
fn go_text(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(go_text)).join(" ")),
        Value::Object(fields) => {
            let pairs = BTreeMap::from_iter(fields).into_iter().map(|(key, value)| format!("{key}:{}", go_text(value)));
            format!("map[{}]", Vec::from_iter(pairs).join(" "))
        }
        other => other.to_string(),
    }
}

fn go_duration(duration: SignedDuration) -> String {
    let (nanos, minutes) = (duration.subsec_nanos(), duration.as_mins());
    let seconds = (duration.as_nanos() % 60_000_000_000) as f64 / 1e9;
    match (duration.as_secs(), nanos) {
        (0, 0) | (1..60, _) => format!("{seconds}s"),
        (0, ..1_000) => format!("{nanos}ns"),
        (0, ..1_000_000) => format!("{}µs", f64::from(nanos) / 1e3),
        (0, _) => format!("{}ms", f64::from(nanos) / 1e6),
        (60..3600, _) => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_hashes_as_in_kubectls_own_test() {
        assert_eq!(secret_hash(&json!({"type": "my-type", "data": {}})), "t75bgf6ctb");
    }

    #[test]
    fn the_digest_sees_the_plan_as_go_would_write_it() {
        let plan = as_typed(&json!({"spec": {
            "cordon": false, "postCompleteDelay": "90m", "drain": {"force": false, "ignoreDaemonSets": false},
            "upgrade": {"args": [" a ", "b"], "envs": [{"name": "A", "value": ""}]},
        }}));
        let paths =
            ["spec.cordon", "spec.postCompleteDelay", "spec.drain", "spec.upgrade.args", "spec.upgrade", " spec"];
        let expected = ["", "1h30m0s", "map[ignoreDaemonSets:false]", "a", "map[args:[ a  b] envs:[map[name:A]]]", ""];
        assert_eq!(paths.map(|path| value_at(&plan, path)), expected);
        let durations = ["0", "1500ms", "1m", "250ms"].map(|text| go_duration(duration(text).unwrap()));
        assert_eq!(durations, ["0s", "1.5s", "1m0s", "250ms"]);
    }

    #[test]
    fn a_comment_or_a_files_name_is_no_reboot() {
        let scripts = ["chroot /host /sbin/reboot", "# reboot later", "test -f /run/reboot-required"];
        assert_eq!(scripts.map(reboots), [true, false, false]);
    }
}
