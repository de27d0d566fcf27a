//! The options that k3s or RKE2 was started with, as it reports them in its Node's annotations.

use std::collections::BTreeMap;

/// The flags that an upgrade depends on. No other is kept, since only some secrets are masked.
const KEPT: [&str; 13] = [
    "bind-address",
    "config",
    "container-runtime-endpoint",
    "data-dir",
    "datastore-endpoint",
    "etcd-image",
    "https-listen-port",
    "kube-apiserver-image",
    "kube-controller-manager-image",
    "kube-proxy-image",
    "kube-scheduler-image",
    "runtime-image",
    "system-default-registry",
];

/// Stands for a value that may hold a password.
const MASK: &str = "********";

/// Of the kubelet's own flags, as `kubelet-arg` passes them on.
const KUBELET_HEALTH: &str = "healthz-";

/// The same of etcd's.
const ETCD_QUOTA: &str = "quota-backend-bytes=";

/// Values by flag, without the dashes. Empty on any other distribution.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch(BTreeMap<String, String>);

impl Launch {
    /// From `node-args`, a JSON list with the configuration file merged in, and `node-env`, a JSON map. Flags outrank
    /// variables, and the last flag wins.
    pub fn parse(args: &str, env: &str) -> Self {
        let args: Vec<String> = serde_json::from_str(args).unwrap_or_default();
        let mut launch = Self::of(&args, serde_json::from_str::<BTreeMap<String, String>>(env).unwrap_or_default());
        // Only a restore needs it, which asks the host. This may travel in a gather.
        launch.0.remove("server");
        launch
    }

    pub fn of(args: &[String], variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut launch = Self::default();
        for (name, value) in variables {
            match name.split_once('_').map_or("", |(_, flag)| flag).to_ascii_lowercase().replace('_', "-").as_str() {
                "config-file" => launch.set("config", &value),
                "url" => launch.set("server", &value),
                "data-dir" => launch.set("data-dir", without_unpacked_release(&value)),
                flag => launch.set(flag, &value),
            }
        }
        for (index, word) in args.iter().enumerate() {
            let Some(flag) = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) else { continue };
            let next = args.get(index + 1).map_or("", String::as_str);
            match flag.split_once('=').unwrap_or((flag, next)) {
                ("d", value) => launch.set("data-dir", value),
                ("c", value) => launch.set("config", value),
                ("s", value) => launch.set("server", value),
                (flag, value) => launch.set(flag, value),
            }
        }
        launch
    }

    pub fn get(&self, flag: &str) -> Option<&str> {
        self.0.get(flag).map(String::as_str)
    }

    /// Whether the kubelet has been told to serve its health elsewhere than by default.
    pub fn moves_kubelet_health(&self) -> bool {
        self.0.contains_key("kubelet-arg")
    }

    pub fn etcd_quota(&self) -> Option<u64> {
        self.get("etcd-arg")?.split_once('=')?.1.parse().ok()
    }

    /// A `node-args` that gives the same.
    pub fn to_args(&self) -> String {
        serde_json::Value::from_iter(self.0.iter().map(|(flag, value)| format!("--{flag}={value}"))).to_string()
    }

    fn set(&mut self, flag: &str, value: &str) {
        let value = match flag {
            // A switch is followed by the next flag, or by nothing.
            "disable-apiserver" | "disable-etcd" if value != "false" => "true",
            _ if value.is_empty() => return drop(self.0.remove(flag)),
            "server" => host_in(value),
            "datastore-endpoint" => MASK,
            "kubelet-arg" if value.trim_start_matches('-').starts_with(KUBELET_HEALTH) => KUBELET_HEALTH,
            "etcd-arg" if value.trim_start_matches('-').starts_with(ETCD_QUOTA) => value,
            _ if KEPT.contains(&flag) => value,
            _ => return,
        };
        self.0.insert(flag.to_owned(), value.to_owned());
    }
}

fn host_in(url: &str) -> &str {
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split('/').next().unwrap_or_default();
    let authority = authority.rsplit('@').next().unwrap_or_default();
    crate::etcd::address_in(authority).map_or(authority, |(host, _)| host)
}

/// k3s has long set the variable itself, to `<data>/data/<digest>`, where it has unpacked its programs.
fn without_unpacked_release(folder: &str) -> &str {
    let is_digest = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    folder.rsplit_once("/data/").filter(|(_, name)| is_digest(name)).map_or(folder, |(data, _)| data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_folder_is_found_however_it_was_given() {
        let unpacked = format!(r#"{{"K3S_DATA_DIR":"/srv/data/k3s/data/{}"}}"#, "0f".repeat(32));
        for (args, env) in [
            (r#"["server","--data-dir","/old","--cluster-init","--data-dir","/srv/data/k3s"]"#, ""),
            (r#"["agent","-d","/srv/data/k3s"]"#, r#"{"K3S_DATA_DIR":"/old"}"#),
            (r#"["agent"]"#, r#"{"RKE2_DATA_DIR":"/srv/data/k3s"}"#),
            ("not JSON", &unpacked),
        ] {
            assert_eq!(Launch::parse(args, env).get("data-dir"), Some("/srv/data/k3s"), "{args} {env}");
        }
    }

    #[test]
    fn nothing_secret_is_kept_and_the_rest_reads_back() {
        let args = r#"["server","--kube-apiserver-arg","secret=hunter2","--kubelet-arg","healthz-port=0",
            "--etcd-arg","quota-backend-bytes=7","--etcd-arg","password=hunter2"]"#;
        let launch = Launch::parse(args, r#"{"K3S_DATASTORE_ENDPOINT":"mysql://u:hunter2@db","K3S_TOKEN":"hunter2"}"#);
        assert!(launch.moves_kubelet_health() && launch.get("datastore-endpoint").is_some());
        assert_eq!(launch.etcd_quota(), Some(7));
        assert!(!launch.to_args().contains("hunter2"), "{launch:?}");
        assert_eq!(Launch::parse(&launch.to_args(), ""), launch);
    }
}
