use super::*;

const HOSTS: &str = "Alpha
    by-host ansible_host=192.0.2.1
    by-ip ansible_host=198.51.100.2 ip=2001:DB8:0::2
    by-access access_ip=192.0.2.3
    192.0.2.4
    long.example.com
    bare
    twin.east ansible_host=192.0.2.9
    twin.west ansible_host=192.0.2.9
    tunnel ansible_host=192.0.2.9";

/// The host of the first of `nodes`.
fn host_of(nodes: &[(&str, &str)]) -> Result<String, InventoryError> {
    let known = nodes.iter().map(|(name, address)| (name.to_string(), vec![address.to_string()])).collect();
    parse(HOSTS).unwrap().host_of(nodes[0].0, &known)
}

#[test]
fn a_node_is_found_by_name_then_address_then_short_name() {
    for (node, address, host) in [
        ("alpha", "192.0.2.1", "Alpha"),
        ("long", "192.0.2.1", "by-host"),
        ("n", "2001:db8::2", "by-ip"),
        ("n", "192.0.2.3", "by-access"),
        ("n", "192.0.2.4", "192.0.2.4"),
        ("long", "192.0.2.99", "long.example.com"),
        ("bare.example.com", "192.0.2.99", "bare"),
        ("tunnel.lan", "192.0.2.9", "tunnel"),
    ] {
        assert_eq!(host_of(&[(node, address)]).unwrap(), host);
    }
}

#[test]
fn a_doubtful_match_is_refused() {
    assert_says(&host_of(&[("twin", "192.0.2.99")]).unwrap_err(), "could be any of twin.east, twin.west");
    for nodes in [
        &[("long.example.org", "192.0.2.99")][..],
        &[("192", "192.0.2.99")],
        &[("bare.east", "192.0.2.98"), ("bare.west", "192.0.2.99")],
        &[("a", "192.0.2.1"), ("b", "192.0.2.1")],
    ] {
        assert_says(&host_of(nodes).unwrap_err(), "is not in this inventory");
    }
}
