//! The best way from one version to another.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
};

use semver::Version;
use serde::Serialize;

use crate::{Graph, Risk};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Way {
    /// With both ends.
    pub versions: Vec<Version>,
    /// Empty if any way is free of them.
    pub obstacles: Vec<Obstacle>,
}

/// A hop over a conditional edge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Obstacle {
    pub from: Version,
    pub to: Version,
    pub risks: Vec<Risk>,
}

/// Compared in this order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    obstacles: usize,
    hops: usize,
}

impl Graph {
    /// The way between two indices of nodes with the fewest obstacles, and then the fewest hops. Of equal ways it is
    /// the one that rises soonest, whatever order the server has listed them in.
    pub fn way(&self, from: usize, to: usize) -> Option<Way> {
        let nodes = self.nodes();
        let conditional = self.conditional_hops();
        let mut sources = vec![Vec::new(); nodes.len()];
        for &[source, target] in self.edges().iter().chain(&conditional) {
            sources[target].push(source);
        }

        // Dijkstra's search, backwards. A node is settled with its next hop, and the highest of those comes up first.
        let mut next_hops = vec![None; nodes.len()];
        let mut frontier = BinaryHeap::from([(Reverse(Cost::default()), &nodes.get(to)?.version, to, to)]);
        while next_hops.get(from)?.is_none() {
            let (Reverse(cost), _, next, node) = frontier.pop()?;
            if next_hops[node].is_some() {
                continue;
            }
            next_hops[node] = Some(next);
            frontier.extend(sources[node].iter().filter(|source| next_hops[**source].is_none()).map(|&source| {
                let obstacles = cost.obstacles + usize::from(conditional.contains(&[source, node]));
                (Reverse(Cost { obstacles, hops: cost.hops + 1 }), &nodes[node].version, node, source)
            }));
        }

        let (mut way, mut here) = (Way { versions: vec![nodes[from].version.clone()], obstacles: Vec::new() }, from);
        while here != to {
            let next = next_hops[here]?;
            if conditional.contains(&[here, next]) {
                way.obstacles.push(self.obstacle(&nodes[here].version, &nodes[next].version));
            }
            way.versions.push(nodes[next].version.clone());
            here = next;
        }
        Some(way)
    }

    /// An edge that is in both lists is among them.
    fn conditional_hops(&self) -> BTreeSet<[usize; 2]> {
        let indices: BTreeMap<_, _> = self.nodes().iter().map(|node| &node.version).zip(0..).collect();
        let edges = self.conditional_edges().iter().flat_map(|group| &group.edges);
        edges.filter_map(|edge| Some([*indices.get(&edge.from)?, *indices.get(&edge.to)?])).collect()
    }

    fn obstacle(&self, from: &Version, to: &Version) -> Obstacle {
        let groups = self.conditional_edges().iter();
        let groups = groups.filter(|group| group.edges.iter().any(|edge| edge.from == *from && edge.to == *to));
        Obstacle { from: from.clone(), to: to.clone(), risks: groups.flat_map(|group| group.risks.clone()).collect() }
    }
}
