//! A restore, as steps in phases across all its hosts. It needs no API, since the hosts' journals say how far it is.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Format, Version,
    etcd::EtcdEndpoint,
    goal::Goal,
    journal::{Entry, Journal},
    step::{Op, Step},
};

/// How its id starts.
pub const RESTORE: &str = "restore-";
/// The phase after which the cluster is down.
pub const STOP: &str = "stop";

/// Frozen before anything stops, and kept in the state folder until it is over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Procedure {
    pub format: Format<1>,
    /// Starts the id of each step, and is the new etcd's token.
    pub id: String,
    pub request: Request,
    /// That of its latest run. A host with a higher one has taken orders from elsewhere since.
    pub epoch: u64,
    /// Of every node that is known. Each gets a hold.
    pub addresses: BTreeMap<String, Vec<String>>,
    /// Each begins once every step of the one before has committed.
    pub phases: Vec<Phase>,
    /// These must be healthy at the end, and the API servers ready.
    pub members: BTreeMap<String, EtcdEndpoint>,
    pub api_servers: BTreeMap<String, ApiEndpoint>,
    /// The least that etcd starts at. `None` where the revision cannot be raised.
    pub revision: Option<i64>,
    /// Where each host's old data is afterwards.
    pub set_aside: BTreeMap<String, String>,
    /// The goal that the cluster is given at the end, if this is a rollback.
    pub rollback: Option<Goal>,
}

/// What a person has asked for. Asking for the same again continues.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub backup: String,
    /// Of a backup that is one file, which may be replaced under its name.
    pub modified: Option<Timestamp>,
    /// Hosts that are known to be off, and are left out.
    pub fenced: BTreeSet<String>,
    pub with_etcd: Option<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Phase {
    pub name: String,
    pub steps: Vec<(String, Step)>,
    pub one_at_a_time: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApiEndpoint {
    pub address: String,
    pub port: u16,
    /// What it must be at, if that is to change.
    pub version: Option<Version>,
}

impl Procedure {
    /// Whether a run has stopped something, and nobody has given these hosts other work since.
    pub fn can_go_on<'a>(&self, journals: impl Iterator<Item = &'a Journal> + Clone) -> bool {
        let is_own = |entry: &&Entry| entry.step.id.starts_with(&self.id);
        let is_overtaken = |journal: &Journal| {
            let Some(first) = journal.steps.values().filter(is_own).map(|entry| entry.sequence).min() else {
                return journal.epoch > self.epoch;
            };
            journal.epoch > self.epoch || journal.steps.values().any(|entry| !is_own(&entry) && entry.sequence > first)
        };
        journals.clone().any(|journal| journal.steps.contains_key(&format!("{}/{STOP}", self.id)))
            && !journals.clone().any(is_overtaken)
    }
}

impl Phase {
    /// A host that comes twice gets one step, and one with nothing to do gets none.
    pub fn new<'a>(id: &str, name: &str, work: impl IntoIterator<Item = (&'a str, Vec<Op>)>) -> Self {
        let (mut steps, mut places) = (Vec::<(String, Step)>::new(), BTreeMap::new());
        for (host, ops) in work.into_iter().filter(|(_, ops)| !ops.is_empty()) {
            let place = *places.entry(host).or_insert_with(|| {
                steps.push((host.to_owned(), Step { id: format!("{id}/{name}"), ops: Vec::new() }));
                steps.len() - 1
            });
            steps[place].1.ops.extend(ops);
        }
        Self { name: name.to_owned(), steps, one_at_a_time: false }
    }

    pub fn in_turn(self, one_at_a_time: bool) -> Self {
        Self { one_at_a_time, ..self }
    }
}

/// Each host's steps, in order.
pub fn steps_by_host(phases: &[Phase]) -> BTreeMap<&str, Vec<Step>> {
    let mut steps = BTreeMap::<&str, Vec<Step>>::new();
    for (host, step) in phases.iter().flat_map(|phase| &phase.steps) {
        steps.entry(host).or_default().push(step.clone());
    }
    steps
}
