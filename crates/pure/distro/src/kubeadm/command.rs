//! kubeadm's command lines, with the goal's choices in them.

use std::collections::BTreeMap;

use refit_model::{Version, goal::Choices, step::SCRATCH};
use serde_json::{Value, json};

pub(super) const COREDNS: &str = "addon/coredns";
pub(super) const KUBE_PROXY: &str = "addon/kube-proxy";

const CONFIG_FILE: &str = "upgrade.json";
/// Without CoreDNS, kubeadm's preflight fails on the version of the Corefile that it cannot find.
const COREDNS_CHECKS: [&str; 2] = ["CoreDNSUnsupportedPlugins", "CoreDNSMigration"];
/// `upgrade apply` has had phases, and both commands an `addon` phase, since this release.
const PHASES_SINCE: Version = Version::new(1, 32, 0);

const NODE_PHASES: [&str; 3] = ["preflight", "control-plane", "kubelet-config"];
const LATER_NODE_PHASES: [&str; 4] = ["addon", COREDNS, KUBE_PROXY, "post-upgrade"];
const APPLY_ONLY_PHASES: [&str; 5] =
    ["upload-config", "upload-config/kubeadm", "upload-config/kubelet", "kubeconfig", "bootstrap-token"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    /// On the first control-plane node.
    Apply,
    Node,
}

pub(super) struct Command {
    pub args: Vec<String>,
    pub files: BTreeMap<String, String>,
}

impl Verb {
    /// Each command refuses the name of a phase that only the other has.
    pub fn has_phase(self, phase: &str, version: &Version) -> bool {
        let recent = version.core() >= PHASES_SINCE;
        match self {
            Self::Node => NODE_PHASES.contains(&phase) || (recent && LATER_NODE_PHASES.contains(&phase)),
            Self::Apply => recent && (Self::Node.has_phase(phase, version) || APPLY_ONLY_PHASES.contains(&phase)),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Node => "node",
        }
    }
}

pub(super) fn upgrade(verb: Verb, version: &Version, choices: &Choices) -> Command {
    let mut args = vec!["upgrade".to_owned(), verb.name().to_owned()];
    if verb == Verb::Apply {
        args.extend([version.to_string(), "--yes".to_owned()]);
    }
    let wanted = choices.kubeadm_skip_phases.iter().map(String::as_str);
    let skipped: Vec<_> = wanted.clone().filter(|phase| verb.has_phase(phase, version)).collect();
    let without_coredns = verb == Verb::Apply && wanted.clone().any(|phase| matches!(phase, "addon" | COREDNS));
    let ignored = if without_coredns { &COREDNS_CHECKS[..] } else { &[] };

    let Some(mut config) = configuration(choices) else {
        args.extend((!skipped.is_empty()).then(|| format!("--skip-phases={}", skipped.join(","))));
        args.extend((!ignored.is_empty()).then(|| format!("--ignore-preflight-errors={}", ignored.join(","))));
        args.extend(choices.kubeadm_patches.iter().map(|folder| format!("--patches={folder}")));
        args.extend(choices.keep_etcd.then(|| "--etcd-upgrade=false".to_owned()));
        return Command { args, files: BTreeMap::new() };
    };

    // kubeadm takes few flags beside a configuration, so the choices go into it.
    let mut section = config.get(verb.name()).and_then(Value::as_object).cloned().unwrap_or_default();
    for (key, additions) in [("skipPhases", &skipped[..]), ("ignorePreflightErrors", ignored)] {
        let given = section.get(key).and_then(Value::as_array).into_iter().flatten().cloned();
        section.insert(key.to_owned(), given.chain(additions.iter().map(|name| json!(name))).collect());
    }
    section.extend(choices.kubeadm_patches.iter().map(|folder| ("patches".to_owned(), json!({"directory": folder}))));
    section.extend(choices.keep_etcd.then(|| ("etcdUpgrade".to_owned(), json!(false))));
    config.insert(verb.name().to_owned(), section.into());
    args.push(format!("--config={SCRATCH}/{CONFIG_FILE}"));
    Command { args, files: [(CONFIG_FILE.to_owned(), Value::from(config).to_string())].into() }
}

fn configuration(choices: &Choices) -> Option<serde_json::Map<String, Value>> {
    serde_json::from_str(choices.kubeadm_config.as_ref()?).ok()
}

/// Whether the configuration turns a setting off for `upgrade apply`.
pub(super) fn turns_off(choices: &Choices, setting: &str) -> bool {
    configuration(choices)
        .is_some_and(|config| config.get("apply").and_then(|apply| apply.get(setting)) == Some(&json!(false)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION: Version = Version::new(1, 34, 3);

    fn choices() -> Choices {
        Choices {
            keep_etcd: true,
            kubeadm_patches: Some("/etc/kubernetes/patches".to_owned()),
            kubeadm_skip_phases: ["bootstrap-token", COREDNS].map(String::from).into(),
            ..Choices::default()
        }
    }

    #[test]
    fn each_command_gets_only_the_phases_that_it_has() {
        let line = |verb, version| upgrade(verb, &version, &choices()).args.join(" ");
        let rest = "--patches=/etc/kubernetes/patches --etcd-upgrade=false";
        assert_eq!(line(Verb::Node, VERSION), format!("upgrade node --skip-phases=addon/coredns {rest}"));
        assert_eq!(line(Verb::Node, Version::new(1, 31, 0)), format!("upgrade node {rest}"));
        assert!(
            line(Verb::Apply, VERSION)
                .contains("--skip-phases=bootstrap-token,addon/coredns --ignore-preflight-errors=CoreDNS")
        );
    }

    #[test]
    fn with_a_configuration_the_choices_are_added_to_it_and_no_flag_is_mixed_in() {
        let given =
            json!({"kind": "UpgradeConfiguration", "node": {"skipPhases": ["preflight"], "certificateRenewal": false}});
        let command = upgrade(Verb::Node, &VERSION, &Choices { kubeadm_config: Some(given.to_string()), ..choices() });

        assert_eq!(command.args, ["upgrade", "node", "--config={scratch}/upgrade.json"]);
        let node = json!({
            "skipPhases": ["preflight", "addon/coredns"],
            "ignorePreflightErrors": [],
            "certificateRenewal": false,
            "etcdUpgrade": false,
            "patches": {"directory": "/etc/kubernetes/patches"},
        });
        assert_eq!(serde_json::from_str::<Value>(&command.files[CONFIG_FILE]).unwrap()["node"], node);
    }
}
