//! Watches which control-plane nodes are down, by knocking at each API server and etcd member.

use std::collections::BTreeSet;
use std::panic;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;

use crate::lab::Lab;
use crate::node::Node;

const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub struct OutageWatcher {
    /// Dropping it ends the thread.
    keep_going: Sender<()>,
    thread: JoinHandle<Result<Outages>>,
}

/// What an [`OutageWatcher`] saw. A node is down while its API server or its etcd member refuses connections.
#[derive(Debug, Default)]
pub struct Outages {
    pub ever_down: BTreeSet<String>,
    pub down_together: BTreeSet<[String; 2]>,
}

impl OutageWatcher {
    pub fn start(lab: &Lab) -> Self {
        let nodes: Vec<_> = lab.control_planes().cloned().collect();
        let (keep_going, told) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut outages = Outages::default();
            while told.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                outages.look_at(&nodes)?;
            }
            Ok(outages)
        });
        Self { keep_going, thread }
    }

    pub fn finish(self) -> Result<Outages> {
        drop(self.keep_going);
        self.thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    }
}

impl Outages {
    fn look_at(&mut self, nodes: &[Node]) -> Result<()> {
        let mut previous: Option<&Node> = None;
        for node in nodes {
            if !is_down(node)? {
                continue;
            }
            self.ever_down.insert(node.name.clone());
            // A round takes time, so the earlier node counts only if it is still down.
            if let Some(earlier) = previous.replace(node)
                && is_down(earlier)?
            {
                self.down_together.insert([earlier.name.clone(), node.name.clone()]);
            }
        }
        Ok(())
    }
}

fn is_down(node: &Node) -> Result<bool> {
    Ok(node.api_server_is_gone()? || node.etcd_is_gone()?)
}
