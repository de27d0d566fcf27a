//! Which route calls take, and the search for another when that one fails.
//!
//! A failure begins an outage, and any answer ends it. During one, failing calls have all routes probed in the
//! background, and the first that is ready becomes the current one. Only the first round of probes is waited for, so
//! that dead detours do not slow every call while the whole API is down.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use kube::Config;
use refit_remote::WayIn;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, timeout_at},
};

use crate::{
    direct::{Endpoint, for_any_api_server},
    failure::Failure,
    route::Route,
};

/// Within a call's deadline, so that a request that never left is known as such.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// Behind a jump host, direct connections are often dropped without a word.
const CONNECT_TIMEOUT_WITH_DETOURS: Duration = Duration::from_secs(3);
/// A probe may have to log in to its host.
const PROBE_DEADLINE: Duration = Duration::from_secs(20);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// How long calls wait for probes, once the API has been reached at all.
const PATIENCE: Duration = Duration::from_secs(5);
const DIRECT: usize = 0;

pub struct Routes {
    config: Config,
    way_in: Arc<dyn WayIn>,
    state: watch::Sender<State>,
    /// Aborted on drop.
    probes: Mutex<JoinSet<()>>,
}

struct State {
    /// Only grows.
    known: Vec<Known>,
    current: usize,
    /// During an outage, until when calls wait for a route to be found.
    waiting_until: Option<Instant>,
    ever_answered: bool,
}

struct Known {
    route: Arc<Route>,
    probing: bool,
    /// When its last probe failed, and how.
    failed: Option<(Instant, String)>,
}

impl Known {
    fn new(route: Route) -> Self {
        Self { route: Arc::new(route), probing: false, failed: None }
    }
}

impl Routes {
    pub fn new(config: Config, way_in: Arc<dyn WayIn>) -> Self {
        let known = vec![Known::new(Route::direct(config.clone(), CONNECT_TIMEOUT))];
        let state = watch::Sender::new(State { known, current: DIRECT, waiting_until: None, ever_answered: false });
        Self { config, way_in, state, probes: Mutex::default() }
    }

    /// The kubeconfig's own address, as `host` sees it.
    pub fn add_host(&self, host: String) {
        let url = &self.config.cluster_url;
        let address = url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("http") { 80 } else { 443 });
        self.add(self.config.clone(), Endpoint { host, address, port });
    }

    pub fn add_api_server(&self, endpoint: Endpoint) {
        self.add(for_any_api_server(self.config.clone()), endpoint);
    }

    fn add(&self, config: Config, endpoint: Endpoint) {
        if self.way_in.needs_the_api() {
            return;
        }
        self.state.send_modify(|state| {
            if state.known.iter().any(|known| known.route.detour.as_ref() == Some(&endpoint)) {
                return;
            }
            if let [only] = &mut state.known[..] {
                *only = Known::new(Route::direct(self.config.clone(), CONNECT_TIMEOUT_WITH_DETOURS));
            }
            state.known.push(Known::new(Route::detour(config, self.way_in.clone(), endpoint)));
            // A new route is worth waiting for again.
            state.waiting_until = None;
        });
    }

    pub fn current(&self) -> Arc<Route> {
        self.state.borrow().current_route().clone()
    }

    pub fn note_answer(&self, route: &Arc<Route>) {
        self.state.send_modify(|state| {
            if Arc::ptr_eq(state.current_route(), route) {
                state.settle_on(state.current);
            }
        });
    }

    /// Another route than the one that has just failed, if one is ready.
    pub async fn instead_of(&self, failed: &Arc<Route>) -> Option<Arc<Route>> {
        let mut deadline = None;
        self.state.send_modify(|state| {
            if state.known.len() > 1 && Arc::ptr_eq(state.current_route(), failed) {
                deadline = Some(self.search(state));
            }
        });
        if let Some(deadline) = deadline {
            let mut changes = self.state.subscribe();
            let ended = changes.wait_for(|state| state.waiting_until.is_none_or(|until| until <= Instant::now()));
            // However the wait ends, the current route tells the result.
            let _ = timeout_at(deadline, ended).await;
        }
        Some(self.current()).filter(|current| !Arc::ptr_eq(current, failed))
    }

    /// Adds what became of the direct route, or if that is the one that `failed`, of a detour.
    pub fn explain(&self, failed: &Route, failure: Failure) -> Failure {
        let state = self.state.borrow();
        let (direct, detours) = state.known.split_at(DIRECT + 1);
        let others = if failed.detour.is_some() { direct } else { detours };
        let Some((_, other)) = others.iter().find_map(|known| known.failed.as_ref()) else { return failure };
        let both = format!("{}; {other}", failed.describe(&failure));
        match failure {
            Failure::NotTaken(_) => Failure::NotTaken(both),
            Failure::Broken(_) | Failure::TimedOut(_) => Failure::Broken(both),
            answered => answered,
        }
    }

    /// Starts the probes that are due, and returns until when to wait for them. The route that failed is among them,
    /// since one slow request is no reason to leave it.
    fn search(&self, state: &mut State) -> Instant {
        let is_first_round = state.waiting_until.is_none();
        let mut probes = self.probes.lock().unwrap_or_else(PoisonError::into_inner);
        while probes.try_join_next().is_some() {}
        for (index, known) in state.known.iter_mut().enumerate() {
            let has_rested = known.failed.as_ref().is_none_or(|(at, _)| at.elapsed() >= PROBE_INTERVAL);
            if !known.probing && (is_first_round || has_rested) {
                known.probing = true;
                probes.spawn(probe(known.route.clone(), index, self.state.clone()));
            }
        }
        let patience = if state.ever_answered { PATIENCE } else { PROBE_DEADLINE };
        *state.waiting_until.get_or_insert(Instant::now() + patience)
    }
}

impl State {
    fn current_route(&self) -> &Arc<Route> {
        &self.known[self.current].route
    }

    fn settle_on(&mut self, index: usize) {
        (self.current, self.waiting_until, self.ever_answered) = (index, None, true);
    }
}

async fn probe(route: Arc<Route>, index: usize, state: watch::Sender<State>) {
    // Credentials that are no good cannot even ask, and the call itself should get to say so.
    let failure = route.ready_within(PROBE_DEADLINE).await.err().filter(|failure| failure.code() != Some(401));
    state.send_modify(|state| {
        state.known[index].probing = false;
        state.known[index].failed = failure.as_ref().map(|failure| (Instant::now(), route.describe(failure)));
        if state.waiting_until.is_none() {
            return;
        }
        if failure.is_none() {
            state.settle_on(index);
        } else if state.known.iter().all(|known| !known.probing) {
            state.waiting_until = Some(Instant::now());
        }
    });
}
