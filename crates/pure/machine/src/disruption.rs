//! What it takes for a changed file, unit or key to have its effect.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use refit_model::{
    host::UNIT_FOLDER,
    machine::{Item, Refresh},
};
use serde_json::Value;

use crate::{field::Field, names};

/// The machine-config operator's. They name CRI-O whatever the host runs.
static DEFAULT_FILES: LazyLock<BTreeMap<String, Vec<Action>>> = LazyLock::new(|| {
    let restart = |unit: &str| Action::Refresh(Refresh::Restart(unit.to_owned()));
    let reload_crio = || Action::Refresh(Refresh::Reload("crio.service".to_owned()));
    let files = [
        ("/var/lib/kubelet/config.json", vec![]),
        ("/etc/nmstate/openshift", vec![]),
        ("/etc/containers/policy.json", vec![reload_crio()]),
        ("/etc/containers/registries.d", vec![reload_crio()]),
        ("/etc/crio/policies", vec![reload_crio()]),
        ("/etc/machine-config-daemon/no-reboot/containers-gpg.pub", vec![reload_crio()]),
        ("/etc/containers/registries.conf", vec![Action::Drain, reload_crio()]),
        (
            "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt",
            vec![restart("coreos-update-ca-trust.service"), restart("crio.service")],
        ),
        ("/etc/kubernetes/credential-providers", vec![restart("kubelet.service")]),
    ];
    files.into_iter().map(|(path, actions)| (path.to_owned(), actions)).collect()
});

/// An administrator's rules. The defaults lie beneath any of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DisruptionPolicy {
    files: BTreeMap<String, Vec<Action>>,
    units: BTreeMap<String, Vec<Action>>,
    /// For the password too.
    ssh_keys: Option<Vec<Action>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Drain,
    Reboot,
    Refresh(Refresh),
}

impl DisruptionPolicy {
    pub fn read(node_disruption_policy: &Value) -> Result<Self, String> {
        Self::of(&Field::new("spec.nodeDisruptionPolicy", node_disruption_policy))
    }

    pub(crate) fn of(field: &Field) -> Result<Self, String> {
        field.only(&["files", "units", "sshkey"])?;
        let keys = field.get("sshkey");
        keys.only(&["actions"])?;
        Ok(Self {
            files: rules(&field.get("files"), "path", names::policy_path)?,
            units: rules(&field.get("units"), "name", names::unit)?,
            ssh_keys: if keys.is_blank() { None } else { Some(actions(&keys.get("actions"))?) },
        })
    }

    /// Its rules replace those for the same path or unit.
    pub fn over(&self, cluster_wide: &Self) -> Self {
        let mut both = cluster_wide.clone();
        both.files.extend(self.files.clone());
        both.units.extend(self.units.clone());
        both.ssh_keys = self.ssh_keys.clone().or(both.ssh_keys);
        both
    }

    pub(crate) fn actions_for(&self, item: &Item) -> &[Action] {
        let ruled = match item {
            Item::Path(path) => self.for_path(path),
            Item::Unit(name) => self.units.get(name),
            Item::SshKeys | Item::PasswordHash => return self.ssh_keys.as_deref().unwrap_or_default(),
            Item::KernelArguments | Item::OsImage => None,
        };
        ruled.map_or(&[Action::Reboot], Vec::as_slice)
    }

    fn for_path(&self, path: &str) -> Option<&Vec<Action>> {
        let unit = unit_of(path);
        // A rule for all of /etc does not speak of units.
        let places = Path::new(path).ancestors().filter(|place| unit.is_none() || place.starts_with(UNIT_FOLDER));
        let mut rules =
            places.filter_map(Path::to_str).filter_map(|it| self.files.get(it).or_else(|| DEFAULT_FILES.get(it)));
        unit.and_then(|unit| self.units.get(unit)).or_else(|| rules.next())
    }
}

/// The unit whose file or drop-in this is.
pub(crate) fn unit_of(path: &str) -> Option<&str> {
    let inside = path.strip_prefix(UNIT_FOLDER)?.strip_prefix('/')?;
    let name = inside.split_once('/').map_or(Some(inside), |(folder, _)| folder.strip_suffix(".d"))?;
    names::is_unit(name).then_some(name)
}

fn rules<'a>(
    list: &Field<'a>,
    key: &str,
    subject: impl Fn(&Field<'a>) -> Result<&'a str, String>,
) -> Result<BTreeMap<String, Vec<Action>>, String> {
    let mut rules = BTreeMap::new();
    for rule in list.list()? {
        rule.only(&[key, "actions"])?;
        let subject = subject(&rule.get(key))?;
        let rule = rule.known_as(subject);
        if rules.insert(subject.to_owned(), actions(&rule.get("actions"))?).is_some() {
            return Err(rule.fault("is given twice; keep one"));
        }
    }
    Ok(rules)
}

fn actions(list: &Field) -> Result<Vec<Action>, String> {
    match list.list()? {
        entries if entries.is_empty() => Err(list.fault("is empty; for no disruption, give one of type None")),
        entries => entries.iter().filter_map(|entry| action(entry).transpose()).collect(),
    }
}

fn action(entry: &Field) -> Result<Option<Action>, String> {
    entry.only(&["type", "reload", "restart"])?;
    let kind = entry.get("type").required_text()?;
    let stray = ["reload", "restart"].into_iter().filter(|key| !key.eq_ignore_ascii_case(kind));
    if let Some(field) = stray.map(|key| entry.get(key)).find(|field| !field.is_blank()) {
        return Err(field.fault("does not go with this type; give it an action of its own"));
    }
    let service = |key: &str| {
        entry.get(key).only(&["serviceName"])?;
        names::unit(&entry.get(key).get("serviceName")).map(str::to_owned)
    };
    Ok(Some(match kind {
        "None" => return Ok(None),
        "Drain" => Action::Drain,
        "Reboot" => Action::Reboot,
        "DaemonReload" => Action::Refresh(Refresh::UnitFiles),
        "Reload" => Action::Refresh(Refresh::Reload(service("reload")?)),
        "Restart" => Action::Refresh(Refresh::Restart(service("restart")?)),
        _ => {
            let known = "None, Drain, Reboot, DaemonReload, Reload or Restart";
            return Err(entry.get("type").fault(format!("is not known; give {known}")));
        }
    }))
}
