//! What a copy of the datastore holds: whose it is, and what going back to it would lose.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use crate::{Digest, etcd::Member};

/// Kubernetes publishes its own authority under a key that ends so, whatever the prefix.
pub const AUTHORITY_KEY: &str = "/configmaps/kube-system/kube-root-ca.crt";

/// They change all the time, and nobody misses them.
const FLEETING: [&str; 4] = ["events", "leases", "masterleases", "peerserverleases"];

/// Their data lives outside the datastore, and does not go back with it.
const VOLUMES: [&str; 2] = ["persistentvolumes", "persistentvolumeclaims"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holdings {
    /// The revision that last wrote each key that exists.
    pub keys: BTreeMap<String, i64>,
    /// Empty for SQLite.
    pub members: Vec<Member>,
    /// The fingerprints of the certificates at [`AUTHORITY_KEY`]. None if the cluster encrypts its ConfigMaps.
    pub authorities: BTreeSet<Digest>,
    /// Whether etcd's own users and roles are in force.
    pub has_auth: bool,
}

/// What has happened since a backup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Loss {
    /// By resource, as the datastore names it.
    pub resources: BTreeMap<String, BTreeMap<Change, usize>>,
    /// By `resource/[namespace/]name`.
    pub volumes: BTreeMap<String, Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Created,
    Changed,
    Deleted,
}

impl Holdings {
    pub fn is_of_kubernetes(&self) -> bool {
        self.keys.keys().any(|key| key.ends_with("/namespaces/kube-system"))
    }

    pub fn loss_against(&self, present: &Self) -> Loss {
        let written = present.keys.iter().filter_map(|(key, revision)| match self.keys.get(key) {
            None => Some((key, Change::Created)),
            Some(earlier) => (earlier != revision).then_some((key, Change::Changed)),
        });
        let deleted = self.keys.keys().filter(|key| !present.keys.contains_key(*key)).map(|key| (key, Change::Deleted));
        let mut loss = Loss::default();
        for (key, change) in written.chain(deleted) {
            let (resource, name) = split(key);
            if FLEETING.contains(&resource) || key == "compact_rev_key" {
                continue;
            }
            *loss.resources.entry(resource.to_owned()).or_default().entry(change).or_default() += 1;
            if VOLUMES.contains(&resource) {
                loss.volumes.insert(format!("{resource}/{name}"), change);
            }
        }
        loss
    }
}

/// `/<prefix>/[<group>/]<resource>/<name>`. Keys of another shape are counted together.
fn split(key: &str) -> (&str, &str) {
    let parts = || {
        let (_, path) = key.strip_prefix('/')?.split_once('/')?;
        let (first, name) = path.split_once('/')?;
        Some(match (first, name.split_once('/')) {
            ("minions", _) => ("nodes", name),
            (group, Some((resource, name))) if group.contains('.') => (&path[..=group.len() + resource.len()], name),
            _ => (first, name),
        })
    };
    parts().unwrap_or(("other keys", key))
}

/// Of each certificate in PEM form, however its lines are broken, and whatever lies around it.
pub fn fingerprints(text: &[u8]) -> BTreeSet<Digest> {
    let text = String::from_utf8_lossy(text).replace("\\n", "");
    let blocks = text.split("-----BEGIN CERTIFICATE-----").skip(1).filter_map(|rest| rest.split_once("-----END"));
    let decoded =
        blocks.filter_map(|(body, _)| BASE64_STANDARD.decode(String::from_iter(body.split_whitespace())).ok());
    decoded.map(|certificate| Digest::of(&certificate)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(keys: &[(&str, i64)]) -> Holdings {
        Holdings { keys: keys.iter().map(|(key, at)| ((*key).to_owned(), *at)).collect(), ..Holdings::default() }
    }

    #[test]
    fn changes_are_counted_by_resource_and_volumes_are_named() {
        let backup = holding(&[
            ("/registry/persistentvolumes/gone", 1),
            ("/registry/persistentvolumes/same", 2),
            ("/registry/minions/w1", 3),
            ("/registry/leases/kube-node-lease/w1", 4),
        ]);
        let present = holding(&[
            ("/registry/persistentvolumes/same", 2),
            ("/registry/persistentvolumeclaims/db/data", 7),
            ("/registry/minions/w1", 8),
            ("/registry/leases/kube-node-lease/w1", 9),
            ("/registry/longhorn.io/volumes/system/a", 10),
            ("plain", 11),
        ]);
        let expected = serde_json::json!({
            "resources": {
                "longhorn.io/volumes": {"created": 1},
                "nodes": {"changed": 1},
                "other keys": {"created": 1},
                "persistentvolumeclaims": {"created": 1},
                "persistentvolumes": {"deleted": 1},
            },
            "volumes": {"persistentvolumeclaims/db/data": "created", "persistentvolumes/gone": "deleted"},
        });
        assert_eq!(serde_json::to_value(backup.loss_against(&present)).unwrap(), expected);
    }

    #[test]
    fn each_certificate_of_a_bundle_is_found_however_its_lines_end() {
        let pem = |body: &str| format!("-----BEGIN CERTIFICATE-----{body}-----END CERTIFICATE-----");
        let value = ["k8s\0".to_owned(), pem("\r\nb2\r\nxk\r\n"), pem("\\nbmV3\\n"), pem("?")].concat();
        assert_eq!(fingerprints(value.as_bytes()), [Digest::of(b"old"), Digest::of(b"new")].into());
    }
}
