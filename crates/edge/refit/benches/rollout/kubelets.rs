//! The kubelets of all nodes: they start and stop pods in the drawn times, and count what is available.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::workload::{NAMESPACE, POD_START, POD_STOP, Workload};

#[derive(Clone)]
pub struct Kubelets {
    client: Client,
    workload: Workload,
    pub seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
pub struct Seen {
    /// Until then, pods start at once.
    pub has_begun: bool,
    /// The app and node of each pod that is available, by UID.
    available: BTreeMap<String, (String, String)>,
    available_by_app: BTreeMap<String, usize>,
    started: BTreeSet<String>,
    stopped: BTreeSet<String>,
    /// How many of its pods each app has started since the beginning, and how many it has stopped.
    turns: BTreeMap<String, [u32; 2]>,
}

impl Seen {
    pub fn available(&self) -> usize {
        self.available.len()
    }

    pub fn evictions(&self) -> u32 {
        self.turns.values().map(|[_, stopped]| stopped).sum()
    }

    pub fn available_of(&self, app: &str) -> usize {
        self.available_by_app.get(app).copied().unwrap_or(0)
    }

    /// With how many pods each has available in the cluster.
    pub fn apps_on(&self, node: &str) -> BTreeMap<String, usize> {
        let apps = self.available.values().filter(|(_, own)| own == node);
        apps.map(|(app, _)| (app.clone(), self.available_of(app))).collect()
    }

    fn turn(&mut self, app: &str, which: usize) -> u32 {
        let turn = &mut self.turns.entry(app.to_owned()).or_default()[which];
        *turn += 1;
        *turn
    }
}

impl Kubelets {
    pub fn new(client: Client, workload: Workload) -> Self {
        Self { client, workload, seen: Arc::default() }
    }

    pub async fn run(self) {
        let config = watcher::Config::default().fields("spec.nodeName!=");
        let mut pods =
            watcher(Api::<Pod>::all(self.client.clone()), config).default_backoff().applied_objects().boxed();
        while let Some(pod) = pods.next().await {
            pod.into_iter().for_each(|pod| self.note(pod));
        }
    }

    fn note(&self, pod: Pod) {
        let (seen, uid, workload) = (&mut *self.seen.lock().unwrap(), pod.uid().unwrap(), self.workload);
        let node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).unwrap();
        let app = pod.labels().get("app").filter(|_| pod.namespace().unwrap() == NAMESPACE).cloned();
        let is_running = pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Running"));
        if pod.metadata.deletion_timestamp.is_some() {
            if let Some((app, _)) = seen.available.remove(&uid) {
                *seen.available_by_app.entry(app).or_default() -= 1;
            }
            if seen.stopped.insert(uid) {
                let time = app.map(|app| workload.draw(POD_STOP, (&app, seen.turn(&app, 1))));
                tokio::spawn(self.clone().stop(pod, time.unwrap_or_default()));
            }
        } else if is_running {
            if let Some(app) = app.filter(|app| seen.available.insert(uid, (app.clone(), node)).is_none()) {
                *seen.available_by_app.entry(app).or_default() += 1;
            }
        } else if seen.started.insert(uid) {
            match app {
                Some(app) => {
                    let time = seen.has_begun.then(|| workload.draw(POD_START, (&app, seen.turn(&app, 0))));
                    tokio::spawn(self.clone().start(pod, time.unwrap_or_default()))
                }
                None => tokio::spawn(self.clone().work(pod, workload.step(&node))),
            };
        }
    }

    async fn start(self, pod: Pod, time: Duration) {
        sleep(time).await;
        self.report(&pod, "Running", json!({"running": {}})).await;
    }

    /// A pod of refit's: the node's step, or one that only pulls the image and cannot start.
    async fn work(self, pod: Pod, step: Duration) {
        if pod.owner_references().iter().all(|owner| owner.kind != "Job") {
            return self.report(&pod, "Failed", json!({"terminated": {"exitCode": 128, "reason": "StartError"}})).await;
        }
        tokio::join!(self.report(&pod, "Running", json!({"running": {}})), sleep(step));
        self.report(&pod, "Succeeded", json!({"terminated": {"exitCode": 0, "reason": "Completed"}})).await;
    }

    async fn stop(self, pod: Pod, time: Duration) {
        sleep(time).await;
        let own = Preconditions { uid: pod.uid(), resource_version: None };
        let (api, name) = (self.beside(&pod), pod.name_any());
        let at_once = DeleteParams::default().grace_period(0).preconditions(own);
        insist(|| api.delete(&name, &at_once)).await;
    }

    async fn report(&self, pod: &Pod, phase: &str, state: Value) {
        let (container, is_ready) = (&pod.spec.as_ref().unwrap().containers[0], phase == "Running");
        let patch = Patch::Merge(json!({
            "metadata": {"uid": pod.uid()},
            "status": {
                "phase": phase,
                "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}],
                "containerStatuses": [{
                    "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
                    "ready": is_ready, "state": state,
                }],
            },
        }));
        let (api, name, params) = (self.beside(pod), pod.name_any(), PatchParams::default());
        insist(|| api.patch_status(&name, &params, &patch)).await;
    }

    fn beside(&self, pod: &Pod) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &pod.namespace().unwrap())
    }
}

/// Until it is done, or its pod is gone or replaced.
async fn insist<T, F: Future<Output = kube::Result<T>>>(call: impl Fn() -> F) {
    loop {
        match call().await.map(drop) {
            Ok(()) => return,
            Err(kube::Error::Api(status)) if [404, 409, 422].contains(&status.code) => return,
            Err(_) => sleep(Duration::from_millis(200)).await,
        }
    }
}
