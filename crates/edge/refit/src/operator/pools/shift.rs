//! The pools' part in a shift.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::PermissionsExt,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use refit_engine::{
    PARALLEL_HOSTS,
    world::{Hosts, ReadError, Refusal, Write},
};
use refit_model::{Digest, Snapshot, ledger::Ledger, policy::Policy, rollout::Rollout};
use refit_pool::{Board, annotations, sort_out, spent_steps};
use tempfile::TempDir;

use crate::{operator::Operator, view};

pub struct Shift<'a> {
    operator: &'a Operator<'a>,
    policy: &'a Policy,
    /// Holds the contents that hosts may be sent, for as long as the shift lasts.
    shelf: Option<TempDir>,
    shelved: BTreeSet<Digest>,
    /// As of the last decision.
    snapshot: Snapshot,
}

impl<'a> Shift<'a> {
    pub fn new(operator: &'a Operator<'a>, policy: &'a Policy) -> Self {
        Self { operator, policy, shelf: None, shelved: BTreeSet::new(), snapshot: Snapshot::default() }
    }

    pub fn hosts(&self, snapshot: &Snapshot, ledger: &Ledger) -> BTreeSet<String> {
        self.operator.pools.with_scene(snapshot, ledger, |scene| scene.hosts()).unwrap_or_default()
    }

    pub async fn rollouts(
        &mut self,
        snapshot: &Snapshot,
        unseen: Option<&str>,
        ledger: &mut Ledger,
    ) -> Result<Vec<Rollout>, ReadError> {
        let pools = &self.operator.pools;
        self.snapshot = snapshot.clone();
        note_arrivals(self.operator, snapshot, ledger).await.map_err(ReadError::Unavailable)?;
        let Some(board) = pools.board.borrow().clone() else { return Ok(Vec::new()) };
        let shelved = self.shelve(&board);
        shelved.map_err(|error| {
            ReadError::Refused(format!("cannot write a config's files to a temporary folder: {error}"))
        })?;
        if let Some(sorted) = pools.with_scene(snapshot, ledger, |scene| sort_out(scene, Timestamp::now())) {
            *ledger = sorted;
        }
        let distribution = match unseen {
            Some(error) => Err(format!("the control plane cannot be asked, since {error}")),
            None => refit_distro::detect(snapshot).map_err(|error| error.to_string()),
        };
        let distribution = distribution.as_ref().copied().map_err(String::as_str);
        Ok(pools.with_scene(snapshot, ledger, |scene| scene.rollouts(distribution, self.policy)).unwrap_or_default())
    }

    fn shelve(&mut self, board: &Board) -> io::Result<()> {
        for rendered in board.all_rendered() {
            for digest in rendered.configuration.blobs() {
                let Some(content) = rendered.content(digest).filter(|_| !self.shelved.contains(&digest)) else {
                    continue;
                };
                let shelf = self.shelf.take().map_or_else(private_folder, Ok)?;
                let path = self.shelf.insert(shelf).path().join(digest.to_string());
                fs::write(&path, content)?;
                self.operator.live.ssh.provide(BTreeMap::from([(digest, path)]));
                self.shelved.insert(digest);
            }
        }
        Ok(())
    }

    /// Has the hosts forget the steps that are behind them. What is missed here goes after their next.
    pub async fn end(self) {
        let Self { operator, snapshot, .. } = &self;
        let spent = snapshot.nodes.values().filter_map(|node| {
            let (blobs, steps) = spent_steps(node, &snapshot.host(&node.name)?.journal);
            (!steps.is_empty()).then_some((&node.name, blobs, steps))
        });
        let tidyings = spent.map(async |(host, blobs, steps)| {
            // It has changed, so its audit is due.
            operator.pools.asked.borrow_mut().remove(host);
            if let Err(error) = operator.live.ssh.tidy(host, &blobs, &steps).await {
                view::warning(&format!("the staged files stay on {host}, which {error}"));
            }
        });
        stream::iter(tidyings).buffer_unordered(PARALLEL_HOSTS).collect::<()>().await;
    }
}

fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir()
}

/// Tells each Node what its host has come to.
pub async fn note_arrivals(operator: &Operator<'_>, snapshot: &Snapshot, ledger: &Ledger) -> Result<(), String> {
    let patches = operator.pools.with_scene(snapshot, ledger, |scene| {
        Vec::from_iter(
            scene.arrivals(Timestamp::now()).map(|(node, marks)| (node.name.clone(), annotations(node, &marks))),
        )
    });
    for (node, patch) in patches.unwrap_or_default() {
        match operator.live.cluster.merge("/api/v1/nodes", &node, &patch).await {
            // Its journal says the same at the next look.
            Write::Refused(Refusal::Conflict) => {}
            write => write.done()?,
        }
    }
    Ok(())
}
