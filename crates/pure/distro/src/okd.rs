//! OKD and OpenShift, which upgrade themselves. refit looks at their hosts and backs their etcd up, and plans nothing.

use std::{collections::BTreeMap, io::Read};

use refit_machine::open_contents;
use refit_model::{
    Digest, Flavor, Snapshot, Version,
    etcd::{ClientFiles, EtcdEndpoint},
    goal::{Choices, Goal, Release},
    host::{HostFacts, Probe, Program},
    inspection::{Content, Inspection},
    node::Node,
    policy::Policy,
    rollout::Rollout,
};
use serde_json::Value;

use crate::{CannotPlan, Distribution, TargetEtcd, restore::Part};

/// The MachineConfig that the node's daemon holds its files to.
pub const CURRENT_CONFIG: &str = "/etc/machine-config-daemon/currentconfig";

/// OKD has layered these by itself.
pub const OWN_LAYERS: [&str; 7] =
    ["NetworkManager-ovs", "cri-o", "cri-tools", "glusterfs", "glusterfs-fuse", "open-vm-tools", "qemu-guest-agent"];

/// The daemon writes these outside any MachineConfig, and does not compare them.
const EXEMPT: [&str; 3] = [
    "/etc/kubernetes/kubelet-ca.crt",
    "/etc/kubernetes/static-pod-resources/configmaps/cloud-config/ca-bundle.pem",
    "/etc/mco/internal-registry-pull-secret.json",
];
const RESOURCES: &str = "/etc/kubernetes/static-pod-resources";
const DEFAULT_MODE: u32 = 0o644;
const MAX_FILE_BYTES: u64 = 256 << 20;
const BY_ITSELF: &str = "OKD upgrades itself";

pub struct Okd;

impl Distribution for Okd {
    fn name(&self) -> &'static str {
        "OKD"
    }

    fn flavor(&self) -> Flavor {
        Flavor::Kubernetes
    }

    fn probe(&self, _: &Node) -> Probe {
        Probe { folders: vec![etcd_file("configmaps")], ..Probe::default() }
    }

    fn inspection(&self, node: &Node, _: &HostFacts, _: &Snapshot) -> Inspection {
        let folders = ["/etc", "/var/lib/containers"].into_iter().chain(node.runs_etcd().then_some("/var/lib/etcd"));
        Inspection {
            room: folders.map(|folder| (folder.to_owned(), 0)).collect(),
            certificates: [("/var/lib/kubelet/pki/kubelet-client-current.pem".to_owned(), Vec::new())].into(),
            static_pods: Some("/etc/kubernetes/manifests".to_owned()),
            etcd_quota: node.runs_etcd().then_some(8 << 30),
            ..Inspection::default()
        }
    }

    fn programs<'a>(&self, _: &Node, _: &'a HostFacts) -> Result<BTreeMap<&'static str, &'a Program>, String> {
        Ok(BTreeMap::new())
    }

    fn api_server(&self, _: &Node, _: &HostFacts) -> Option<(String, u16)> {
        None
    }

    fn etcd_member(&self, node: &Node, host: &HostFacts) -> Option<EtcdEndpoint> {
        let is_recent = host.folders.get(&etcd_file("configmaps"))?.iter().any(|name| name == "etcd-all-bundles");
        let ca = if is_recent { "etcd-all-bundles/server-ca-bundle.crt" } else { "etcd-serving-ca/ca-bundle.crt" };
        let peer = |ending| etcd_file(&format!("secrets/etcd-all-certs/etcd-peer-{}.{ending}", node.name));
        Some(EtcdEndpoint {
            host: node.name.clone(),
            address: node.addresses.first()?.clone(),
            port: 2379,
            tls: Some(ClientFiles {
                ca: etcd_file(&format!("configmaps/{ca}")),
                certificate: peer("crt"),
                key: peer("key"),
            }),
        })
    }

    fn backup_paths(&self, _: &Node, _: &HostFacts) -> Result<Vec<String>, String> {
        Ok(vec![RESOURCES.to_owned()])
    }

    fn control_plane_version(&self, snapshot: &Snapshot) -> Option<Version> {
        snapshot.control_plane().filter_map(|node| node.kubelet.clone()).min()
    }

    fn target_etcd(&self, _: &Snapshot, _: &Version, _: Option<&Release>) -> Option<TargetEtcd> {
        None
    }

    fn choices(&self, _: Choices, _: &Snapshot, _: &Version) -> Result<Choices, String> {
        Err(BY_ITSELF.to_owned())
    }

    fn part(&self, _: &Node, _: &HostFacts) -> Result<Part, String> {
        Err("OKD's etcd is its operator's, and is restored with cluster-restore.sh".to_owned())
    }

    fn rollouts(&self, _: &Goal, _: &Snapshot, _: &Policy) -> Result<Vec<Rollout>, CannotPlan> {
        Err(CannotPlan { host: "any node".to_owned(), reason: BY_ITSELF.to_owned() })
    }
}

fn etcd_file(name: &str) -> String {
    format!("{RESOURCES}/etcd-certs/{name}")
}

/// The files, units and drop-ins of a MachineConfig, in Ignition 2 or 3. Its errors quote nothing, as it holds secrets.
pub fn managed_files(machine_config: &[u8]) -> Result<BTreeMap<String, Content>, String> {
    let parsed: Value = serde_json::from_slice(machine_config).map_err(|_| format!("{CURRENT_CONFIG} is no JSON"))?;
    let config = parsed.pointer("/spec/config").ok_or_else(|| format!("{CURRENT_CONFIG} is no MachineConfig"))?;
    let mut files = BTreeMap::new();
    for file in items(&config["storage"]["files"]).filter(|file| !EXEMPT.contains(&text(&file["path"]))) {
        let path = text(&file["path"]);
        let digest = digest_of(&file["contents"]).ok_or_else(|| format!("cannot decode {path} in {CURRENT_CONFIG}"))?;
        let mode = file["mode"].as_u64().and_then(|mode| mode.try_into().ok()).unwrap_or(DEFAULT_MODE);
        files.insert(path.to_owned(), Content { digest, mode });
    }
    for unit in items(&config["systemd"]["units"]) {
        let path = format!("/etc/systemd/system/{}", text(&unit["name"]));
        let dropins = items(&unit["dropins"]).map(|it| (format!("{path}.d/{}", text(&it["name"])), it));
        let parts = dropins.chain((unit["mask"] != true).then(|| (path.clone(), unit)));
        for (path, part) in parts.filter(|(_, part)| !text(&part["contents"]).is_empty()) {
            files.insert(path, Content { digest: Digest::of(text(&part["contents"]).as_bytes()), mode: DEFAULT_MODE });
        }
    }
    Ok(files)
}

fn digest_of(contents: &Value) -> Option<Digest> {
    let reader = open_contents(text(&contents["source"]), contents["compression"] == "gzip")?;
    Digest::of_reader(reader.take(MAX_FILE_BYTES)).ok()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_encoding_of_a_file_is_read_and_what_the_daemon_spares_is_left_out() {
        let gzipped = "data:;base64,H4sIAAAAAAAAA0tUSOICAKHpjS0EAAAA";
        let config = json!({"spec": {"config": {
            "storage": {"files": [
                {"path": "/plain", "contents": {"source": "data:,a%20b%0A"}, "mode": 0o600},
                {"path": "/base64", "contents": {"source": "data:text/plain;charset=utf-8;base64,YSBiCg=="}},
                {"path": "/gzip", "contents": {"source": gzipped, "compression": "gzip"}},
                {"path": EXEMPT[0], "contents": {"source": "data:,x"}},
            ]},
            "systemd": {"units": [
                {"name": "a.service", "contents": "a b\n", "dropins": [{"name": "empty.conf"}]},
                {"name": "b.service", "contents": "x", "mask": true, "dropins": [{"name": "1.conf", "contents": "a b\n"}]},
            ]},
        }}});
        let files = managed_files(config.to_string().as_bytes()).unwrap();
        let units = ["/etc/systemd/system/a.service", "/etc/systemd/system/b.service.d/1.conf"];
        assert_eq!(Vec::from_iter(files.keys()), ["/base64", units[0], units[1], "/gzip", "/plain"]);
        assert!(files.values().all(|it| it.digest == Digest::of(b"a b\n")), "{files:?}");
        assert_eq!([files["/plain"].mode, files["/gzip"].mode], [0o600, 0o644]);
    }
}
