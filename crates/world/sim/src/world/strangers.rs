//! What others do to the cluster while refit works.

use std::{sync::Arc, time::Duration};

use refit_model::{ledger::Lease, node::Node};

use super::{Origin, World};
use crate::{Upset, assumed, trace::Fact};

const FOR_GOOD: Duration = Duration::from_secs(u32::MAX as u64);

impl World {
    pub fn upset(&mut self, upset: Upset) {
        match upset {
            Upset::ApiOutage(duration) => {
                self.api_outages += 1;
                self.after(duration, |world| {
                    world.api_outages -= 1;
                    world.note(Fact::EngineHindered);
                });
            }
            Upset::LeaseTaken => self.overwrite(Some(Lease {
                holder: Some("a stranger".to_owned()),
                renewed: self.now(),
                duration_seconds: 30,
            })),
            Upset::Cordon(name, duration) => self.cordon_for(name, duration),
            Upset::Join(node) => self.join(*node),
            Upset::Leave(name) => self.leave(&name),
            Upset::Restore(past) => self.restore(*past),
        }
    }

    fn cordon_for(&mut self, name: String, duration: Duration) {
        if self.api.nodes.get(&name).is_some_and(|node| node.unschedulable) {
            return;
        }
        self.change_node(&name, |node| node.unschedulable = true);
        self.note(Fact::CordonedByOthers { node: name.clone() });
        self.after(duration, move |world| {
            if world.api.nodes.get(&name).is_some_and(|node| node.cordoned_by_others()) {
                world.change_node(&name, |node| node.unschedulable = false);
                world.note(Fact::UncordonedByOthers { node: name });
            }
        });
    }

    fn join(&mut self, node: Node) {
        let (name, facts, Some(version)) = (node.name.clone(), assumed::host(&node), node.kubelet.clone()) else {
            return;
        };
        self.api.nodes.insert(name.clone(), Arc::new(node));
        self.pods.node_names.push(name.clone());
        self.add_machine(&name, Ok(Arc::new(facts)), &version);
        self.change_node(&name, |_| {});
        self.note_node(&name);
    }

    fn leave(&mut self, name: &str) {
        self.note(Fact::Left { node: name.to_owned() });
        self.cut_power(name, FOR_GOOD);
        self.change_node(name, |node| node.ready = false);
        self.collect_pods(name);
        self.api.nodes.remove(name);
    }

    /// Hosts keep their journals, and kubelets report anew.
    fn restore(&mut self, Origin { snapshot, ledger, version, .. }: Origin) {
        self.note(Fact::Restored);
        self.overwrite(ledger);
        self.overwrite(version);
        for (name, now) in self.api.nodes.clone().into_iter().filter(|(_, node)| !node.cordoned_by_others()) {
            let then = snapshot.nodes.get(&name);
            let (claim, is_shunned) = (then.and_then(|it| it.claim.clone()), then.is_some_and(|it| it.is_shunned));
            if now.claim.is_some() != claim.is_some() {
                self.note(Fact::Reclaimed { node: name.clone(), is_claimed: claim.is_some() });
            }
            self.change_node(&name, |it| {
                (it.unschedulable, it.claim, it.is_shunned) = (claim.is_some(), claim, is_shunned)
            });
        }
    }
}
