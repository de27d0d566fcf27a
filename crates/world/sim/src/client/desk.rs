//! What the source of a shift does through the API, beside the engine's own calls.

use std::rc::Rc;

use jiff::Timestamp;
use refit_engine::world::{Clock, ReadError, Write};
use refit_model::node::{ConfigMarks, Node};

use super::Client;
use crate::world::Jobs;

/// It shares its operator's faults and mishaps.
pub struct Desk(pub(crate) Rc<Client>);

impl Desk {
    pub fn now(&self) -> Timestamp {
        self.0.now()
    }

    pub async fn jobs(&self) -> Result<Jobs, ReadError> {
        self.0.read(|world| world.reach_api().map(|()| world.jobs.clone())).await
    }

    pub async fn create_job(&self, node: String) -> Write {
        self.0.request(|world| world.create_job(node)).await
    }

    pub async fn mark_as_done(&self, node: String) -> Write {
        self.0.request(|world| world.mark_as_done(node)).await
    }

    /// If the node is still at its revision.
    pub async fn annotate(&self, node: Node, marks: ConfigMarks) -> Write {
        self.0.request(move |world| world.change_node_as_seen(&node, |node| node.config = marks)).await
    }
}
