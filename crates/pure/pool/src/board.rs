//! The pools and their rendered configs, as of one reading.

use std::collections::{BTreeMap, BTreeSet};

use refit_machine::{DisruptionPolicy, PREFIX, Pool, Rendered, render};
use refit_model::{Snapshot, json::name_of, ledger::Ledger};
use serde_json::{Value, json};

use crate::names;

#[derive(Default)]
pub struct Board {
    pub(crate) pools: Vec<Pool>,
    /// By name, also of those that cannot be read.
    pub entries: BTreeMap<String, Entry>,
    /// The targets, and those that nodes are at or on their way to.
    pub(crate) rendered: BTreeMap<String, Rendered>,
    pub(crate) policy: DisruptionPolicy,
    /// Why no pool may move: it is not certain which node is whose, or what a change takes.
    pub(crate) doubt: Option<String>,
}

pub struct Entry {
    /// As the cluster has it.
    pub object: Value,
    /// After a fault, the one from before.
    pub target: Option<String>,
    pub fault: Option<String>,
}

impl Board {
    /// Of the stored rendered configs, only those `in_use` are decoded. `policy` is the cluster's, or null.
    pub fn new(pools: Vec<Value>, configs: &[Value], policy: &Value, mut in_use: BTreeSet<String>) -> Self {
        let mut board = Self::default();
        match DisruptionPolicy::read(policy) {
            Ok(policy) => board.policy = policy,
            Err(fault) => board.doubt = Some(format!("the cluster's nodeDisruptionPolicy cannot be read: {fault}")),
        }
        for object in pools {
            let name = name_of(&object).to_owned();
            let mut target = object["spec"]["configuration"]["name"].as_str().map(str::to_owned);
            in_use.extend(target.clone());
            let rendered = match Pool::read(&object) {
                Ok(pool) => {
                    let rendered = render(&pool, configs);
                    board.pools.push(pool);
                    rendered
                }
                Err(fault) => {
                    board.doubt = Some(format!("pool {name} cannot be read: {fault}"));
                    Err(fault)
                }
            };
            let fault = rendered.as_ref().err().cloned();
            if let Ok(rendered) = rendered {
                target = Some(rendered.name.clone());
                board.rendered.insert(rendered.name.clone(), rendered);
            }
            board.entries.insert(name, Entry { object, target, fault });
        }
        in_use.retain(|name| !board.rendered.contains_key(name));
        let stored = configs.iter().filter(|config| in_use.contains(name_of(config)));
        board.rendered.extend(stored.filter_map(|it| Rendered::read(it).ok()).map(|it| (it.name.clone(), it)));
        board
    }

    /// What the next board must know of. A node may have just been given one of these targets.
    pub fn in_use(&self, snapshot: &Snapshot, ledger: &Ledger) -> BTreeSet<String> {
        let of_nodes = snapshot.nodes.values().map(|node| node.config.current.as_str());
        let of_slots = ledger.slots.values().filter_map(|slot| names::rendered_of(&slot.rollout));
        let targets = self.entries.values().filter_map(|entry| entry.target.as_deref());
        of_nodes.chain(of_slots).chain(targets).map(str::to_owned).collect()
    }

    pub fn rendered(&self, name: &str) -> Option<&Rendered> {
        self.rendered.get(name)
    }

    pub fn all_rendered(&self) -> impl Iterator<Item = &Rendered> {
        self.rendered.values()
    }

    /// What this reading has rendered for the pool.
    pub fn fresh(&self, pool: &str) -> Option<&Rendered> {
        self.rendered(self.entries.get(pool).filter(|entry| entry.fault.is_none())?.target.as_ref()?)
    }

    /// For a rendered config that the cluster would not store.
    pub fn refuse(&mut self, pool: &str, fault: String) {
        if let Some(entry) = self.entries.get_mut(pool) {
            entry.target = entry.object["spec"]["configuration"]["name"].as_str().map(str::to_owned);
            entry.fault = Some(fault);
        }
    }
}

impl Entry {
    pub fn name(&self) -> &str {
        name_of(&self.object)
    }

    /// Without a pool that is, a release ends.
    pub(crate) fn is_required(&self) -> bool {
        self.object["metadata"]["labels"].get(format!("operator.{PREFIX}required-for-upgrade")).is_some()
    }

    pub fn reference(&self) -> Value {
        let Self { object, .. } = self;
        json!({"apiVersion": object["apiVersion"], "kind": "MachineConfigPool", "name": self.name(), "uid": object["metadata"]["uid"]})
    }

    /// The object that `rendered` is stored as.
    pub fn stored_form(&self, rendered: &Rendered, annotations: Value) -> Value {
        let mut owner = self.reference();
        owner["controller"] = true.into();
        json!({
            "apiVersion": self.object["apiVersion"],
            "kind": "MachineConfig",
            "metadata": {"name": rendered.name, "ownerReferences": [owner], "annotations": annotations},
            "spec": rendered.spec,
        })
    }

    /// `spec.configuration`, for that target.
    pub fn configuration(&self, rendered: &Rendered) -> Value {
        let source = |name| json!({"apiVersion": self.object["apiVersion"], "kind": "MachineConfig", "name": name});
        json!({"name": rendered.name, "source": Vec::from_iter(rendered.sources.iter().map(source))})
    }
}
