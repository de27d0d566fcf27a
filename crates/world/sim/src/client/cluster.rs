//! The API, over a simulated network.

use std::{collections::BTreeSet, time::Duration};

use refit_engine::world::{Cluster, ReadError, Stored, Versioned, Write};
use refit_model::{
    Snapshot,
    gate::Objects,
    node::{Node, Revision},
    pod::Pod,
    snapshot::ApiServer,
    surge::{MachineOrder, MachineSet, SetName},
};

use super::{Client, NO_REPLY};
use crate::world::{Object, World};

/// A turn of the engine costs real time in proportion to the cluster, so a large cluster gets fewer of them: at 5,000
/// nodes one in five seconds. Its forecast errs on the long side for that.
const LOOK_PER_NODE: Duration = Duration::from_millis(1);

impl Client {
    pub(super) async fn request<T>(&self, effect: impl FnOnce(&mut World) -> Write<T> + 'static) -> Write<T> {
        self.send(effect).await.unwrap_or_else(|| Write::Unknown(NO_REPLY.to_owned()))
    }
}

impl<T: Object> Stored<T> for Client {
    async fn load(&self) -> Result<Option<Versioned<T>>, ReadError> {
        self.read(World::load).await
    }

    async fn save(&self, value: &T, expected: Option<&Revision>) -> Write<Revision> {
        let (value, expected) = (value.clone(), expected.cloned());
        self.request(|world| world.save(value, expected)).await
    }
}

impl Cluster for Client {
    async fn observe(&self, focus: &[String]) -> Result<Snapshot, ReadError> {
        let nodes = self.world.borrow().api().nodes.len();
        self.pass(LOOK_PER_NODE.saturating_mul(nodes as u32)).await;
        self.read(|world| world.observe(focus)).await
    }

    async fn ask_api_server(&self, host: &str, _: &str, _: u16) -> Result<ApiServer, String> {
        self.read(|world| world.api_server(host)).await
    }

    async fn read_objects(&self, _: &Objects) -> Result<Vec<serde_json::Value>, ReadError> {
        self.read(|world| world.reach_api().map(|()| world.gated_objects.clone())).await
    }

    async fn install(&self) -> Write {
        self.request(World::install_definitions).await
    }

    async fn cordon(&self, node: &Node, claim: &str) -> Write {
        let (node, claim) = (node.clone(), claim.to_owned());
        self.request(move |world| world.patch_node(&node, Some(claim))).await
    }

    async fn uncordon(&self, node: &Node) -> Write {
        let node = node.clone();
        self.request(move |world| world.patch_node(&node, None)).await
    }

    async fn shun(&self, node: &Node, shunned: bool) -> Write {
        let node = node.clone();
        self.request(move |world| world.change_node_as_seen(&node, |node| node.is_shunned = shunned)).await
    }

    async fn evict(&self, pod: &Pod) -> Write {
        let (name, uid) = (pod.name.clone(), pod.uid.clone());
        self.request(move |world| world.evict(&name, &uid)).await
    }

    async fn machine_sets(&self, _: &Snapshot, _: &BTreeSet<SetName>) -> Result<Vec<MachineSet>, ReadError> {
        self.read(|world| world.reach_api().map(|()| world.api().spares.sets.to_vec())).await
    }

    async fn order_machines(&self, order: &MachineOrder) -> Write {
        let order = order.clone();
        self.request(move |world| world.order_machines(order)).await
    }
}
