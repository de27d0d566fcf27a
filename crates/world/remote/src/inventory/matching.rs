//! Which inventory host a node is. A wrong match would upgrade the wrong machine, so doubt is an error.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use super::{BASTION, Inventory, InventoryError, login};

/// Inventory hosts, under each normalized text that they go by.
type Hosts = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Default)]
pub(super) struct Index {
    by_name: Hosts,
    by_address: Hosts,
    by_short_name: Hosts,
}

impl Inventory {
    /// Matches by name, then by address, then by short name. `nodes` holds the addresses of every known node.
    pub(crate) fn host_of(&self, node: &str, nodes: &BTreeMap<String, Vec<String>>) -> Result<String, InventoryError> {
        if self.layout.hosts.contains_key(node) {
            return Ok(node.to_owned());
        }
        let index = self.index.get_or_init(|| Index::of(self));
        let addresses = nodes.get(node).map_or(&[][..], Vec::as_slice);
        let name = normalize(node);
        // An address that several nodes report, such as a gateway's or a floating one, identifies none of them.
        let others = || nodes.iter().filter(|(other, _)| *other != node);
        let is_own = |address: &&String| others().all(|(_, theirs)| !theirs.contains(address));
        let own_addresses = addresses.iter().filter(is_own).map(|address| normalize(address)).chain([name.clone()]);

        let by_name = index.by_name.get(&name).into_iter().flatten().collect();
        let by_address = own_addresses.filter_map(|address| index.by_address.get(&address)).flatten().collect();
        let by_short_name = || {
            let short = short_name(&name);
            let is_shared = others().any(|(other, _)| short_name(other).eq_ignore_ascii_case(short));
            // Two full names that differ are two machines.
            let fits = |host: &&String| !is_shared && (short == name || !host.contains('.'));
            index.by_short_name.get(short).into_iter().flatten().filter(fits).collect()
        };
        let mut candidates = BTreeSet::<&String>::new();
        for found in [by_name, by_address].into_iter().chain(std::iter::once_with(by_short_name)) {
            let found: BTreeSet<&String> = found;
            candidates = if candidates.is_empty() { found } else { narrow(candidates, &found) };
            if let (Some(host), 1) = (candidates.first(), candidates.len()) {
                return Ok((*host).clone());
            }
        }
        Err(if candidates.is_empty() {
            let known = if addresses.is_empty() { String::new() } else { format!(" ({})", addresses.join(", ")) };
            self.error(format!("the node {node}{known} is not in this inventory"), "add it under the node's name")
        } else {
            let hosts: Vec<&str> = candidates.into_iter().take(5).map(String::as_str).collect();
            self.error(format!("the node {node} could be any of {}", hosts.join(", ")), "give one the node's name")
        })
    }
}

/// A later way of matching may break a tie, and may not bring in other hosts.
fn narrow<'a>(tied: BTreeSet<&'a String>, found: &BTreeSet<&'a String>) -> BTreeSet<&'a String> {
    if tied.is_disjoint(found) { tied } else { &tied & found }
}

impl Index {
    fn of(inventory: &Inventory) -> Self {
        let mut index = Self::default();
        for host in inventory.layout.hosts.keys().filter(|host| *host != BASTION) {
            let add = |to: &mut Hosts, text: &str| to.entry(normalize(text)).or_default().insert(host.clone());
            add(&mut index.by_name, host);
            add(&mut index.by_short_name, short_name(host));
            add(&mut index.by_address, host);
            let scope = inventory.scope(host);
            // One that cannot be resolved matches nothing. If it is needed for the login, it is reported then.
            for address in [login::HOST, &["ip"], &["access_ip"]].iter().filter_map(|names| scope.get(names).ok()?) {
                add(&mut index.by_address, address.without_comment());
            }
        }
        index
    }
}

fn normalize(text: &str) -> String {
    text.parse::<IpAddr>().map_or_else(|_| text.trim_end_matches('.').to_lowercase(), |address| address.to_string())
}

fn short_name(name: &str) -> &str {
    name.split_once('.').filter(|_| name.parse::<IpAddr>().is_err()).map_or(name, |(short, _)| short)
}
