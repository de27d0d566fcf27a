//! Hosts, groups and how they nest, whichever format they came in.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    error::{InventoryError, Place},
    pattern::{self, MAX_HOST_ENTRIES},
    vars::{FileVars, Value, Var, Vars},
};

pub const ALL: &str = "all";
pub const UNGROUPED: &str = "ungrouped";
const MAX_GROUP_DEPTH: usize = 32;

#[derive(Clone)]
pub struct Layout {
    pub hosts: BTreeMap<String, Host>,
    pub host_order: Vec<String>,
    pub groups: BTreeMap<String, Group>,
    host_entries: usize,
}

#[derive(Clone, Default)]
pub struct Host {
    /// One set for each mention, the last of which wins. The hosts of a range share theirs.
    pub inline: Vec<Arc<Vars>>,
    pub files: FileVars,
    groups: BTreeSet<Arc<str>>,
}

#[derive(Clone, Default)]
pub struct Group {
    pub inline: Vars,
    pub files: FileVars,
    /// Each with the place that makes it a parent. `all` is implied.
    parents: BTreeMap<String, Place>,
    /// The longest way down from `all`, once it is known.
    depth: Option<usize>,
}

impl Layout {
    pub fn new() -> Self {
        let groups = [ALL, UNGROUPED].map(|name| (name.to_owned(), Group::default())).into();
        Self { hosts: BTreeMap::new(), host_order: Vec::new(), groups, host_entries: 0 }
    }

    pub fn group_mut(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    pub fn add_hosts(&mut self, group: &str, hosts: &str, mut vars: Vars, place: &Place) -> Result<(), InventoryError> {
        let expansion = pattern::expand(hosts, MAX_HOST_ENTRIES - self.host_entries, place)?;
        self.host_entries += expansion.names.len();
        if let Some(port) = expansion.port {
            let port = Var { value: Value::Text(port.to_string().into()), place: place.clone() };
            vars.entry("ansible_port".to_owned()).or_insert(port);
        }
        let vars = Arc::new(vars);
        let group = (group != ALL && group != UNGROUPED).then(|| Arc::<str>::from(group));
        for name in expansion.names {
            let host = self.hosts.entry(name).or_insert_with_key(|name| {
                self.host_order.push(name.clone());
                Host::default()
            });
            host.inline.push(vars.clone());
            host.groups.extend(group.clone());
        }
        Ok(())
    }

    pub fn add_child(&mut self, parent: &str, child: &str, place: &Place) -> Result<(), InventoryError> {
        if child == ALL {
            return Err(place.error("the group all cannot be a child", "remove it here"));
        }
        let child = self.group_mut(child);
        if parent != ALL {
            child.parents.insert(parent.to_owned(), place.clone());
        }
        Ok(())
    }

    /// Finds each group's depth, and refuses cycles.
    pub fn rank_groups(&mut self) -> Result<(), InventoryError> {
        self.group_mut(ALL).depth = Some(0);
        let names: Vec<String> = self.groups.keys().cloned().collect();
        names.iter().try_for_each(|name| self.rank(name, &mut Vec::new()).map(drop))
    }

    /// `below` holds the groups through which the search came up to this one.
    fn rank(&mut self, name: &str, below: &mut Vec<String>) -> Result<usize, InventoryError> {
        let group = self.group_mut(name);
        if let Some(depth) = group.depth {
            return Ok(depth);
        }
        let mut depth = 1;
        below.push(name.to_owned());
        for (parent, place) in group.parents.clone() {
            if below.contains(&parent) {
                let cause = format!("the group {parent:?} contains itself, through {name:?}");
                return Err(place.error(cause, "remove one of the children that form the cycle"));
            }
            if below.len() < MAX_GROUP_DEPTH {
                depth = depth.max(self.rank(&parent, below)? + 1);
            }
            if below.len().max(depth - 1) >= MAX_GROUP_DEPTH {
                return Err(place.error(format!("groups nest more than {MAX_GROUP_DEPTH} deep"), "flatten them"));
            }
        }
        below.pop();
        self.group_mut(name).depth = Some(depth);
        Ok(depth)
    }

    /// Every group that a host is in, weakest first, as Ansible merges them: by depth, priority and name.
    pub fn groups_of(&self, host: &str) -> Vec<(&str, &Group)> {
        let mut pending: Vec<&str> = self.hosts.get(host).iter().flat_map(|host| &host.groups).map(|g| &**g).collect();
        if pending.is_empty() {
            pending.push(UNGROUPED);
        }
        pending.push(ALL);
        let mut found = BTreeMap::new();
        while let Some(name) = pending.pop() {
            if let Some(group) = self.groups.get(name)
                && found.insert(name, group).is_none()
            {
                pending.extend(group.parents.keys().map(String::as_str));
            }
        }
        let mut groups: Vec<_> = found.into_iter().collect();
        groups.sort_by_key(|(name, group)| (group.depth, group.priority(), *name));
        groups
    }
}

impl Group {
    fn priority(&self) -> i64 {
        match self.inline.get("ansible_group_priority").map(|var| &var.value) {
            Some(Value::Text(text)) => text.parse().unwrap_or(1),
            _ => 1,
        }
    }
}
