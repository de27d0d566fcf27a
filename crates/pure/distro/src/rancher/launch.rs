//! A server's options, from its unit and its configuration files. A restore cannot ask the Node for them.

use refit_model::{
    Flavor,
    host::{HostFacts, Probe, Unit},
    launch::Launch,
};
use serde_json::Value;

use super::install;
use crate::etcd_host::yaml_settings;

/// The service leads to its unit, that to the file and its folder of drop-ins, and that to their names.
pub(super) fn probe(flavor: Flavor, host: &HostFacts) -> Probe {
    Probe {
        services: vec![flavor.program().to_owned()],
        units: host.services.iter().map(|service| service.unit.clone()).collect(),
        folders: vec![format!("{}.d", main_file(flavor, host))],
        files: files(flavor, host),
        ..Probe::default()
    }
}

pub(super) fn of(flavor: Flavor, host: &HostFacts) -> Result<Launch, String> {
    let mut flags = Vec::new();
    for (path, text) in files(flavor, host).iter().filter_map(|path| host.files.get_key_value(path)) {
        for (key, value) in yaml_settings(path, text)? {
            let text = match value {
                Value::String(text) => text,
                Value::Null => String::new(),
                other => other.to_string(),
            };
            flags.push(format!("--{key}={text}"));
        }
    }
    Ok(with_unit(flavor, host, flags))
}

fn with_unit(flavor: Flavor, host: &HostFacts, flags: Vec<String>) -> Launch {
    let service = install::service(flavor, true, host).ok();
    let Unit { words, mut environment, .. } =
        service.and_then(|it| host.units.get(&it.unit)).cloned().unwrap_or_default();
    environment.retain(|name, _| name.starts_with(&format!("{}_", flavor.program().to_ascii_uppercase())));
    // What comes before may be a shell, with a `-c` of its own.
    let own = words.into_iter().skip_while(|word| word != "server");
    Launch::of(&flags.into_iter().chain(own).collect::<Vec<_>>(), environment)
}

fn main_file(flavor: Flavor, host: &HostFacts) -> String {
    let moved = with_unit(flavor, host, Vec::new()).get("config").map(str::to_owned);
    moved.unwrap_or_else(|| format!("/etc/rancher/{}/config.yaml", flavor.program()))
}

/// Later ones outrank earlier ones.
fn files(flavor: Flavor, host: &HostFacts) -> Vec<String> {
    let main = main_file(flavor, host);
    let mut names = host.folders.get(&format!("{main}.d")).cloned().unwrap_or_default();
    names.retain(|name| [".yaml", ".yml"].iter().any(|ending| name.to_ascii_lowercase().ends_with(ending)));
    names.sort();
    std::iter::once(main.clone()).chain(names.iter().map(|name| format!("{main}.d/{name}"))).collect()
}
