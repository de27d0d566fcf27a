//! Whether the nodes in service have room for the pods of one more drain, by their requests in sum.

use std::collections::{BTreeMap, BTreeSet};

use refit_model::{
    Snapshot,
    ledger::{Ledger, Phase},
    node::{Node, mirrors_a_condition},
    pod::Pod,
    resources::Share,
};

/// An operating system and taints. A node's pods are taken to bear its own taints, and no others.
type Class<'a> = (&'a str, BTreeSet<&'a str>);

pub(crate) struct Room<'a> {
    snapshot: &'a Snapshot,
    /// Less what the drains under way have yet to place.
    free: BTreeMap<Class<'a>, Share>,
    /// The nodes in service that no drain is about to take. Pods without requests need one too.
    homes: Vec<&'a Node>,
    /// Whether a drain under way has a pod to place.
    is_wanted: bool,
}

impl<'a> Room<'a> {
    pub fn new(snapshot: &'a Snapshot, ledger: &Ledger) -> Self {
        let mut room = Self { snapshot, free: BTreeMap::new(), homes: Vec::new(), is_wanted: false };
        for node in snapshot.nodes.values().chain(snapshot.spares.nodes.values()) {
            let gain = match ledger.slots.get(&node.name).map(|slot| slot.phase) {
                Some(Phase::Preparing | Phase::Draining) => {
                    room.is_wanted |= room.has_pods_to_move(node);
                    Share::default() - room.moving(node)
                }
                _ if node.in_service() => {
                    room.homes.push(node);
                    room.free_on(node)
                }
                _ => continue,
            };
            room.add(node, gain);
        }
        // Other pods may wait for ever, and for other reasons.
        let evicted =
            ledger.slots.iter().flat_map(|(host, slot)| slot.evicted.iter().map(move |it| (&it.workload, host)));
        let origins = BTreeMap::from_iter(evicted);
        for pod in snapshot.pods_on("") {
            if let Some(node) = pod.controller.as_ref().and_then(|it| snapshot.nodes.get(*origins.get(it)?)) {
                room.add(node, Share::default() - pod.requests);
            }
        }
        room
    }

    pub fn can_spare(&self, node: &Node) -> bool {
        let (os, taints) = class_of(node);
        let suits = |class: &Class<'_>| class.0 == os && class.1.is_subset(&taints);
        let open = self.free.iter().filter(|(class, _)| suits(class));
        let (free, moving) = (open.map(|(_, free)| *free).sum::<Share>() - self.free_on(node), self.moving(node));
        let has_a_home = self.homes.iter().any(|home| home.name != node.name && suits(&class_of(home)));
        (has_a_home || !self.is_wanted && !self.has_pods_to_move(node))
            && (node.allocatable == Share::default() || moving.fits_in(free))
    }

    pub fn note_drain(&mut self, node: &'a Node) {
        self.homes.retain(|home| home.name != node.name);
        self.is_wanted |= self.has_pods_to_move(node);
        self.add(node, Share::default() - self.free_on(node) - self.moving(node));
    }

    fn add(&mut self, node: &'a Node, gain: Share) {
        let free = self.free.entry(class_of(node)).or_default();
        *free = *free + gain;
    }

    fn free_on(&self, node: &Node) -> Share {
        let free = node.allocatable - self.requests(node, |_| true);
        if node.in_service() { free.at_least_nothing() } else { Share::default() }
    }

    fn moving(&self, node: &Node) -> Share {
        self.requests(node, moves)
    }

    fn has_pods_to_move(&self, node: &Node) -> bool {
        self.snapshot.pods_on(&node.name).any(|pod| !pod.is_finished() && moves(pod))
    }

    fn requests(&self, node: &Node, counts: fn(&Pod) -> bool) -> Share {
        self.snapshot.pods_on(&node.name).filter(|pod| !pod.is_finished() && counts(pod)).map(|pod| pod.requests).sum()
    }
}

fn moves(pod: &Pod) -> bool {
    !pod.terminating && !pod.belongs_to_its_node()
}

fn class_of(node: &Node) -> Class<'_> {
    (&node.os, node.taints.iter().map(String::as_str).filter(|key| !mirrors_a_condition(key)).collect())
}
