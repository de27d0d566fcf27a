//! What the operator tells: lines in its log, and Events in the cluster.

use std::{cell::RefCell, path::PathBuf, sync::Arc};

use jiff::Timestamp;
use refit_cluster::{CLUSTER_VERSION, Kube};
use refit_engine::Event;
use refit_model::{progress::Progress, text::printable};
use refit_release::VersionObject;
use refit_suc::Notice;
use serde_json::{Value, json};

use super::admin::Metrics;
use crate::view::{self, progress::Log};

/// While the API is away. Later ones are only logged.
const MAX_UNSENT: usize = 200;
const MAX_MESSAGE_CHARS: usize = 1000;

pub struct Notices<'a> {
    cluster: &'a Kube,
    component: String,
    metrics: Arc<Metrics>,
    log: RefCell<Log>,
    unsent: RefCell<Vec<Value>>,
    /// What the engine has said since it was last asked.
    news: RefCell<Vec<Event>>,
}

impl<'a> Notices<'a> {
    pub fn new(cluster: &'a Kube, component: &str, metrics: Arc<Metrics>) -> Self {
        let log = Log::new(PathBuf::new(), true).into();
        Self {
            cluster,
            component: component.to_owned(),
            metrics,
            log,
            unsent: RefCell::default(),
            news: RefCell::default(),
        }
    }

    pub fn log(&self, event: Event) {
        let is_trouble = matches!(event, Event::Failed(_) | Event::Warning(_) | Event::HostStalled { .. });
        for (_, line) in self.log.borrow_mut().lines(event) {
            if is_trouble { view::warning(line.trim_start_matches("warning: ")) } else { view::note(&line) }
        }
    }

    pub fn of_engine(&self, event: Event) {
        self.metrics.count(&event);
        if matches!(event, Event::NodeDone { .. } | Event::BackedUp(_) | Event::Failed(_)) {
            self.news.borrow_mut().push(event.clone());
        }
        self.log(event);
    }

    pub fn take_news(&self) -> Vec<Event> {
        self.news.take()
    }

    pub fn progress(&self) -> Progress {
        self.log.borrow().progress().clone()
    }

    pub fn of_start(&self, node: &str, holder: &str) {
        let subject = json!({"apiVersion": "v1", "kind": "Node", "name": node, "uid": node});
        self.add(subject, Notice { is_warning: false, reason: "Started", message: format!("{holder} has started") });
    }

    pub fn of_version(&self, version: &VersionObject, is_warning: bool, reason: &'static str, message: String) {
        let (api_version, uid) = (&version.api_version, &version.metadata.uid);
        let subject = json!({"apiVersion": api_version, "kind": "ClusterVersion", "name": CLUSTER_VERSION, "uid": uid});
        self.add(subject, Notice { is_warning, reason, message });
    }

    /// `subject` is an object reference.
    pub fn add(&self, subject: Value, Notice { is_warning, reason, message }: Notice) {
        let text = |key: &str| subject[key].as_str().unwrap_or_default();
        let line = format!("{} {}: {message}", text("kind"), text("name"));
        if is_warning {
            view::warning(&line)
        } else {
            view::note(&line)
        }
        let (now, mut unsent) = (Timestamp::now(), self.unsent.borrow_mut());
        let seen = now.strftime("%FT%TZ").to_string();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": format!("{}.{:x}", text("name"), now.as_nanosecond()),
                "namespace": subject["namespace"].as_str().unwrap_or("default"),
            },
            "involvedObject": subject,
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": String::from_iter(printable(&message).chars().take(MAX_MESSAGE_CHARS)),
            "source": {"component": self.component},
            "firstTimestamp": seen,
            "lastTimestamp": seen,
            "count": 1,
        });
        if unsent.len() < MAX_UNSENT {
            unsent.push(event);
        }
    }

    /// Each is tried once. The log has them all.
    pub async fn send(&self) {
        for event in self.unsent.take() {
            let events =
                format!("/api/v1/namespaces/{}/events", event["metadata"]["namespace"].as_str().unwrap_or_default());
            let _ = self.cluster.create(&events, &event).await;
        }
    }
}
