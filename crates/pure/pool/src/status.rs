//! A pool's status.

use jiff::Timestamp;
use refit_model::{
    node::{ConfigMarks, Node},
    progress::Wait,
};
use refit_release::Conditions;
use serde_json::{Value, json};

use crate::{
    Crew, Entry, Scene,
    marks::{DEGRADED, DONE},
    names,
    scene::is_healthy,
};

impl<'a> Scene<'a> {
    /// For each pool, also one that cannot be read.
    pub fn statuses(&self, now: Timestamp) -> Vec<(&'a Entry, Value)> {
        let crews = self.crews();
        let status = |entry: &'a Entry| {
            (entry, self.status(entry, crews.iter().find(|crew| crew.pool.name == entry.name()), now))
        };
        self.board.entries.values().map(status).collect()
    }

    fn status(&self, entry: &Entry, crew: Option<&Crew<'a>>, now: Timestamp) -> Value {
        let nodes =
            Vec::from_iter(crew.into_iter().flat_map(|crew| crew.members().map(move |it| (it, self.marks(crew, it)))));
        let count =
            |counts: &dyn Fn(&Node, &ConfigMarks) -> bool| nodes.iter().filter(|it| counts(it.0, &it.1)).count();
        let target = entry.target.as_deref().unwrap_or_default();
        let is_done = |it: &ConfigMarks| !it.current.is_empty() && it.current == it.desired && it.state == DONE;
        let is_updated = |it: &ConfigMarks| is_done(it) && it.current == target;
        let is_failing = |it: &ConfigMarks| it.current != it.desired && it.state == DEGRADED;
        let ready = count(&|node, marks| is_updated(marks) && is_healthy(node));
        let unavailable = count(&|node, marks| !is_healthy(node) || !is_done(marks) && !is_failing(marks));
        let degraded = nodes.iter().filter(|(_, marks)| marks.state == DEGRADED);
        let degraded =
            Vec::from_iter(degraded.map(|(node, it)| format!("Node {} is reporting: {:?}", node.name, it.reason)));

        let old = &entry.object["status"];
        let mut conditions: Conditions = serde_json::from_value(old["conditions"].clone()).unwrap_or_default();
        let mut set = |name, message: Option<String>, reason: &str| {
            let reason = if message.is_some() { reason } else { "" };
            conditions.set(name, Some(message.is_some()), reason, &message.unwrap_or_default(), now)
        };
        let of_render =
            entry.fault.as_ref().map(|it| format!("Failed to render configuration for pool {}: {it}", entry.name()));
        let of_nodes = (!degraded.is_empty()).then(|| degraded.join(", "));
        let is_through = ready == nodes.len() && !target.is_empty() && crew.is_some();
        set("RenderDegraded", of_render.clone(), "");
        set(
            "NodeDegraded",
            of_nodes.clone(),
            &format!("{} nodes are reporting degraded status on sync", degraded.len()),
        );
        set("Degraded", of_nodes.or(of_render), "");
        set("Updated", is_through.then(|| format!("All nodes are updated with MachineConfig {target}")), "");
        match crew.filter(|_| !is_through && !target.is_empty()) {
            Some(crew) if crew.pool.paused => {
                let message = format!("Pool is paused; will not update to MachineConfig {target}");
                conditions.set("Updating", Some(false), "", &message, now)
            }
            Some(crew) => {
                let wait = self.wait_of(crew).map(|wait| format!("; {wait}")).unwrap_or_default();
                set("Updating", Some(format!("All nodes are updating to MachineConfig {target}{wait}")), "")
            }
            None => set("Updating", None, ""),
        }

        let configuration = &if is_through { &entry.object["spec"] } else { old }["configuration"];
        json!({
            "observedGeneration": entry.object["metadata"]["generation"],
            "configuration": if configuration.is_null() { json!({}) } else { configuration.clone() },
            "machineCount": nodes.len(),
            "updatedMachineCount": count(&|_, marks| is_updated(marks)),
            "readyMachineCount": ready,
            "unavailableMachineCount": unavailable,
            "degradedMachineCount": degraded.len(),
            "conditions": conditions,
        })
    }

    /// What its first node in progress waits for, or else why none starts.
    pub(crate) fn wait_of(&self, crew: &Crew<'a>) -> Option<String> {
        let (progress, rollout) = (&self.ledger.progress, names::rollout(crew.entry.target.as_ref()?));
        if let Some((node, slot)) = crew.members().find_map(|node| self.ledger.slots.get_key_value(&node.name)) {
            if self.ledger.is_parked(node) {
                return Some(format!("{node} has failed, and is left as it is; mend it, and `refit retry`"));
            }
            let wait = progress.nodes.iter().find(|it| it.node == *node).and_then(|it| it.waiting.as_ref());
            let wait = wait.map(|wait| format!(": {wait}")).unwrap_or_default();
            let purpose = if slot.rollout == rollout { String::new() } else { format!(" for {}", slot.rollout) };
            return Some(format!("{node} is {}{purpose}{wait}", slot.phase));
        }
        if let Some(failure) = self.failures(crew).next() {
            let next =
                if failure.has_changed_nothing() { "it is tried again" } else { "change the config, or `refit retry`" };
            let what = failure.host.as_ref().map_or_else(|| failure.to_string(), |host| format!("{host} has failed"));
            return Some(format!("{what}; {next}"));
        }
        if self.due(crew).is_empty() {
            return crew.members().find(|node| !is_healthy(node)).map(|node| format!("{} is unavailable", node.name));
        }
        let waiting = progress.rollouts.iter().find(|it| it.name == rollout).and_then(|it| it.waiting.as_ref());
        match waiting {
            Some(Wait::Staging { .. }) => Some("rehearsing".to_owned()),
            Some(wait) => Some(wait.to_string()),
            None => self.elsewhere.map(str::to_owned),
        }
    }
}
