//! Keeps a site up to date with its files, and keeps the last good graph while they are bad.

use std::{
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::Duration,
};

use refit_graph::Catalog;

use super::Site;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A load can fail for a cause that passes while the files stay as they are, such as a lack of descriptors.
const POLLS_BETWEEN_RETRIES: u32 = 30;

/// `stamp` gives a number that changes whenever the files do, and `load` reads them. Both may block.
pub struct Reloader<S, L> {
    site: Arc<Site>,
    stamp: S,
    load: L,
    /// The stamp at the last poll.
    seen: u64,
    /// The stamp at the last load, good or bad.
    tried: u64,
    failure: Option<Failure>,
}

struct Failure {
    cause: String,
    polls_since: u32,
}

/// How a reload has ended. After an error the graph from before is still served.
type Outcome = Result<(), String>;

impl<S: FnMut() -> u64, L: FnMut() -> Result<Catalog, String>> Reloader<S, L> {
    /// Fails if the first load does, since there is nothing to fall back on.
    pub fn start(mut stamp: S, mut load: L) -> Result<Self, String> {
        let seen = stamp();
        Ok(Self { site: Arc::new(Site::new(load()?)), stamp, load, seen, tried: seen, failure: None })
    }

    pub fn site(&self) -> Arc<Site> {
        Arc::clone(&self.site)
    }

    /// Polls, and reloads at once for each of `orders`, until their sender is dropped. It blocks.
    pub fn watch(mut self, orders: &Receiver<()>, mut report: impl FnMut(Outcome)) {
        loop {
            match orders.recv_timeout(POLL_INTERVAL) {
                Ok(()) => report(self.reload()),
                Err(RecvTimeoutError::Timeout) => self.poll().into_iter().for_each(&mut report),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Loads the files as they are now.
    pub fn reload(&mut self) -> Outcome {
        let stamp = (self.stamp)();
        let loaded = (self.load)();
        self.adopt(stamp, loaded)
    }

    /// Reloads files that have changed, and then stayed the same from the poll before to the end of the load: half of
    /// a checkout may have a release and lack its block. `None` if there is no news.
    pub fn poll(&mut self) -> Option<Outcome> {
        let stamp = (self.stamp)();
        let has_settled = std::mem::replace(&mut self.seen, stamp) == stamp;
        let has_changed = stamp != self.tried;
        let is_retry_due = self.failure.as_mut().is_some_and(Failure::count_poll);
        if !(has_settled && (has_changed || is_retry_due)) {
            return None;
        }

        let loaded = (self.load)();
        if (self.stamp)() != stamp {
            return None;
        }
        let known_cause = self.failure.take().filter(|_| !has_changed).map(|failure| failure.cause);
        Some(self.adopt(stamp, loaded)).filter(|outcome| known_cause.is_none_or(|cause| *outcome != Err(cause)))
    }

    fn adopt(&mut self, stamp: u64, loaded: Result<Catalog, String>) -> Outcome {
        let outcome = loaded.map(|catalog| self.site.publish(catalog)).inspect_err(|_| self.site.mark_stale());
        self.failure = outcome.clone().err().map(|cause| Failure { cause, polls_since: 0 });
        self.tried = stamp;
        outcome
    }
}

impl Failure {
    /// Whether it is time to try again.
    fn count_poll(&mut self) -> bool {
        self.polls_since = self.polls_since.saturating_add(1);
        self.polls_since >= POLLS_BETWEEN_RETRIES
    }
}
