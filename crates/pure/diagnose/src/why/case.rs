//! A dossier as the rules see it, with what they all need worked out once.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use refit_model::{
    Snapshot,
    dossier::{Container, Doc, Dossier, Log, Object, ObjectId, Pod, Tone},
};

use super::{
    clue::Clue,
    links,
    motion::{Motion, has_just_ended, is_in_good_time, motion},
    names::Names,
    past,
    rule::{Cause, Strength},
};

pub(crate) struct Case<'a> {
    pub dossier: &'a Dossier,
    pub motion: Motion,
    pub is_openshift: bool,
    /// The version or a pool says that it is failing.
    pub is_failing: bool,
    /// The update is young, and says that it is going well.
    pub is_on_course: bool,
    /// An upgrade has just ended well.
    pub is_done: bool,
    /// An object says that something is wrong, or a program has given up.
    pub shows_trouble: bool,
    bygone_pods: BTreeSet<&'a ObjectId>,
    events: BTreeMap<(&'a str, &'a str), Vec<&'a Object>>,
    snapshot: OnceCell<Snapshot>,
}

impl<'a> Case<'a> {
    pub fn new(dossier: &'a Dossier) -> Self {
        let (motion, bygone_pods) = (motion(dossier), past::bygone_pods(dossier));
        let is_failing =
            ["ClusterVersion", "MachineConfigPool"].iter().any(|kind| dossier.all(kind).any(Object::is_troubled));
        let mut pasted =
            dossier.logs.iter().filter(|log| dossier.source(log.source).chosen).flat_map(|log| &log.excerpts);
        let shows_trouble = dossier.objects.values().any(|it| it.is_troubled() && !bygone_pods.contains(&it.id))
            || pasted.any(|excerpt| excerpt.tone == Tone::Fatal);
        let mut events = BTreeMap::<_, Vec<_>>::new();
        for event in &dossier.events {
            let about = (event.at("involvedObject.kind").text(), event.at("involvedObject.name").text());
            events.entry(about).or_default().push(event);
        }
        Self {
            dossier,
            motion,
            is_openshift: is_openshift(dossier),
            is_failing,
            is_on_course: !is_failing && is_in_good_time(dossier),
            is_done: !shows_trouble && motion == Motion::Still && has_just_ended(dossier),
            shows_trouble,
            bygone_pods,
            events,
            snapshot: OnceCell::new(),
        }
    }

    pub fn all(&self, kind: &'a str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.dossier.all(kind)
    }

    pub fn version(&self) -> Option<&'a Object> {
        self.dossier.find(&ObjectId::cluster_version())
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.snapshot.get_or_init(|| self.dossier.snapshot())
    }

    pub fn is_chosen(&self, doc: &Doc) -> bool {
        self.dossier.source(doc.place.source).chosen
    }

    pub fn events_of(&self, id: &'a ObjectId) -> impl Iterator<Item = &'a Object> {
        let namesakes = self.events.get(&(&*id.kind, &*id.name)).into_iter().flatten().copied();
        namesakes.filter(|event| {
            let namespace = event.at("involvedObject.namespace").text();
            namespace.is_empty() || id.namespace.is_empty() || namespace == id.namespace
        })
    }

    pub fn troubled_pods(&self) -> impl Iterator<Item = Pod<'a>> {
        self.all("Pod").filter(|pod| !self.is_excused(pod)).map(Pod)
    }

    /// Whether it is a pod that is well, or whose trouble is over or is its node's.
    pub fn is_excused(&self, object: &Object) -> bool {
        object.is("Pod")
            && (!object.is_troubled() || self.bygone_pods.contains(&object.id) || self.is_stranded(Pod(object)))
    }

    pub fn troubled_containers(&self) -> impl Iterator<Item = (Pod<'a>, Container<'a>)> {
        self.troubled_pods().flat_map(|pod| pod.containers().map(move |container| (pod, container)))
    }

    /// Its node has gone silent, so it tells only what it was last seen doing.
    pub fn is_stranded(&self, pod: Pod<'_>) -> bool {
        let node = pod.node().and_then(|name| self.dossier.find(&ObjectId::node(name)));
        node.and_then(|node| node.condition("Ready")).is_some_and(|ready| ready.status().text() == "Unknown")
    }

    pub fn chain(&self, id: &ObjectId) -> Vec<ObjectId> {
        links::chain(self.dossier, id)
    }

    /// A clue about an object that has been so `since` a time, which may be absent.
    pub fn clue(&self, cause: &'static Cause, strength: Strength, object: &Object, since: &Doc) -> Clue {
        let severity = self.severity(cause, object, self.age(object, since));
        let node = object.is("Pod").then(|| links::node_of(self.dossier, &object.id)).flatten();
        Clue { is_chosen: self.is_chosen(&object.doc), ..Clue::new(cause, strength, severity, self.chain(&object.id)) }
            .naming("node", node.unwrap_or_default())
    }

    pub fn container_clue(
        &self,
        cause: &'static Cause,
        strength: Strength,
        pod: Pod<'_>,
        container: Container<'_>,
    ) -> Clue {
        self.clue(cause, strength, pod.0, Doc::absent())
            .naming("container", container.name())
            .naming("workload", links::workload_name(&pod.0.id))
    }

    /// What every command of a remedy needs to know.
    pub fn common_names(&self) -> Names {
        let mut names = Names::default();
        names.learn("kubectl", if self.is_openshift { "oc" } else { "kubectl" });
        names.note(if self.is_openshift { "openshift" } else { "plain" });
        if self.dossier.own_status().is_some() {
            names.note("refit");
        }
        names
    }
}

fn is_openshift(dossier: &Dossier) -> bool {
    let is_its_kind = |id: &ObjectId| matches!(&*id.kind, "ClusterOperator" | "MachineConfigPool");
    let is_its_log =
        |log: &Log| log.command.starts_with("oc ") || log.excerpts.iter().any(|it| it.text.contains("rendered-"));
    if dossier.own_status().is_some() {
        return false;
    }
    dossier.find(&ObjectId::cluster_version()).is_some()
        || dossier.objects.keys().any(|id| is_its_kind(id) || id.namespace.starts_with("openshift-"))
        || dossier.logs.iter().any(is_its_log)
}
