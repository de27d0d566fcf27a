//! Copies of the cluster's objects, kept current by listing and then watching.
//!
//! Each watch lasts only seconds, and the next goes on where it ended. So silence beyond a watch's end gives a dead
//! connection away, where a long watch on a quiet kind would look just the same dead or alive.

use std::{collections::BTreeMap, marker::PhantomData, pin::pin, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, StreamExt};
use kube::{
    api::WatchParams,
    core::{Request as Collection, Status},
};
use refit_engine::world::ReadError;
use refit_model::{Snapshot, text::chain};
use serde::Deserialize;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};

use super::{
    budget::Budgets,
    interner::Interner,
    kind::{Kind, Object},
    list::list,
    node::Nodes,
    pod::Pods,
    workload::{DaemonSets, ReplicaSets, StatefulSets},
};
use crate::{
    api::{Api, Stamped},
    failure::Failure,
};

const WATCH_SECONDS: u32 = 5;
/// Nothing marks the end of the events that a watch replays, so a short watch that runs to its end stands for that.
const CATCH_UP_SECONDS: u32 = 1;
const SILENCE_LIMIT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 3);
const ATTEMPT_INTERVAL: Duration = Duration::from_millis(500);

pub struct Mirrors {
    state: watch::Sender<State>,
    /// Aborted on drop.
    tasks: JoinSet<()>,
}

#[derive(Default)]
struct State {
    objects: Snapshot,
    /// By kind. `None` until its first list has ended, one way or the other.
    health: BTreeMap<&'static str, Option<Result<(), ReadError>>>,
}

impl State {
    fn problem(&self) -> Option<&ReadError> {
        let problems = self.health.values().flatten().filter_map(|health| health.as_ref().err());
        problems.max_by_key(|problem| matches!(problem, ReadError::Refused(_)))
    }
}

impl Mirrors {
    pub fn of_nodes(api: &Arc<Api>) -> Self {
        let mut mirrors = Self { state: watch::Sender::default(), tasks: JoinSet::new() };
        mirrors.add::<Nodes>(api);
        mirrors
    }

    pub fn start(api: &Arc<Api>) -> Self {
        let mut mirrors = Self::of_nodes(api);
        mirrors.add::<Pods>(api);
        mirrors.add::<DaemonSets>(api);
        mirrors.add::<ReplicaSets>(api);
        mirrors.add::<StatefulSets>(api);
        mirrors.add::<Budgets>(api);
        mirrors
    }

    fn add<K: Kind>(&mut self, api: &Arc<Api>) {
        self.state.send_modify(|state| state.health.extend([(K::plural(), None)]));
        let mirror = Mirror::<K> {
            api: api.clone(),
            state: self.state.clone(),
            interner: Interner::default(),
            kind: PhantomData,
        };
        self.tasks.spawn(mirror.run());
    }

    /// Waits for the first lists, but for no mirror that has fallen behind.
    pub async fn snapshot(&self) -> Result<Snapshot, ReadError> {
        let mut changes = self.state.subscribe();
        let state = changes
            .wait_for(|state| state.problem().is_some() || state.health.values().all(Option::is_some))
            .await
            .map_err(|closed| ReadError::Unavailable(closed.to_string()))?;
        state.problem().cloned().map_or_else(|| Ok(state.objects.clone()), Err)
    }
}

struct Mirror<K> {
    api: Arc<Api>,
    state: watch::Sender<State>,
    interner: Interner,
    kind: PhantomData<fn() -> K>,
}

#[derive(Deserialize)]
#[serde(bound = "", tag = "type", content = "object", rename_all = "UPPERCASE")]
enum Event<K: Kind> {
    Added(Object<K>),
    Modified(Object<K>),
    Deleted(Object<K>),
    Bookmark(Stamped),
    Error(Box<Status>),
}

impl<K: Kind> Mirror<K> {
    async fn run(mut self) {
        loop {
            let next_attempt = Instant::now() + ATTEMPT_INTERVAL;
            let listed = self.list().await;
            self.report("listing", listed.as_ref().err());
            if let Ok(resource_version) = listed {
                self.follow(resource_version).await;
            }
            sleep_until(next_attempt).await;
        }
    }

    /// Returns when only a new list can help.
    async fn follow(&mut self, mut reached: String) {
        let mut seconds = WATCH_SECONDS;
        loop {
            let next_attempt = Instant::now() + ATTEMPT_INTERVAL;
            let failure = self.watch(&mut reached, seconds).await.err();
            self.report("watching", failure.as_ref());
            seconds = match failure {
                Some(Failure::Unreadable(_)) => return,
                Some(expired) if expired.code() == Some(410) => return,
                Some(_) => CATCH_UP_SECONDS,
                None => WATCH_SECONDS,
            };
            sleep_until(next_attempt).await;
        }
    }

    fn report(&self, verb: &str, failure: Option<&Failure>) {
        let health = failure.map_or(Ok(()), |failure| Err(failure.of_read(&format!("{verb} {}", K::plural()))));
        self.state.send_modify(|state| state.health.extend([(K::plural(), Some(health))]));
    }

    async fn list(&mut self) -> Result<String, Failure> {
        let listing = list::<K>(&self.api, None).await?;
        self.state.send_modify(|state| K::replace_all(listing.objects, &mut state.objects));
        Ok(listing.resource_version)
    }

    async fn watch(&mut self, reached: &mut String, seconds: u32) -> Result<(), Failure> {
        let request = Collection::new(K::PATH).watch(&WatchParams::default().timeout(seconds), reached)?;
        let mut lines = pin!(self.api.stream(request).await?.lines());
        loop {
            match timeout(SILENCE_LIMIT, lines.next()).await {
                Ok(Some(Ok(line))) => *reached = self.apply(&line)?,
                Ok(Some(Err(error))) => {
                    return Err(Failure::Broken(format!("the connection broke: {}", chain(&error))));
                }
                Ok(None) => return Ok(()),
                Err(_) => {
                    self.api.drop_connections();
                    return Err(Failure::TimedOut(SILENCE_LIMIT));
                }
            }
        }
    }

    /// Returns the event's resource version.
    fn apply(&mut self, line: &str) -> Result<String, Failure> {
        let event = serde_json::from_str(line).map_err(|error| match error.is_eof() {
            true => Failure::Broken("the connection ended within an event".to_owned()),
            false => error.into(),
        })?;
        match event {
            Event::<K>::Added(object) | Event::Modified(object) => {
                let reached = object.metadata.resource_version.clone();
                self.state.send_modify(|state| K::put(object, &mut state.objects, &mut self.interner));
                Ok(reached)
            }
            Event::Deleted(object) => {
                let reached = object.metadata.resource_version.clone();
                self.state.send_modify(|state| K::remove(object, &mut state.objects));
                Ok(reached)
            }
            Event::Bookmark(bookmark) => Ok(bookmark.revision().0),
            Event::Error(status) => Err(Failure::Answered(status)),
        }
    }
}
