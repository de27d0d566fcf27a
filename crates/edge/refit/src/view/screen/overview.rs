//! The version, the progress and the nodes.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::tile::Tile;
use crate::{
    sight::{Offer, Sight},
    view::status::{State, reason, time_left},
};

#[derive(Serialize)]
pub struct Overview {
    pub state: State,
    facts: Vec<(&'static str, String)>,
    offers: Vec<Offer>,
    rollouts: Vec<Bar>,
    hosts: Vec<[String; 4]>,
    failures: Vec<String>,
    nodes: Vec<Tile>,
}

#[derive(Serialize)]
struct Bar {
    name: String,
    done: usize,
    total: usize,
    left: String,
    waiting: String,
}

impl Overview {
    pub fn of(sight: &Sight) -> Self {
        let status = &sight.status;
        let bars = status.rollouts.iter().filter(|_| !status.is_over()).map(|it| {
            let (left, waiting) = (time_left(it), reason(&it.waiting));
            Bar { name: it.name.clone(), done: it.done, total: it.total, left, waiting }
        });
        Self {
            state: status.state,
            facts: [("Cluster", status.cluster.server.clone())].into_iter().chain(status.facts()).collect(),
            offers: sight.offers.clone(),
            rollouts: bars.collect(),
            hosts: status.host_rows().collect(),
            failures: status.failures.iter().map(ToString::to_string).collect(),
            nodes: Tile::all(sight),
        }
    }

    /// Takes the nodes' timelines over from the look before, and adds what has changed since.
    pub fn after(mut self, before: Self, now: Timestamp) -> Self {
        if self.state == State::ApiUnavailable {
            return Self { nodes: before.nodes, rollouts: before.rollouts, ..self };
        }
        let mut earlier: HashMap<_, _> = before.nodes.into_iter().map(|tile| (tile.name.clone(), tile)).collect();
        for tile in &mut self.nodes {
            earlier.remove(&tile.name).into_iter().for_each(|earlier| tile.follow(earlier, now));
        }
        self
    }
}
