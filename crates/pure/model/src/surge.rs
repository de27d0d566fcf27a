//! Sets of machines, and the spare ones that an upgrade borrows from them.
//!
//! ```text
//! Node ─(Backing)─► Member ─► MachineSet ─(annotation)─► Surge: the count before, and which machines are spare
//! ```

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Format, Snapshot, Version,
    ledger::Slot,
    node::{Node, Revision},
    pod::ObjectName,
};

/// Holds the [`Surge`] of a set, and is written in the same patch as its replicas.
pub const SURGE_ANNOTATION: &str = "refit.dev/surge";
/// The value of refit's own marks for deletion.
pub const OWN_MARK: &str = "refit";
/// Stands for a rollout's name in claims, progress and failures.
pub const SPARE_MACHINES: &str = "spare-machines";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MachineApi {
    #[serde(rename = "machine.openshift.io")]
    OpenShift,
    #[serde(rename = "cluster.x-k8s.io")]
    ClusterApi,
}

impl MachineApi {
    pub fn group(self) -> &'static str {
        match self {
            Self::OpenShift => "machine.openshift.io",
            Self::ClusterApi => "cluster.x-k8s.io",
        }
    }
}

/// What a Node's annotations say of its Machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backing {
    pub api: MachineApi,
    pub machine: ObjectName,
    /// A guess, for where the Machine cannot be read.
    pub set: Option<String>,
}

impl Backing {
    pub fn of<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        if let Some((namespace, name)) = annotation("machine.openshift.io/machine").and_then(|it| it.split_once('/')) {
            // A set's machines have its name, and five characters more.
            let set = name.rsplit_once('-').filter(|(_, suffix)| suffix.len() == 5).map(|(set, _)| set.to_owned());
            return Some(Self { api: MachineApi::OpenShift, machine: ObjectName::new(namespace, name), set });
        }
        let field = |name: &str| annotation(&format!("cluster.x-k8s.io/{name}"));
        let machine = ObjectName::new(field("cluster-namespace")?, field("machine")?);
        let set = field("owner-name").filter(|_| field("owner-kind") == Some("MachineSet")).map(str::to_owned);
        Some(Self { api: MachineApi::ClusterApi, machine, set })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SetKind {
    MachineSet,
    MachineDeployment,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SetName {
    pub api: MachineApi,
    pub kind: SetKind,
    #[serde(flatten)]
    pub name: ObjectName,
}

impl fmt::Display for SetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.name)
    }
}

/// The object whose replicas decide how many machines there are: a MachineDeployment, or a MachineSet that has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineSet {
    pub id: SetName,
    pub revision: Revision,
    pub replicas: u32,
    /// What a new machine would run, where the set says.
    pub template: Option<Version>,
    pub is_autoscaled: bool,
    pub machines: BTreeMap<String, Member>,
    /// As stored. [`Self::current_surge`] is up to date.
    pub surge: Option<Surge>,
}

/// A Machine of a set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    pub revision: Revision,
    pub created: Timestamp,
    /// Its MachineSet, of which a MachineDeployment has two while it replaces its machines.
    pub owner: String,
    pub node: Option<String>,
    pub internal_ips: Vec<String>,
    pub is_deleting: bool,
    pub failure: Option<String>,
    /// The value of the annotation that has it deleted first.
    pub mark: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Surge {
    pub format: Format<1>,
    pub replicas_before: u32,
    pub added: u32,
    /// The machines that are not refit's to remove.
    pub others: BTreeSet<String>,
    /// With their nodes, which may outlast them.
    pub spares: BTreeMap<String, Option<String>>,
    /// The replicas have been taken back, and the spares are on their way out.
    pub is_lowered: bool,
}

/// A write that applies only to the object at `revision`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MachineOrder {
    Scale { set: SetName, revision: Revision, replicas: u32, surge: Option<Surge> },
    Mark { set: SetName, machine: String, revision: Revision, is_marked: bool },
}

impl MachineOrder {
    pub fn set(&self) -> &SetName {
        let (Self::Scale { set, .. } | Self::Mark { set, .. }) = self;
        set
    }
}

/// The ledger's part. The sets have the last word, and may be in another cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Borrowed {
    /// Those that may have a surge, so that a run which cannot see them knows that it is not done.
    pub sets: BTreeSet<SetName>,
    /// By spare node. These cost nothing of the budget.
    pub drains: BTreeMap<String, Slot>,
}

impl Borrowed {
    pub fn is_empty(&self) -> bool {
        self.sets.is_empty()
    }
}

/// The snapshot's part.
#[derive(Clone, Debug, Default)]
pub struct Spares {
    pub sets: Arc<Vec<MachineSet>>,
    /// Why the sets are missing or out of date, if they are.
    pub unread: Option<String>,
    /// They are not among the snapshot's nodes, so nothing probes, plans or counts them. Their pods are in it.
    pub nodes: BTreeMap<String, Arc<Node>>,
    /// The nodes whose set has spares before any node starts.
    pub covered: BTreeSet<String>,
}

impl MachineSet {
    pub fn nodes(&self) -> impl Iterator<Item = &String> {
        self.machines.values().flat_map(|machine| &machine.node)
    }

    /// A further control-plane machine would be a further etcd member.
    pub fn is_of_workers(&self, snapshot: &Snapshot) -> bool {
        self.nodes().filter_map(|name| snapshot.nodes.get(name)).all(|node| !node.is_control_plane())
    }

    /// How many machines it has yet to make. Below zero, how many it has yet to remove.
    pub fn vacancies(&self) -> i64 {
        i64::from(self.replicas) - self.machines.values().filter(|machine| !machine.is_deleting).count() as i64
    }

    /// Those of `surge` that are there, and not being deleted.
    pub fn live_spares<'a>(&'a self, surge: &Surge) -> Vec<(&'a String, &'a Member)> {
        surge
            .spares
            .keys()
            .filter_map(|name| self.machines.get_key_value(name))
            .filter(|it| !it.1.is_deleting)
            .collect()
    }

    /// The first machines to appear are the spares, and any more are someone else's.
    pub fn current_surge(&self, snapshot: &Snapshot) -> Option<Surge> {
        let mut surge = self.surge.clone()?;
        let is_left_behind = |node: &String| {
            (snapshot.nodes.contains_key(node) || snapshot.spares.nodes.contains_key(node))
                && self.nodes().all(|taken| taken != node)
        };
        surge.others.retain(|name| self.machines.contains_key(name));
        surge.spares.retain(|name, node| match self.machines.get(name) {
            Some(machine) => {
                *node = machine.node.clone().or(node.take());
                true
            }
            None => node.as_ref().is_some_and(is_left_behind),
        });
        let is_new = |name: &String| !surge.others.contains(name) && !surge.spares.contains_key(name);
        let mut new: Vec<_> = self.machines.iter().filter(|(name, _)| is_new(name)).collect();
        new.sort_by_key(|(_, machine)| machine.created);
        for (name, machine) in new {
            if !surge.is_lowered && self.live_spares(&surge).len() < surge.added as usize {
                surge.spares.insert(name.clone(), machine.node.clone());
            } else {
                surge.others.insert(name.clone());
            }
        }
        Some(surge)
    }

    /// From the nodes alone, for a check or a dump.
    pub fn guessed(snapshot: &Snapshot) -> Vec<Self> {
        let mut sets = BTreeMap::<_, BTreeMap<_, _>>::new();
        for node in snapshot.nodes.values() {
            let Some(Backing { api, machine, set: Some(set) }) = &node.backing else { continue };
            let name = ObjectName::new(machine.namespace.clone(), set.as_str());
            let member = Member { owner: set.clone(), node: Some(node.name.clone()), ..Member::default() };
            let machines = sets.entry(SetName { api: *api, kind: SetKind::MachineSet, name }).or_default();
            machines.insert(machine.name.to_string(), member);
        }
        let set = |(id, machines): (_, BTreeMap<_, _>)| Self {
            id,
            revision: Revision::default(),
            replicas: machines.len().try_into().unwrap_or(u32::MAX),
            template: None,
            is_autoscaled: false,
            machines,
            surge: None,
        };
        sets.into_iter().map(set).collect()
    }
}

impl Snapshot {
    /// Moves the nodes of spare machines to [`Spares::nodes`]. `surge` is how many each set of workers is to get.
    pub fn set_spares_apart(&mut self, sets: Arc<Vec<MachineSet>>, surge: u32) {
        let mut names = BTreeSet::new();
        for (set, surge) in sets.iter().filter_map(|set| Some((set, set.current_surge(self)?))) {
            names.extend(surge.spares.values().flatten().cloned());
            // A Node appears a moment before its Machine names it.
            let unjoined = set.live_spares(&surge).into_iter().filter(|(_, machine)| machine.node.is_none());
            let addresses: Vec<_> = unjoined.flat_map(|(_, machine)| &machine.internal_ips).collect();
            let joining = self.nodes.values().filter(|node| {
                node.addresses.first().is_some_and(|address| addresses.contains(&address))
                    && set.nodes().all(|taken| *taken != node.name)
            });
            names.extend(joining.map(|node| node.name.clone()));
        }
        let nodes = self.nodes.extract_if(.., |name, node| names.contains(name) && !node.is_control_plane()).collect();
        let growing = sets.iter().filter(|set| surge > 0 && set.is_of_workers(self));
        let covered = growing.flat_map(MachineSet::nodes).cloned().collect();
        self.spares = Spares { sets, unread: None, nodes, covered };
    }
}
