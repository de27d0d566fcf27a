//! How an etcd that systemd starts is set up: by flags, by variables, or by a file that outranks both.

use std::collections::BTreeMap;

use refit_model::host::{HostFacts, Unit};
use serde_json::{Map, Value};

/// By the flag's name. `ETCDCTL_CERT`, which installers put beside etcd's own variables, is `ctl-cert`.
pub(super) type Settings = BTreeMap<String, String>;

pub(super) fn of(unit: &Unit, host: &HostFacts) -> Result<Settings, String> {
    let mut settings = without_file(unit);
    let Some(path) = config_file(unit) else { return Ok(settings) };
    let text = host.files.get(&path).ok_or_else(|| format!("its --config-file {path} is missing"))?;
    settings.retain(|name, _| name.starts_with("ctl-"));
    for (key, value) in yaml_settings(&path, text)? {
        let (prefix, values) = match (key.as_str(), value) {
            ("client-transport-security", Value::Object(values)) => ("", values),
            ("peer-transport-security", Value::Object(values)) => ("peer-", values),
            (_, value) => ("", Map::from_iter([(key, value)])),
        };
        let texts =
            values.into_iter().filter_map(|(key, value)| Some((format!("{prefix}{key}"), value.as_str()?.to_owned())));
        settings.extend(texts.filter(|(_, value)| !value.is_empty()));
    }
    Ok(settings)
}

pub(super) fn config_file(unit: &Unit) -> Option<String> {
    without_file(unit).get("config-file").map(|path| absolute(unit, path))
}

pub(super) fn absolute(unit: &Unit, path: &str) -> String {
    let folder = unit.working_folder.as_deref().filter(|_| !path.starts_with('/')).unwrap_or_default();
    format!("{}/{}", folder.trim_end_matches('/'), path.trim_matches('/'))
}

/// A flag that has gone keeps etcd from starting. A variable or a key that has gone is passed over.
pub(super) fn flags(unit: &Unit) -> Settings {
    let words: Vec<_> = unit.words.iter().skip_while(|word| word.rsplit('/').next() != Some("etcd")).collect();
    let flags = words.iter().enumerate().filter_map(|(index, word)| {
        let flag = word.strip_prefix('-')?.trim_start_matches('-');
        let next = words.get(index + 1).filter(|next| !next.starts_with('-')).map_or("", |next| next.as_str());
        let (name, value) = flag.split_once('=').unwrap_or((flag, next));
        Some((name.to_owned(), value.to_owned()))
    });
    flags.collect()
}

fn without_file(unit: &Unit) -> Settings {
    let variables = unit.environment.iter().filter_map(|(name, value)| {
        let name = name.strip_prefix("ETCD")?.trim_start_matches('_').to_ascii_lowercase().replace('_', "-");
        Some((name, value.clone()))
    });
    variables.chain(flags(unit)).filter(|(_, value)| !value.is_empty()).collect()
}

/// The parser's own error is left out, since it quotes lines that may hold a token.
pub(crate) fn yaml_settings(path: &str, text: &str) -> Result<Map<String, Value>, String> {
    let parsed = serde_saphyr::from_str::<Option<Map<String, Value>>>(text.trim_start_matches('\u{feff}'));
    parsed.map(Option::unwrap_or_default).map_err(|error| {
        let line = error.location().map(|at| format!(" (line {})", at.line())).unwrap_or_default();
        format!("{path} is not a YAML mapping{line}")
    })
}
