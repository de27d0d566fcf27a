//! The cluster's `ClusterConfiguration`.

use refit_model::{Snapshot, Version};
use serde_json::{Value, json};

use super::command::{COREDNS, KUBE_PROXY};
use crate::releases;

/// What kubeadm assumes where the configuration names no repository.
const DEFAULT_REPOSITORY: &str = "registry.k8s.io";

#[derive(Clone, Copy)]
pub(crate) struct Config<'a>(&'a Value);

impl<'a> Config<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Option<Self> {
        snapshot.kubeadm.as_deref().map(Self)
    }

    fn text(self, pointer: &str) -> Option<&'a str> {
        self.0.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn kubernetes_version(self) -> Option<Version> {
        self.text("/kubernetesVersion")?.parse().ok()
    }

    /// Of `controlPlaneEndpoint`, whose port is optional.
    pub fn endpoint_host(self) -> Option<&'a str> {
        let endpoint = self.text("/controlPlaneEndpoint")?;
        let is_bare_address = endpoint.parse::<std::net::IpAddr>().is_ok();
        Some(super::layout::address_of(endpoint, "").filter(|_| !is_bare_address).map_or(endpoint, |(host, _)| host))
    }

    pub fn has_external_etcd(self) -> bool {
        self.0.pointer("/etcd/external").is_some_and(Value::is_object)
    }

    /// `part` is `dns` or `proxy`.
    pub fn is_disabled(self, part: &str) -> bool {
        self.0[part]["disabled"] == true
    }

    pub fn etcd_image_tag(self) -> Option<&'a str> {
        self.text("/etcd/local/imageTag")
    }

    fn repository(self) -> &'a str {
        self.text("/imageRepository").unwrap_or(DEFAULT_REPOSITORY)
    }

    pub fn image(self, component: &str, version: &Version) -> String {
        format!("{}/{component}:{}", self.repository(), version.to_string().replace('+', "_"))
    }

    /// Just what decides the images of `version`. The rest may hold secrets, and this goes into a host's journal.
    pub fn for_listing_images(
        self,
        version: &Version,
        kept_etcd: Option<&str>,
        skips: impl Fn(&str) -> bool,
    ) -> String {
        let image_of = |part: &str| -> Value {
            let given = |key: &str| Some((key.to_owned(), json!(self.text(&format!("{part}/{key}"))?)));
            Value::Object(["imageRepository", "imageTag"].into_iter().filter_map(given).collect())
        };
        let mut config = json!({
            "apiVersion": releases::kubeadm_config_api(version),
            "kind": "ClusterConfiguration",
            "kubernetesVersion": version,
            "imageRepository": self.repository(),
            "etcd": { "local": image_of("/etcd/local") },
            "dns": image_of("/dns"),
        });
        if let Some(tag) = kept_etcd {
            config["etcd"]["local"]["imageTag"] = json!(tag);
        }
        if self.has_external_etcd() {
            config["etcd"] = json!({"external": {"endpoints": ["http://127.0.0.1:2379"]}});
        }
        // The older format cannot say so, and such an image is then merely pulled in vain.
        for (part, phase) in [("dns", COREDNS), ("proxy", KUBE_PROXY)] {
            if skips(phase) && config["apiVersion"] != "kubeadm.k8s.io/v1beta3" {
                config[part]["disabled"] = json!(true);
            }
        }
        config.to_string()
    }
}
