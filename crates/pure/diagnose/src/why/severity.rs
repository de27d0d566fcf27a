//! How much a sign of trouble matters: whether it has lasted, and whether an upgrade waits for it.

use jiff::SignedDuration;
use refit_model::{
    dossier::{Condition, Doc, Excerpt, Log, Object, ObjectId, Pod, Tone},
    finding::{Family, Severity},
};

use super::{
    API_SERVER,
    case::Case,
    links,
    motion::Motion,
    rule::{Cause, Strength},
    rules::UNEXPLAINED,
};

/// How long something may be down in a healthy upgrade. A server may take this long to reboot.
pub(super) const GRACE: SignedDuration = SignedDuration::from_mins(10);
/// What a log or an event said longer ago than this is over, unless its object is still in trouble.
pub(super) const RECENT: SignedDuration = SignedDuration::from_mins(30);
/// A container that keeps failing after this many restarts is past any grace.
const MANY_RESTARTS: u32 = 3;

fn ready_since(object: &Object) -> &Doc {
    object.condition("Ready").map_or(Doc::absent(), Condition::since)
}

impl Case<'_> {
    /// For how long an object has been in trouble. `None` if the evidence cannot tell.
    pub fn age(&self, object: &Object, since: &Doc) -> Option<SignedDuration> {
        let mut since = since;
        if object.is("Pod") {
            since = since.or(ready_since(object)).or(object.at("metadata.creationTimestamp"));
            if Pod(object).containers().any(|it| it.is_failing() && it.restarts() >= MANY_RESTARTS) {
                // But restarts add up over the years, and pods stumble while their node comes back.
                let node = Pod(object).node().and_then(|name| self.dossier.find(&ObjectId::node(name)));
                return node.and_then(|node| self.age(node, ready_since(node))).or(Some(GRACE));
            }
        }
        // Operators change all through an update, so the newest change is about now. Anything else that is the newest
        // thing in a file may have been so for days.
        let has_clock = object.is("ClusterOperator") || self.dossier.source(since.place.source).taken.is_some();
        self.dossier.age_of(since).filter(|age| has_clock || !age.is_zero() || since.text() == "0s")
    }

    /// Of an object's own trouble.
    pub fn severity(&self, cause: &Cause, object: &Object, age: Option<SignedDuration>) -> Severity {
        // These are set only once a controller has given up.
        let is_final = matches!(&*object.id.kind, "ClusterVersion" | "MachineConfigPool" | "Plan" | "Job")
            || object.machine_config_fault().is_some();
        let is_young = !is_final && age.map_or(self.is_on_course && cause.passes, |age| age < GRACE);
        let is_planned = !object.is("Node") || object.at("spec.unschedulable").is_true();
        let is_guest = !object.id.namespace.is_empty() && !links::is_platform(&object.id);
        match self.motion {
            _ if object.is(API_SERVER) => Severity::Blocker,
            // Such as a pod that is starting.
            _ if is_young && cause.name == UNEXPLAINED.name => Severity::Note,
            Motion::Moving if is_young && cause.passes && is_planned => Severity::Note,
            _ if is_young && (cause.passes || !self.is_chosen(&object.doc)) => Severity::Warning,
            _ if self.is_chosen(&object.doc) && (!is_guest || self.is_awaited(&object.id)) => Severity::Blocker,
            Motion::Moving if self.is_awaited(&object.id) => Severity::Blocker,
            _ => Severity::Warning,
        }
    }

    /// Whether an upgrade cannot end without it.
    fn is_awaited(&self, id: &ObjectId) -> bool {
        let is_top = |id: &ObjectId| {
            matches!(&*id.kind, "ClusterVersion" | "ClusterOperator" | "MachineConfigPool" | "Plan" | "Node")
        };
        links::drives_upgrades(id) || self.chain(id).iter().any(is_top) || !self.is_openshift && links::is_platform(id)
    }

    /// Of a line that `speaker` wrote. `None` if it does not matter at all.
    pub fn severity_of_line(
        &self,
        cause: &Cause,
        strength: Strength,
        log: &Log,
        line: &Excerpt,
        speaker: Option<&ObjectId>,
    ) -> Option<Severity> {
        let is_chosen = self.dossier.source(log.source).chosen;
        let object = speaker.and_then(|id| self.dossier.find(id));
        // A node's daemon runs well while it fails to update the node.
        let daemons_node = speaker
            .filter(|id| links::is_node_daemon(id) && !log.container.contains("proxy") && line.tone >= Tone::Error)
            .and_then(|id| links::node_of(self.dossier, id));
        let degraded = daemons_node
            .and_then(|name| self.dossier.find(&ObjectId::node(name)))
            .filter(|it| it.machine_config_fault().is_some());
        let troubled = object.filter(|object| object.is_troubled() && !self.is_excused(object)).or(degraded);
        match troubled.filter(|_| line.tone > Tone::Warning || strength == Strength::Certain) {
            Some(object) => {
                let lasted = self.age(object, ready_since(object));
                let age = line.time.and_then(|time| self.dossier.age_at(time, log.source));
                // A journal reaches far back, to when all was well.
                let is_stale = speaker.is_some_and(|id| id.kind != "Pod")
                    && age.is_some_and(|age| age > lasted.unwrap_or_default().saturating_add(RECENT));
                (is_chosen || !is_stale).then(|| self.severity(cause, object, lasted))
            }
            None if is_chosen => {
                let is_seen_ready = object.is_some_and(|it| it.is("Node") && it.holds("Ready"));
                let is_refuted = cause.family == Family::NodeNotReady && line.tone < Tone::Fatal && is_seen_ready;
                Some(if is_refuted { Severity::Note } else { self.severity_of_pasted(cause, strength, line.tone) })
            }
            None => self.severity_of_dumped(cause, strength, log, line, speaker.filter(|id| id.kind == "Pod")?),
        }
    }

    /// A dump holds every log, and a healthy cluster's logs are full of errors.
    fn severity_of_dumped(
        &self,
        cause: &Cause,
        strength: Strength,
        log: &Log,
        line: &Excerpt,
        pod: &ObjectId,
    ) -> Option<Severity> {
        let age_of = |time: Option<_>| self.dossier.age_at(time?, log.source);
        let is_driving = links::drives_upgrades(pod) && self.motion == Motion::Moving;
        let is_recent =
            !log.previous && age_of(line.time).is_none_or(|age| age < if is_driving { RECENT } else { GRACE });
        let has_lasted = age_of(line.since).is_none_or(|age| age >= GRACE);
        let is_its_own_affair = matches!(cause.family, Family::PermissionDenied | Family::CrashLoop | Family::Network);
        match strength {
            _ if !is_recent || line.tone < Tone::Plain => None,
            Strength::Certain if cause.passes && !has_lasted && !self.is_failing => {
                is_driving.then_some(Severity::Note)
            }
            Strength::Certain if is_driving => Some(Severity::Blocker),
            Strength::Certain if line.tone >= Tone::Error && !is_its_own_affair => Some(Severity::Warning),
            Strength::Likely if is_driving && line.tone == Tone::Fatal => Some(Severity::Blocker),
            _ => None,
        }
    }

    /// Of an error that a person has pasted, where no object shows that its speaker is in trouble. It matters the less,
    /// the better the rest of the evidence looks.
    pub fn severity_of_pasted(&self, cause: &Cause, strength: Strength, tone: Tone) -> Severity {
        let (is_certain, is_known) = (strength == Strength::Certain, strength >= Strength::Likely);
        let (is_said, is_error) = (tone >= Tone::Plain, tone >= Tone::Error);
        let looks_well = !self.shows_trouble && self.motion != Motion::Unknown && !self.dossier.objects.is_empty();
        let (blocks, warns) = if self.is_done {
            (false, is_certain && !cause.passes && cause.family != Family::UpdateGraph)
        } else if self.is_on_course {
            (is_certain && is_said && !cause.passes, is_known && is_error && !cause.passes)
        } else if looks_well {
            let is_idle = self.motion == Motion::Still;
            let is_odd = is_known && is_said && !cause.passes || is_error && is_idle && strength > Strength::Symptom;
            (is_certain && is_said, is_certain || is_odd)
        } else {
            let is_all_there_is = self.shows_trouble || self.motion == Motion::Unknown;
            (is_said && (is_certain || is_known && self.shows_trouble), is_known || is_error && is_all_there_is)
        };
        match (blocks || tone == Tone::Fatal, warns) {
            (true, _) => Severity::Blocker,
            (_, true) => Severity::Warning,
            _ => Severity::Note,
        }
    }
}
