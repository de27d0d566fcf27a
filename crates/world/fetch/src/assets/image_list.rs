//! RKE2's lists of images, one reference to a line.

use std::collections::BTreeSet;

use refit_model::{Version, text::decode};

const ESSENTIAL: [&str; 3] = ["hardened-etcd:", "hardened-kubernetes:", "mirrored-pause:"];

/// Those without which RKE2 does not bring a node up, as `rancher/NAME:TAG`.
pub fn essentials(content: &[u8]) -> Vec<String> {
    let is_essential = |name: &&str| ESSENTIAL.iter().any(|start| name.starts_with(start));
    let text = decode(content);
    Vec::from_iter(names(&text).filter(is_essential).map(|name| format!("rancher/{name}")).collect::<BTreeSet<_>>())
}

/// 3.6.7 for `…/rancher/hardened-etcd:v3.6.7-k3s1-build20260126`. `None` unless the list names just one.
pub fn etcd(content: &[u8]) -> Option<Version> {
    let text = decode(content);
    let tags = names(&text).filter_map(|name| name.strip_prefix("hardened-etcd:"));
    let mut versions: BTreeSet<Version> = tags.filter_map(|tag| tag.split(['-', '@']).next()?.parse().ok()).collect();
    versions.pop_first().filter(|_| versions.is_empty())
}

/// With their tags.
fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(['\n', '\r']).filter_map(|line| line.split('#').next()?.split_whitespace().next()?.rsplit('/').next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_essentials_lose_their_registry() {
        let list = b"a.invalid/rancher/hardened-kubernetes:v1\r\na.invalid/rancher/hardened-calico:v2\r\n";
        assert_eq!(essentials(list), ["rancher/hardened-kubernetes:v1"]);
    }

    #[test]
    fn only_one_clear_etcd_counts() {
        let image = "docker.io/rancher/hardened-etcd:v3.6.7-k3s1-build20260126";
        for text in [
            format!("docker.io/rancher/hardened-kubernetes:v1.34.3-rke2r3-build20260127\n{image}\n"),
            format!("\u{feff}  {image} \r\n\r\n{image}\r\n"),
            format!("# rancher/hardened-etcd:v3.5.1\r{image} # ours"),
            "registry:5000/hardened-etcd:v3.6.7@sha256:00".to_owned(),
        ] {
            assert_eq!(etcd(text.as_bytes()), Some(Version::new(3, 6, 7)), "{text:?}");
        }
        for text in
            ["", "a/hardened-etcd:latest", "a/not-hardened-etcd:v3.6.7", &format!("{image}\nhardened-etcd:v3.5.1")]
        {
            assert_eq!(etcd(text.as_bytes()), None, "{text:?}");
        }
    }
}
