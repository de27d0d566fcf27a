//! The MachineConfigPools.
//!
//! ```text
//! keep:   read ─► render ─► store ─► Board ─► annotate the nodes, write the statuses
//! round:  audit the hosts that are due ─► Audits
//! shift:  Board and Audits ─► rollouts
//! ```
//!
//! `keep` touches no host, so it goes on through an upgrade.

mod audit;
mod reading;
mod shift;
mod telling;

use std::{cell::RefCell, collections::BTreeMap, convert::Infallible, rc::Rc, sync::Arc};

use anyhow::Result;
use futures::FutureExt;
use refit_engine::world::Cluster;
use refit_model::{Snapshot, jobs::PLANS, ledger::Ledger, text::chain};
use refit_pool::{Audits, Board, Scene};
use refit_release::Awaited;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

pub use self::{audit::audit, reading::definitions, shift::Shift};
use self::{reading::Reading, telling::Teller};
use super::{BREATH, LOOK_EVERY, Operator, RETRY_AFTER};
use crate::view;

/// What the operator's loops share.
#[derive(Default)]
pub struct Pools {
    /// `None` until they have been read. All that it names is stored in the cluster.
    board: RefCell<Option<Rc<Board>>>,
    audits: RefCell<Audits>,
    /// When each host was last asked, whether or not it answered.
    asked: RefCell<BTreeMap<String, Instant>>,
    /// Has `keep` tell again.
    bell: Arc<Notify>,
}

impl Pools {
    /// `None` until the pools have been read.
    fn with_scene<T>(&self, snapshot: &Snapshot, ledger: &Ledger, look: impl FnOnce(Scene<'_>) -> T) -> Option<T> {
        let (board, audits) = (self.board.borrow().clone()?, self.audits.borrow());
        let ledger = &ledger.clone().for_goal(PLANS);
        Some(look(Scene { board: &board, audits: &audits, snapshot, ledger, elsewhere: None }))
    }

    /// `None` if a shift would have nothing to do. Otherwise what its outcome depends on.
    pub fn work(&self, snapshot: &Snapshot, ledger: &Ledger) -> Option<String> {
        self.with_scene(snapshot, ledger, |scene| scene.occasion())?
    }
}

pub async fn keep(operator: &Operator<'_>) -> Infallible {
    let (cluster, group, pools) = (&operator.live.cluster, operator.group.get(), &operator.pools);
    // Rendered configs are large and stay for ever, so they are not read again for each change of a node.
    let of_configs = Arc::default();
    let _of_configs =
        cluster.wake_at_changes(vec![(group.pools(), None), (group.machine_configs(), None)], &of_configs);
    let ledger = ("/api/v1/namespaces/kube-system/configmaps".to_owned(), Some("refit-ledger"));
    let _of_nodes = cluster
        .wake_at_changes(vec![("/api/v1/nodes".to_owned(), None), ledger, (group.versions(), None)], &pools.bell);
    let (mut teller, mut last_error, mut read) = (Teller::default(), None, None::<Instant>);
    pools.board.take();
    loop {
        let has_changed = of_configs.notified().now_or_never().is_some();
        read.take_if(|read| has_changed || read.elapsed() >= LOOK_EVERY * 4);
        let look = async {
            if read.is_none() {
                reading::refresh(operator).await?;
                read = Some(Instant::now());
            }
            teller.tell(operator).await
        };
        let error = Box::pin(look).await.err().map(|error| chain(error.as_ref()));
        error.iter().filter(|_| error != last_error).for_each(|error| view::warning(error));
        tokio::select! {
            () = of_configs.notified() => read = None,
            () = pools.bell.notified() => {}
            () = sleep(if error.is_some() { RETRY_AFTER } else { LOOK_EVERY }) => {}
        }
        last_error = error;
        sleep(BREATH).await;
    }
}

/// What a release has to wait for. It reads for itself, since the board may be from before the release's configs.
pub async fn awaited(operator: &Operator<'_>) -> Result<Vec<Awaited>> {
    let live = operator.live;
    let (snapshot, ledger) = (live.cluster.observe(&[]).await?, live.load::<Ledger>().await?.unwrap_or_default());
    let Some(Reading { board, .. }) = reading::read(operator, &snapshot, &ledger).await? else {
        let message = "MachineConfigs are not defined; run `refit install` again".to_owned();
        return Ok(vec![Awaited::apart("the pools", "UpdatingPool", message).failing_if(true)]);
    };
    let (audits, ledger) = (&operator.pools.audits.borrow(), &ledger.for_goal(PLANS));
    Ok(Scene { board: &board, audits, snapshot: &snapshot, ledger, elsewhere: None }.awaited())
}
