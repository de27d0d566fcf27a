//! Watches that keep nothing, and only say that it is time to read again.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, StreamExt};
use kube::{
    api::{ListParams, WatchParams},
    core::Request as Collection,
};
use serde::Deserialize;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    Kube,
    api::{Api, Stamped},
    failure::Failure,
};

const WATCH_SECONDS: u32 = 30;
const SILENCE_LIMIT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Dropping it ends them.
pub struct Wakeups {
    _watches: JoinSet<()>,
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    object: Stamped,
}

impl Kube {
    /// Rings `bell` at each change in a collection, or of its one object of the name beside it.
    pub fn wake_at_changes(&self, watched: Vec<(String, Option<&'static str>)>, bell: &Arc<Notify>) -> Wakeups {
        let watches = watched.into_iter().map(|(collection, name)| {
            let (api, bell) = (self.api.clone(), bell.clone());
            async move {
                loop {
                    // Whoever reads again meets the same failure, and tells of it.
                    let _ = follow(&api, &collection, name, &bell).await;
                    sleep(RETRY_AFTER).await;
                }
            }
        });
        Wakeups { _watches: watches.collect() }
    }
}

async fn follow(api: &Api, collection: &str, name: Option<&str>, bell: &Notify) -> Result<(), Failure> {
    let (collection, field_selector) = (Collection::new(collection), name.map(|name| format!("metadata.name={name}")));
    let list = ListParams { field_selector: field_selector.clone(), ..ListParams::default() }.limit(1);
    let mut reached = api.call::<Stamped>(collection.list_metadata(&list)?).await?.revision().0;
    // For what has changed since the last watch ended.
    bell.notify_one();
    let watch = WatchParams { field_selector, ..WatchParams::default() }.timeout(WATCH_SECONDS);
    loop {
        let mut lines = pin!(api.stream(collection.watch_metadata(&watch, &reached)?).await?.lines());
        while let Some(line) =
            timeout(SILENCE_LIMIT, lines.next()).await.map_err(|_| Failure::TimedOut(SILENCE_LIMIT))?
        {
            let event: Event = serde_json::from_str(&line.map_err(|error| Failure::Broken(error.to_string()))?)?;
            reached = event.object.revision().0;
            if event.r#type != "BOOKMARK" {
                bell.notify_one();
            }
        }
        sleep(RETRY_AFTER / 10).await;
    }
}
