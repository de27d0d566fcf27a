//! Keeps the page's overview of a live cluster fresh.

use std::{cell::RefCell, convert::Infallible, time::Duration};

use jiff::Timestamp;
use refit_model::{Flavor, Version, text::chain, version::VersionRequest};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use super::Board;
use crate::{
    cli::UiArgs,
    live::Live,
    sight::{Offer, Sight},
    view::{screen::Overview, status::State},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const ASK_FOR_RELEASES_EVERY: Duration = Duration::from_secs(3600);

pub struct Watch<'a> {
    pub live: &'a Live,
    pub args: &'a UiArgs,
    pub board: &'a Board,
    /// Rung when a diagnosis is due: at first, and when the state or the failures have changed.
    pub diagnosis_due: &'a Notify,
}

impl Watch<'_> {
    pub async fn keep(&self) -> Infallible {
        let (oldest, releases) = (watch::Sender::new(None), RefCell::default());
        tokio::select! {
            never = self.keep_looking(&oldest, &releases) => never,
            never = self.keep_asking(oldest.subscribe(), &releases) => never,
        }
    }

    async fn keep_looking(
        &self,
        oldest: &watch::Sender<Option<Version>>,
        releases: &RefCell<Vec<Offer>>,
    ) -> Infallible {
        let (cluster, mut knows_the_past, mut standing) = (&self.live.cluster, false, None);
        self.diagnosis_due.notify_one();
        loop {
            match Sight::of_cluster(self.live, cluster.watch_nodes()).await {
                Ok(mut sight) => {
                    if sight.status.state != State::ApiUnavailable && !std::mem::replace(&mut knows_the_past, true) {
                        sight.add_past(cluster).await;
                    }
                    if sight.status.follows_releases() {
                        oldest.send_if_modified(|old| old.take().is_some());
                    } else if let Some(kubelet) = sight.status.kubelets.keys().next() {
                        oldest.send_if_modified(|old| old.replace(kubelet.clone()).as_ref() != Some(kubelet));
                    }
                    if sight.offers.is_empty() {
                        sight.offers = releases.borrow().clone();
                    }
                    let failed_nodes = sight.nodes.nodes.values().filter(|it| it.config.has_failed()).count();
                    let now = (sight.status.gist(), failed_nodes);
                    // An upgrade takes the API away now and then.
                    if sight.status.state != State::ApiUnavailable
                        && standing.replace(now).is_some_and(|before| before != now)
                    {
                        self.diagnosis_due.notify_one();
                    }
                    self.show(Overview::of(&sight));
                }
                Err(error) => self.board.change(|screen| screen.trouble = Some(chain(error.as_ref()))),
            }
            sleep(LOOK_EVERY).await;
        }
    }

    fn show(&self, overview: Overview) {
        self.board.change(|screen| {
            let before = screen.overview.take();
            screen.overview = Some(before.into_iter().fold(overview, |it, before| it.after(before, Timestamp::now())));
            screen.trouble = None;
        });
    }

    /// For a cluster that lists no updates: the newest patch of its minor, and of the next, that the artifacts have.
    async fn keep_asking(
        &self,
        mut oldest: watch::Receiver<Option<Version>>,
        releases: &RefCell<Vec<Offer>>,
    ) -> Infallible {
        loop {
            let (running, mut found) = (oldest.borrow_and_update().clone(), Vec::new());
            // For k3s and RKE2 a mirror cannot tell, and upstream would be asked in its place.
            let may_ask = |it: &&Version| {
                it.flavor() == Flavor::Kubernetes || !self.args.artifacts.source(it.flavor()).is_mirror()
            };
            for (running, step) in running.iter().filter(may_ask).flat_map(|running| [(running, 1), (running, 0)]) {
                let request =
                    VersionRequest::NewestPatch { major: running.major, minor: running.minor.saturating_add(step) };
                // That minor may not exist yet, and an air gap has no upstream.
                let newest =
                    self.args.artifacts.source(running.flavor()).resolve(running.flavor(), &request).await.ok();
                found.extend(
                    newest.filter(|it| it > running).map(|it| Offer { version: it.to_string(), warning: None }),
                );
            }
            releases.replace(found);
            let _ = timeout(ASK_FOR_RELEASES_EVERY, oldest.changed()).await;
        }
    }
}
