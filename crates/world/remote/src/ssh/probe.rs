//! Running `scripts/probe.sh`, and reading what it prints.

use refit_model::{
    host::{HostError, HostFacts, Immutable, Init, Package, PackageManager, Probe, Program, Service},
    node::Arch,
};

use super::{link::Link, manifest::static_pod, script::Script, unit};

const MAX_FACTS_MIB: usize = 16;

pub async fn run(link: &Link, state_dir: &str, probe: &Probe) -> Result<HostFacts, HostError> {
    let Probe { programs, services, manifests, files, folders, units, versions } = probe;
    let kinds = [
        ("program", programs),
        ("service", services),
        ("manifest", manifests),
        ("file", files),
        ("folder", folders),
        ("unit", units),
        ("version", versions),
    ];
    let questions = kinds.into_iter().flat_map(|(kind, subjects)| subjects.iter().flat_map(move |it| [kind, it]));
    let body = concat!(include_str!("scripts/services.sh"), include_str!("scripts/probe.sh"));
    let script = Script::new(body, [state_dir].into_iter().chain(questions))?;
    let output = link.run(&script, tokio::io::empty(), MAX_FACTS_MIB).await?;
    parse(&String::from_utf8_lossy(&output)).map_err(HostError::Failed)
}

fn parse(output: &str) -> Result<HostFacts, String> {
    let mut facts = HostFacts::default();
    let fields: Vec<&str> = output.split_terminator('\0').collect();
    let mut rest = &fields[..];
    while !rest.is_empty() {
        rest = match rest {
            ["host", arch, machine_id, boot_id, init, free_blocks, block_size, rest @ ..] => {
                facts.arch = Arch::new(arch);
                facts.machine_id = (*machine_id).to_owned();
                facts.boot_id = (*boot_id).to_owned();
                facts.init = match *init {
                    "systemd" => Init::Systemd,
                    "openrc" => Init::OpenRc,
                    _ => Init::Other,
                };
                let number = |text: &str| text.parse::<u64>().map_err(|_| format!("{text:?} is not a size on disk"));
                facts.free_bytes = number(free_blocks)?.saturating_mul(number(block_size)?);
                rest
            }
            ["program", name, path, owner, rest @ ..] => {
                facts.programs.insert((*name).to_owned(), program(path, owner));
                rest
            }
            ["service", name, unit, role, running, enabled, path, owner, rest @ ..] => {
                let [name, unit, role] = [name, unit, role].map(|text| (*text).to_owned());
                let (running, enabled) = (*running == "yes", *enabled == "yes");
                facts.services.push(Service { name, unit, program: program(path, owner), role, running, enabled });
                rest
            }
            ["folder", path, names, rest @ ..] => {
                facts.folders.insert((*path).to_owned(), names.split_terminator('/').map(str::to_owned).collect());
                rest
            }
            ["unit", name, shown, variables, rest @ ..] => {
                facts.units.extend(unit::parse(shown, variables).map(|unit| ((*name).to_owned(), unit)));
                rest
            }
            ["version", name, said, rest @ ..] => {
                let version = said.split_whitespace().find_map(|word| word.parse().ok());
                facts.versions.extend(version.map(|version| ((*name).to_owned(), version)));
                rest
            }
            ["snapshots", table, rest @ ..] => {
                facts.pending_snapshot = pending_snapshot(table);
                rest
            }
            ["deployments", status, rest @ ..] => {
                facts.pending_snapshot = pending_deployment(status);
                rest
            }
            ["rebooter", unit, rest @ ..] => {
                facts.rebooters.push((*unit).to_owned());
                rest
            }
            ["manifest", path, text, rest @ ..] => {
                let pod = static_pod(text).map_err(|cause| format!("{path} is not a pod manifest: {cause}"))?;
                facts.manifests.insert((*path).to_owned(), pod);
                rest
            }
            ["file", path, text, rest @ ..] => {
                facts.files.insert((*path).to_owned(), (*text).to_owned());
                rest
            }
            ["immutable", kind, rest @ ..] => {
                facts.immutable = Some(match *kind {
                    "rpm-ostree" => Immutable::RpmOstree,
                    "transactional-update" => Immutable::TransactionalUpdate,
                    _ => Immutable::ReadOnlyUsr,
                });
                rest
            }
            ["rpm-front-end", rest @ ..] => {
                facts.has_rpm_front_end = true;
                rest
            }
            ["held", rest @ ..] => {
                facts.held = true;
                rest
            }
            ["journal", path, text, rest @ ..] => {
                facts.journal = serde_json::from_str(text).map_err(|error| format!("cannot read {path}: {error}"))?;
                rest
            }
            _ => return Err("cannot understand what the host says about itself".to_owned()),
        };
    }
    Ok(facts)
}

fn program(path: &str, owner: &str) -> Program {
    Program { path: path.to_owned(), package: package(owner) }
}

/// The default one, unless it is active too.
fn pending_snapshot(table: &str) -> Option<String> {
    table.lines().find_map(|row| row.strip_suffix(",no,yes")).map(str::to_owned)
}

/// They are listed in the order of booting.
fn pending_deployment(status: &str) -> Option<String> {
    let status: serde_json::Value = serde_json::from_str(status).ok()?;
    let first = status.pointer("/deployments/0").filter(|first| first["booted"] != true)?;
    first["id"].as_str().map(str::to_owned)
}

fn package(owner: &str) -> Option<Package> {
    let (manager, name, version) = match owner.split_whitespace().collect::<Vec<_>>()[..] {
        ["dpkg", name, version, ..] => (PackageManager::Dpkg, name, version),
        ["apk", name, version, ..] => (PackageManager::Apk, name, version),
        ["rpm", name, version, ..] => (PackageManager::Rpm, name, version),
        _ => return None,
    };
    Some(Package { manager, name: name.to_owned(), version: version.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deployment_is_pending_only_if_it_comes_before_the_booted_one() {
        let (booted, other) = (r#"{"id": "a.0", "booted": true}"#, r#"{"id": "b.0", "booted": false}"#);
        let pending = |first, second| pending_deployment(&format!(r#"{{"deployments": [{first}, {second}]}}"#));
        assert_eq!((pending(other, booted).as_deref(), pending(booted, other)), (Some("b.0"), None));
    }
}
