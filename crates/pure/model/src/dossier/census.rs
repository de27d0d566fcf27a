//! Every pod of a cluster as a small record. As trees, those of a large cluster would take gigabytes.

use std::{
    collections::{BTreeMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use super::{Container, Object, Place, Pod, needs::needs, records, time::instant};
use crate::{
    labels::{Labels, Shared},
    placement::Needs,
    pod::{self, ObjectName},
};

#[derive(Clone, Debug, Default)]
pub struct Census {
    residents: BTreeMap<ObjectName, Resident>,
    names: HashSet<Shared>,
    labels: HashSet<Labels>,
    needs: HashSet<Arc<Needs>>,
}

#[derive(Clone, Debug, Default)]
pub struct Resident {
    pub pod: pod::Pod,
    /// Empty while it waits for one.
    pub node: Shared,
    pub needs: Arc<Needs>,
    /// The names of its PersistentVolumeClaims.
    pub claims: Box<[Shared]>,
    /// Why it is not Ready, if that is more than being new: `CrashLoopBackOff`, `Unschedulable`.
    pub trouble: Option<Shared>,
    pub startup: Option<Startup>,
    pub place: Place,
}

/// How long a container took to start, beside how long its liveness probe would have waited.
#[derive(Clone, Debug)]
pub struct Startup {
    pub container: Shared,
    /// It was still not ready after this many seconds.
    pub took_over: u32,
    pub killed_after: u32,
}

impl Census {
    /// Finished pods are left out: they hold nothing, and no drain waits for them.
    pub fn add(&mut self, object: &Object) {
        let mut pod = records::pod(object);
        if pod.is_finished() {
            return;
        }
        pod.name.namespace = share(&mut self.names, pod.name.namespace);
        pod.labels = share(&mut self.labels, pod.labels);
        if let Some(controller) = &mut pod.controller {
            let name = share(&mut self.names, controller.name.name.clone());
            controller.name = ObjectName::new(pod.name.namespace.clone(), name);
        }
        let claims = object.at("spec.volumes").items().iter().map(|it| it.at("persistentVolumeClaim.claimName"));
        let resident = Resident {
            node: share(&mut self.names, object.at("spec.nodeName").text().into()),
            needs: share(&mut self.needs, Arc::new(needs(object, !pod.belongs_to_its_node()))),
            claims: claims.filter(|name| name.exists()).map(|name| name.text().into()).collect(),
            trouble: trouble(Pod(object)).filter(|_| !pod.ready).map(Into::into),
            startup: startup(Pod(object)),
            place: object.at("metadata.name").place,
            pod,
        };
        self.residents.insert(resident.pod.name.clone(), resident);
    }

    /// By namespace, then by name.
    pub fn all(&self) -> impl Iterator<Item = &Resident> {
        self.residents.values()
    }

    pub fn in_namespace<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Resident> {
        let from_first = self.residents.range(ObjectName::new(namespace, "")..).map(|(_, resident)| resident);
        from_first.take_while(move |resident| *resident.pod.name.namespace == *namespace)
    }
}

fn share<T: Clone + Eq + Hash>(known: &mut HashSet<T>, value: T) -> T {
    known.get(&value).cloned().unwrap_or_else(|| {
        known.insert(value.clone());
        value
    })
}

fn trouble(pod: Pod<'_>) -> Option<&str> {
    let unscheduled = pod.0.condition("PodScheduled").filter(|it| !it.holds()).map(|it| it.reason());
    let of_container = |container: Container<'_>| container.restarts() > 0 && !container.status.get("ready").is_true();
    let mut waits = pod.containers().map(|container| container.waiting().get("reason").text());
    unscheduled
        .or_else(|| waits.find(|reason| !matches!(*reason, "" | "ContainerCreating" | "PodInitializing")))
        .or_else(|| pod.containers().any(of_container).then_some("restarting"))
}

/// Only the pod's readiness has a time, so this needs a pod in which one container alone decides that.
fn startup(pod: Pod<'_>) -> Option<Startup> {
    let mut probed = pod.containers().filter(|container| container.spec.get("readinessProbe").exists());
    let Container { spec, status } = probed.next().filter(|_| probed.next().is_none())?;
    (spec.get("livenessProbe").exists() && !spec.get("startupProbe").exists()).then_some(())?;
    let setting = |probe, key, default| spec.get(probe).get(key).count().unwrap_or(default);

    let ready = instant(pod.0.condition("Ready").filter(|it| it.holds())?.since().text())?;
    let started = instant(status.at("state.running.startedAt").text())?;
    let seconds = u32::try_from(ready.duration_since(started).as_secs()).ok()?;
    // The probe before the one that passed is the last proof that it was not up. There may have been none.
    let took_over = seconds.checked_sub(setting("readinessProbe", "periodSeconds", 10))?;
    (took_over > setting("readinessProbe", "initialDelaySeconds", 0)).then_some(())?;

    let liveness = |key, default| setting("livenessProbe", key, default);
    let patience = liveness("periodSeconds", 10).saturating_mul(liveness("failureThreshold", 3));
    let killed_after = liveness("initialDelaySeconds", 0).saturating_add(patience);
    Some(Startup { container: spec.get("name").text().into(), took_over, killed_after })
}
