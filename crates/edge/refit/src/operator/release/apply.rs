//! Writes a release's objects, and sees how they stand.

use std::{cell::RefCell, collections::HashMap};

use futures::{StreamExt, stream};
use refit_cluster::Rejection;
use refit_model::{Digest, dossier::ObjectId, history::RELEASE_ANNOTATION};
use refit_release::{Awaited, Intent, Manifest, Payload, Spec};
use serde_json::Value;

use crate::{version::Versions, view};

const COMPONENTS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Pass {
    pub done: usize,
    pub awaited: Vec<Awaited>,
    /// Deleted, and still there.
    pub lingering: Vec<ObjectId>,
}

pub struct Applier<'a> {
    versions: Versions<'a>,
    /// By group and object: what was sent, and what the object then was. While both are the same, nothing is written.
    written: RefCell<HashMap<String, [Digest; 2]>>,
}

impl<'a> Applier<'a> {
    pub fn new(versions: Versions<'a>) -> Self {
        Self { versions, written: RefCell::default() }
    }

    /// One look at the level that is being applied. It waits for nothing.
    pub async fn update(&self, payload: &Payload, level: u32, spec: &Spec) -> Pass {
        let passes = payload.components(level).map(|it| self.update_component(it, &payload.metadata.version, spec));
        let add = async |mut all: Pass, one: Pass| {
            all.done += one.done;
            all.awaited.extend(one.awaited);
            all
        };
        stream::iter(passes).buffered(COMPONENTS_AT_ONCE).fold(Pass::default(), add).await
    }

    async fn update_component(&self, manifests: &[Manifest], release: &str, spec: &Spec) -> Pass {
        let mut pass = Pass::default();
        for manifest in manifests {
            if spec.leaves_alone(manifest) {
                pass.done += 1;
                continue;
            }
            // A Job runs once, so all before it must be ready.
            if manifest.is_job() && !pass.awaited.is_empty() {
                break;
            }
            let (awaited, stops) = match self.reconcile(manifest, release).await {
                Ok(awaited) => (awaited, manifest.is_barrier()),
                Err(rejection) => (Some(refused(manifest, rejection)), true),
            };
            let Some(awaited) = awaited else {
                pass.done += 1;
                continue;
            };
            pass.awaited.push(awaited);
            if stops {
                break;
            }
        }
        pass
    }

    /// Undoes drift in levels that are finished. No Job runs again, and nothing is deleted again.
    pub async fn keep(&self, payload: &Payload, levels: impl Iterator<Item = u32>, spec: &Spec) -> Pass {
        let (mut pass, release) = (Pass::default(), &payload.metadata.version);
        let manifests = levels.flat_map(|level| payload.components(level)).flatten();
        for manifest in manifests.filter(|it| !it.is_job() && !spec.leaves_alone(it) && !payload.discards(it)) {
            if manifest.intent == Intent::Delete {
                let live = self.versions.cluster.live_object(&self.body(manifest, release)).await;
                let lingers = live.is_ok_and(|live| live.is_some_and(|live| is_going(&live)));
                pass.lingering.extend((lingers && !payload.recreates(manifest)).then(|| manifest.id.clone()));
                continue;
            }
            match self.reconcile(manifest, release).await {
                Ok(awaited) => pass.awaited.extend(awaited.filter(|it| it.is_failure)),
                Err(rejection) => {
                    let is_passing = rejection.is_passing();
                    pass.awaited.push(refused(manifest, rejection));
                    if is_passing {
                        break;
                    }
                }
            }
        }
        pass
    }

    /// The server's verdict, with nothing stored.
    pub async fn try_out(&self, manifest: &Manifest, release: &str) -> Result<(), Rejection> {
        let (cluster, body) = (self.versions.cluster, self.body(manifest, release));
        let tried = async {
            if manifest.intent == Intent::CreateOnly && cluster.live_object(&body).await?.is_some() {
                return Ok(());
            }
            match cluster.impose(&body, true).await {
                Err(rejection) if manifest.is_job() && is_immutable(&rejection) => Ok(()),
                outcome => outcome.map(drop),
            }
        };
        tried.await.map_err(|rejection| worded(manifest, rejection))
    }

    /// Whether the cluster lacks it, or has another spec for it.
    pub async fn is_new(&self, manifest: &Manifest) -> bool {
        let (cluster, body) = (self.versions.cluster, self.body(manifest, ""));
        match (cluster.live_object(&body).await, cluster.impose(&body, true).await) {
            (Ok(Some(live)), Ok(tried)) => live["spec"] != tried["spec"],
            _ => true,
        }
    }

    async fn reconcile(&self, manifest: &Manifest, release: &str) -> Result<Option<Awaited>, Rejection> {
        let (cluster, body) = (self.versions.cluster, self.body(manifest, release));
        let live = match (manifest.intent, cluster.live_object(&body).await?) {
            (Intent::Delete, Some(live)) if !is_going(&live) => return cluster.withdraw(&live).await.map(|()| None),
            (Intent::Delete, _) => return Ok(None),
            (Intent::CreateOnly, Some(live)) => live,
            (_, Some(live)) if is_going(&live) => live,
            (_, Some(live)) if manifest.is_job() && live["metadata"]["annotations"][RELEASE_ANNOTATION] != release => {
                return self.succeed_job(manifest, &body, &live).await;
            }
            (_, live) => self.write(manifest, &body, live).await?,
        };
        Ok(manifest.awaited(&live))
    }

    /// An earlier release's Job counts if it is the same and has not failed. Any other is replaced, once it has ended.
    async fn succeed_job(&self, manifest: &Manifest, body: &Value, old: &Value) -> Result<Option<Awaited>, Rejection> {
        let (cluster, standing) = (self.versions.cluster, manifest.awaited(old));
        if standing.as_ref().is_none_or(|it| !it.is_failure) {
            match cluster.impose(body, false).await {
                Err(rejection) if is_immutable(&rejection) => {}
                outcome => return outcome.map(|live| manifest.awaited(&live)),
            }
            if let Some(running) = standing {
                let message = format!("{} of an earlier release has not ended; delete it to go on", manifest.id);
                return Ok(Some(Awaited { message, ..running }));
            }
        }
        cluster.withdraw(old).await.map(|()| Some(Awaited::of(manifest, "JobRunning", String::new())))
    }

    async fn write(&self, manifest: &Manifest, body: &Value, live: Option<Value>) -> Result<Value, Rejection> {
        let (key, sent) = (format!("{} {}", manifest.group(), manifest.id), Digest::of(body.to_string().as_bytes()));
        let (last, found) = (self.written.borrow().get(&key).copied(), live.as_ref().map(fingerprint));
        if let Some(live) = live.filter(|_| last == found.map(|found| [sent, found])) {
            return Ok(live);
        }
        let applied = self.versions.cluster.impose(body, false).await?;
        let now = fingerprint(&applied);
        if last.is_some_and(|[before, _]| before == sent) && found != Some(now) && !manifest.is_job() {
            view::note(&format!("{} had drifted from its release, and is repaired", manifest.id));
        }
        self.written.borrow_mut().insert(key, [sent, now]);
        Ok(applied)
    }

    fn body(&self, manifest: &Manifest, release: &str) -> Value {
        let mut body = manifest.body(release);
        if manifest.is_operator() {
            body["apiVersion"] = self.versions.group.api_version().into();
        } else if manifest.is_of_machines() {
            body["apiVersion"] = format!("{}/v1", self.versions.group.machines()).into();
        }
        body
    }
}

/// Of all that a write of the manifest could change.
fn fingerprint(live: &Value) -> Digest {
    let metadata = ["uid", "labels", "annotations", "finalizers", "ownerReferences"].map(|key| &live["metadata"][key]);
    let rest = live.as_object().into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"));
    Digest::of(serde_json::json!([metadata, Vec::from_iter(rest)]).to_string().as_bytes())
}

fn is_going(live: &Value) -> bool {
    live["metadata"]["deletionTimestamp"].is_string()
}

fn is_immutable(rejection: &Rejection) -> bool {
    rejection.reason == Rejection::INVALID && rejection.message.contains("immutable")
}

fn worded(manifest: &Manifest, rejection: Rejection) -> Rejection {
    let message = match rejection.reason {
        Rejection::FORBIDDEN if rejection.message.contains(" cannot ") => {
            "the operator may not write it; `refit install --apply-releases` lets it".to_owned()
        }
        Rejection::INVALID if manifest.is_secret() && !is_immutable(&rejection) => {
            "it is invalid; the server's words may quote it, so see them with `kubectl apply --dry-run=server`"
                .to_owned()
        }
        _ => rejection.message,
    };
    Rejection { message, ..rejection }
}

fn refused(manifest: &Manifest, rejection: Rejection) -> Awaited {
    let (rejection, id) = (worded(manifest, rejection), &manifest.id);
    let message = format!("Could not update {} {:?}: {}", id.kind.to_lowercase(), id.path(), rejection.message);
    Awaited::of(manifest, rejection.reason, message).failing_if(!rejection.is_passing())
}
