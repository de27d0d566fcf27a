//! What differs between two rendered configs, and the least disruption that brings it about.

use std::{collections::BTreeSet, fmt};

use refit_model::machine::{Configuration, Item, Refresh};

use crate::{
    DisruptionPolicy, Rendered,
    disruption::{Action, unit_of},
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub items: BTreeSet<Item>,
    pub reboots: bool,
    /// Always, if it reboots.
    pub drains: bool,
    /// In order, and each once. None if it reboots.
    pub refreshes: Vec<Refresh>,
}

impl Change {
    /// `from` is `None` for a host that has had no config.
    pub fn between(from: Option<&Rendered>, to: &Rendered, policy: &DisruptionPolicy) -> Self {
        let nothing = Configuration::default();
        Self::on_host(from.map_or(&nothing, |it| &it.configuration), &to.configuration, policy)
    }

    pub fn on_host(from: &Configuration, to: &Configuration, policy: &DisruptionPolicy) -> Self {
        let paths = from.paths.keys().chain(to.paths.keys()).cloned().map(Item::Path);
        let units = from.units.keys().chain(to.units.keys()).cloned().map(Item::Unit);
        let all = paths.chain(units).chain([Item::SshKeys, Item::PasswordHash, Item::KernelArguments, Item::OsImage]);
        Self::of_items(all.filter(|item| !agree(from, to, item)).collect(), policy)
    }

    pub fn of_items(items: BTreeSet<Item>, policy: &DisruptionPolicy) -> Self {
        let asks_for = |action: Action| items.iter().any(|item| policy.actions_for(item).contains(&action));
        if asks_for(Action::Reboot) {
            return Self { items, reboots: true, drains: true, refreshes: Vec::new() };
        }
        let mut lists: Vec<_> = items.iter().map(|item| refreshes_for(item, policy)).collect();
        lists.dedup();
        Self { reboots: false, drains: asks_for(Action::Drain), refreshes: in_order(lists), items }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refreshes = self.refreshes.iter().map(Refresh::to_string);
        let steps: Vec<_> = self.drains.then(|| "drain".to_owned()).into_iter().chain(refreshes).collect();
        match (self.reboots, steps.is_empty()) {
            (true, _) => f.pad("drain and reboot"),
            (false, true) => f.pad("no disruption"),
            (false, false) => f.pad(&steps.join(", then ")),
        }
    }
}

/// Whether both changes bring the same new value for some item, so that what broke one pool would break the other.
pub fn overlap(one: (&Change, &Rendered), other: (&Change, &Rendered)) -> bool {
    one.0.items.intersection(&other.0.items).any(|item| agree(&one.1.configuration, &other.1.configuration, item))
}

fn agree(one: &Configuration, other: &Configuration, item: &Item) -> bool {
    match item {
        Item::Path(path) => one.paths.get(path) == other.paths.get(path),
        Item::Unit(name) => one.units.get(name) == other.units.get(name),
        Item::SshKeys => one.ssh_keys == other.ssh_keys,
        Item::PasswordHash => one.password_hash == other.password_hash,
        Item::KernelArguments => one.kernel_arguments == other.kernel_arguments,
        Item::OsImage => one.os_image == other.os_image,
    }
}

fn refreshes_for(item: &Item, policy: &DisruptionPolicy) -> Vec<Refresh> {
    let asked = policy.actions_for(item).iter().filter_map(|action| match action {
        Action::Refresh(refresh) => Some(refresh.clone()),
        Action::Drain | Action::Reboot => None,
    });
    let mut refreshes: Vec<_> = asked.collect();
    let is_of_unit = matches!(item, Item::Unit(_)) || matches!(item, Item::Path(path) if unit_of(path).is_some());
    // systemd would otherwise start the service as it was.
    if is_of_unit && !refreshes.is_empty() {
        refreshes.insert(0, Refresh::UnitFiles);
    }
    refreshes
}

/// The unit files go first. The rest keep the order of every list, unless two lists contradict each other.
fn in_order(mut lists: Vec<Vec<Refresh>>) -> Vec<Refresh> {
    let mut ordered = Vec::new();
    loop {
        let waits =
            |refresh: &Refresh| lists.iter().any(|list| list.first() != Some(refresh) && list.contains(refresh));
        let mut heads = lists.iter().filter_map(|list| list.first());
        let unit_files = lists.iter().flatten().find(|refresh| **refresh == Refresh::UnitFiles);
        let next = unit_files.or_else(|| heads.clone().find(|head| !waits(head))).or_else(|| heads.next());
        let Some(next) = next.cloned() else { return ordered };
        lists.iter_mut().for_each(|list| list.retain(|refresh| *refresh != next));
        ordered.push(next);
    }
}
