//! The controller of sets of machines. A machine is a Node with no host behind it, as one that no inventory has.

use std::{sync::Arc, time::Duration};

use refit_engine::world::{Refusal, Write};
use refit_model::{
    node::Node,
    surge::{MachineOrder, MachineSet, Member, SetName},
};

use super::{World, objects::API_DOWN};
use crate::trace::Fact;

const TO_NOTICE: Duration = Duration::from_secs(1);
const TO_REGISTER: Duration = Duration::from_secs(15);
const TO_TURN_READY: Duration = Duration::from_secs(5);
const TO_DELETE: Duration = Duration::from_secs(5);

impl World {
    pub fn order_machines(&mut self, order: MachineOrder) -> Write {
        if !self.api_is_up() {
            return Write::Unknown(API_DOWN.to_owned());
        }
        let (id, next) = (order.set().clone(), self.objects.next_revision());
        let Some(set) = self.machine_set(&id) else { return Write::Refused(Refusal::Conflict) };
        match order {
            MachineOrder::Scale { revision, replicas, surge, .. } if revision == set.revision => {
                (set.revision, set.replicas, set.surge) = (next, replicas, surge);
            }
            MachineOrder::Mark { machine, revision, is_marked, .. }
                if let Some(machine) = set.machines.get_mut(&machine).filter(|it| it.revision == revision) =>
            {
                (machine.revision, machine.mark) = (next, is_marked.then(|| refit_model::surge::OWN_MARK.to_owned()));
            }
            _ => return Write::Refused(Refusal::Conflict),
        }
        self.through_api(TO_NOTICE, move |world| world.reconcile(&id));
        Write::Done(())
    }

    /// Goes on with the spares that were coming or going at the origin.
    pub(super) fn resume_machine_sets(&mut self) {
        let sets = self.api.spares.sets.clone();
        for set in sets.iter() {
            let Some(surge) = set.current_surge(&self.api) else { continue };
            for (name, machine) in set.machines.iter().filter(|(name, _)| surge.spares.contains_key(*name)) {
                if machine.is_deleting {
                    self.delete_machine(set.id.clone(), name.clone());
                } else if machine.node.is_none() && machine.failure.is_none() {
                    self.boot_machine(set.id.clone(), name.clone());
                }
            }
            self.reconcile(&set.id);
        }
    }

    fn reconcile(&mut self, id: &SetName) {
        let (created, revision) = (self.now(), self.objects.next_revision());
        let Some(set) = self.machine_set(id) else { return };
        let mut live: Vec<_> = set.machines.iter().filter(|(_, machine)| !machine.is_deleting).collect();
        // With nothing to go by, the oldest goes, which is the worst for an upgrade.
        live.sort_by_key(|(_, machine)| (machine.failure.is_none(), machine.mark.is_none(), machine.created));
        let (wanted, owner) = (set.replicas as usize, live.first().map(|(_, it)| it.owner.clone()).unwrap_or_default());
        let lacking = wanted.saturating_sub(live.len());
        let surplus = Vec::from_iter(live.iter().take(live.len().saturating_sub(wanted)).map(|it| it.0.clone()));
        let new: Vec<_> =
            (0..lacking).map(|n| format!("{}-spare-{:x}-{n}", id.name.name, created.as_second())).collect();
        let member = Member { revision, created, owner, ..Member::default() };
        set.machines.extend(new.iter().map(|name| (name.clone(), member.clone())));
        new.into_iter().for_each(|name| self.boot_machine(id.clone(), name));
        surplus.into_iter().for_each(|name| self.delete_machine(id.clone(), name));
    }

    fn boot_machine(&mut self, id: SetName, name: String) {
        self.through_api(TO_REGISTER, move |world| {
            let Some(set) = world.machine_set(&id).cloned() else { return };
            let model = set.nodes().filter_map(|node| world.api.nodes.get(node)).min_by_key(|node| &node.kubelet);
            let Some(model) = model.map(|node| Node::clone(node)) else { return };
            let Some(machine) = world.member(&id, &name).filter(|machine| !machine.is_deleting) else { return };
            machine.node = Some(name.clone());
            let (kubelet, addresses) = (set.template.or(model.kubelet.clone()), Vec::new());
            let node = Node {
                name: name.clone(),
                kubelet,
                addresses,
                ready: false,
                unschedulable: false,
                claim: None,
                ..model
            };
            world.api.nodes.insert(name.clone(), Arc::new(node));
            world.pods.node_names.push(name.clone());
            world.through_api(TO_TURN_READY, move |world| world.change_node(&name, |node| node.ready = true));
        });
    }

    fn delete_machine(&mut self, id: SetName, name: String) {
        self.member(&id, &name).into_iter().for_each(|machine| machine.is_deleting = true);
        self.through_api(TO_DELETE, move |world| {
            let Some(node) = world.machine_set(&id).and_then(|set| set.machines.remove(&name)?.node) else { return };
            for pod in Vec::from_iter(world.api.pods_on(&node).map(|pod| pod.name.clone())) {
                world.change_pod(&pod, |pod| pod.ready = false);
            }
            world.api.pods.remove(node.as_str());
            world.api.nodes.remove(&node);
            // Its cordon goes with it.
            world.note(Fact::Uncordoned { node });
        });
    }

    fn machine_set(&mut self, id: &SetName) -> Option<&mut MachineSet> {
        Arc::make_mut(&mut self.api.spares.sets).iter_mut().find(|set| set.id == *id)
    }

    fn member(&mut self, id: &SetName, name: &str) -> Option<&mut Member> {
        self.machine_set(id)?.machines.get_mut(name)
    }
}
