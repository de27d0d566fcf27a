//! Gathers all that objects, events and logs say in words, and turns it into clues by the rules' wordings.

use jiff::SignedDuration;
use refit_model::{
    dossier::{Condition, Doc, Excerpt, Log, Object, ObjectId, Place, Pod, Tone},
    finding::{Family, Severity},
};

use super::{
    CAUSES,
    case::Case,
    clue::Clue,
    links,
    motion::{self, Motion},
    names::Names,
    rule::{Cause, Strength},
    rules::UNEXPLAINED,
    severity::{GRACE, RECENT},
    wordings,
};
use crate::text::{
    error::{clause, deepest, unescape},
    phrase::mentions,
    voice::Voice,
};

/// OpenShift calls an operator slow that has been progressing for this long.
const SLOW_OPERATOR: SignedDuration = SignedDuration::from_mins(30);

struct Statement<'a> {
    text: &'a str,
    place: Place,
    tone: Tone,
    speaker: Option<&'a ObjectId>,
    /// The names of the task, pod or unit that failed with it.
    setting: String,
}

pub(super) fn clues(case: &Case<'_>) -> Vec<Clue> {
    let dossier = case.dossier;
    let mut clues = Vec::new();
    for object in dossier.objects.values().filter(|object| !case.is_excused(object)) {
        clues.extend(of_object(case, object));
    }
    clues.extend(dossier.events.iter().filter_map(|event| of_event(case, event)));
    clues.extend(of_ledger(case));
    let is_related =
        !dossier.objects.is_empty() || !dossier.events.is_empty() || dossier.logs.iter().any(|log| log.related);
    let sole_failure = sole_failing_pod(case);
    for (index, log) in dossier.logs.iter().enumerate().filter(|_| is_related) {
        let of_log = log.excerpts.iter().filter_map(|excerpt| of_excerpt(case, log, excerpt, sole_failure));
        clues.extend(of_log.map(|clue| Clue { log: Some(index), ..clue }));
    }
    clues
}

impl Statement<'_> {
    /// `judge` says how much a cause of some strength matters here, if at all.
    fn clue(&self, case: &Case<'_>, judge: impl Fn(&Cause, Strength) -> Option<Severity>) -> Option<Clue> {
        let text = unescape(self.text);
        let reading = wordings::read(&text);
        let mut names = Names::default();
        let (mut cause, mut strength, focus) = match reading.cause {
            Some(wording) => {
                names.learn_words(&text, &wording.words);
                (wording.cause, wording.strength, wording.range)
            }
            None if reading.harmless || self.tone < Tone::Error => return None,
            None => {
                let is_symptom = reading.symptom && wordings::read(&clause(&text, &deepest(&text))).symptom;
                (UNEXPLAINED, if is_symptom { Strength::Symptom } else { Strength::Unknown }, deepest(&text))
            }
        };
        // A unit logs many errors, and only the one that ends it is its failure.
        let has_failed = self.tone == Tone::Fatal || self.speaker.is_some_and(|id| id.kind == "ClusterOperator");
        if let Some(&own) =
            CAUSES.iter().find(|cause| (cause.wraps || has_failed) && mentions(&self.setting, cause.settings))
            && self.tone >= Tone::Error
        {
            (cause, strength) = match strength {
                Strength::Symptom => (own, Strength::Faint),
                Strength::Unknown | Strength::Faint if own.wraps => (own, Strength::Setting),
                Strength::Unknown => (own, Strength::Likely),
                Strength::Faint if self.tone == Tone::Fatal => (own, Strength::Likely),
                Strength::Likely if own.wraps || cause.family == Family::CrashLoop => (own, Strength::Setting),
                _ => (cause, strength),
            };
        }
        let severity = judge(cause, strength)?;

        let nodes = names.learn_text(&text, &focus);
        let chain = self.chain(case, &names);
        chain.iter().rev().for_each(|id| names.learn_object(id));
        let pod = chain.last().filter(|id| id.kind == "Pod");
        names.learn("node", pod.and_then(|pod| links::node_of(case.dossier, pod)).unwrap_or_default());
        names.learn("workload", pod.map(links::workload_name).unwrap_or_default());
        let others = nodes.iter().map(|name| ObjectId::node(name)).collect();
        let is_chosen = case.dossier.source(self.place.source).chosen;
        let clue = Clue { others, names, is_chosen, ..Clue::new(cause, strength, severity, chain) };
        Some(clue.in_tone(self.tone).saying(clause(&text, &focus)).citing([case.cite_part(self.place, &text, &focus)]))
    }

    /// Down to the speaker, and on to the node and the pod that it speaks of.
    fn chain(&self, case: &Case<'_>, names: &Names) -> Vec<ObjectId> {
        let mut chain = self.speaker.map(|speaker| case.chain(speaker)).unwrap_or_default();
        let is_messenger = self.speaker.is_none_or(|id| id.kind != "Pod" || links::drives_upgrades(id));
        let node = names.get("node").map(ObjectId::node);
        let pod = names.get("pod").map(|name| ObjectId::new("Pod", names.get("namespace").unwrap_or_default(), name));
        for named in [node, pod].into_iter().flatten().filter(|_| is_messenger) {
            let own = case.chain(&named);
            if chain.last().is_none_or(|last| own.contains(last))
                || named.kind == "Node" && own.len() > 1 && self.speaker.is_some_and(links::drives_upgrades)
            {
                chain = own;
            } else if !chain.contains(&named) {
                chain.extend(own.last().cloned());
            }
        }
        chain
    }
}

fn of_object(case: &Case<'_>, object: &Object) -> Vec<Clue> {
    let mut clues = Vec::new();
    let mut hear = |field: &Doc, text: &str, tone, since: &Doc, at_most: Severity| {
        let setting = if object.is("Pod") {
            setting_of(object)
        } else if object.is("ClusterOperator") {
            object.id.to_string()
        } else {
            String::new()
        };
        let statement = Statement { text, place: field.place, tone, speaker: Some(&object.id), setting };
        let judge = |cause: &Cause, _| Some(case.severity(cause, object, case.age(object, since)).max(at_most));
        if field.exists() {
            clues.extend(statement.clue(case, judge));
        }
    };
    let now = Doc::absent();

    // The operator quotes `why`. Where that has looked for itself, the quote would keep its cause alive.
    let is_echo = |it: &Condition<'_>| {
        it.message().text().contains(refit_release::Cause::MARK) && case.dossier.complete.contains("Pod")
    };
    for condition in object.conditions().filter(|it| !is_echo(it)) {
        let Some((tone, at_most)) = weight_of(case, object, condition) else { continue };
        let (message, reason) = (condition.message(), condition.reason());
        let fact = format!("{} has {}={} {reason}", object.id, condition.name(), condition.status().text());
        if !message.text().is_empty() {
            hear(message, message.text(), tone, condition.since(), at_most);
        } else if condition.is_bad() && !object.is("Node") && (!object.is("Pod") || is_starting(Pod(object))) {
            hear(condition.status(), fact.trim_end(), Tone::Error, condition.since(), at_most);
        }
    }
    if let Some(fault) = object.machine_config_fault() {
        hear(fault, fault.text(), Tone::Fatal, now, Severity::Blocker);
    }
    // The machine-config operator says here what its pools say.
    for (_, pool) in object.at("status.extension").entries().filter(|(_, it)| it.text().contains("degraded")) {
        hear(pool, pool.text(), Tone::Fatal, now, Severity::Blocker);
    }
    for field in ["status.message", "status.errorMessage"].map(|path| object.at(path)) {
        if object.is_troubled() || object.at("status.phase").text() == "Failed" {
            hear(field, field.text(), Tone::Error, now, Severity::Blocker);
        }
    }
    hear(object.at("status.phase"), object.at("status.phase").text(), Tone::Plain, now, Severity::Blocker);
    for container in Pod(object).containers() {
        let waiting = container.waiting().get("message");
        let is_bare = container.waiting().get("reason").text() == "ErrImagePull" && !waiting.text().contains("pull");
        let doing = if is_bare { "failed to pull image: " } else { "" };
        hear(waiting, &format!("{doing}{}", waiting.text()), Tone::Error, now, Severity::Blocker);
        let last_words = container.ending().get("message");
        if container.is_failing() {
            let mut voice = Voice::default();
            // It is often the end of the container's log.
            for (line, offset) in last_words.text().lines().zip(0..) {
                let first = (last_words.place.line + offset).min(last_words.place.end_line);
                let is_by_line = last_words.text().trim_end().lines().count() > 1;
                let place = if is_by_line {
                    Place { line: first, end_line: (first + 1).min(last_words.place.end_line), ..last_words.place }
                } else {
                    last_words.place
                };
                let tone = voice.hear(offset, line).tone.max(if is_by_line { Tone::Muted } else { Tone::Error });
                hear(&Doc::of(line, place), line, tone, now, Severity::Blocker);
            }
        }
    }
    clues
}

/// It has a node, and no container yet. An upgrade job may wait so for its turn.
fn is_starting(pod: Pod<'_>) -> bool {
    pod.phase() == "Pending" && pod.containers().next().is_some() && !links::is_upgrade_job(&pod.0.id)
}

/// How gravely a condition speaks, and the gravest finding that it can give. `None` if it does not complain.
fn weight_of(case: &Case<'_>, object: &Object, condition: Condition<'_>) -> Option<(Tone, Severity)> {
    let is_false = condition.status().text() == "False";
    let is_idle = case.motion != Motion::Moving;
    let is_requested = case.version().is_some_and(motion::is_requested);
    match (object.id.kind.as_str(), condition.name()) {
        ("ClusterVersion" | "ClusterOperator", "Upgradeable") if is_false && is_requested => {
            Some((Tone::Error, Severity::Blocker))
        }
        ("ClusterVersion", "Upgradeable" | "RetrievedUpdates") if is_false && is_idle => {
            Some((Tone::Error, Severity::Warning))
        }
        ("ClusterOperator", "Upgradeable") if is_false && is_idle && case.is_chosen(&object.doc) => {
            Some((Tone::Error, Severity::Warning))
        }
        ("ClusterOperator", "Progressing") if condition.holds() => {
            let is_slow = case.dossier.age_of(condition.since()).is_none_or(|age| age > SLOW_OPERATOR);
            is_slow.then_some((Tone::Plain, Severity::Blocker))
        }
        (_, Condition::REMARK) => Some((Tone::Plain, Severity::Blocker)),
        // It is false all through a first installation.
        ("ClusterVersion", "Available") => None,
        _ if !condition.is_bad() => None,
        ("ClusterVersion", "ReleaseAccepted" | "Invalid") | ("MachineConfigPool" | "Plan", _) => {
            Some((Tone::Fatal, Severity::Blocker))
        }
        _ => Some((Tone::Error, Severity::Blocker)),
    }
}

fn of_event(case: &Case<'_>, event: &Object) -> Option<Clue> {
    let (about, message) = (event.involved(), event.at("message"));
    let object = about.as_ref().and_then(|id| case.dossier.find(id));
    let age = case.dossier.age_of(event.at("lastTimestamp"));
    let is_recent = age.is_none_or(|age| age < RECENT);
    let judge = |cause: &Cause, strength| match object {
        Some(object) if case.is_excused(object) && object.at("status").exists() => None,
        Some(object) if object.is_troubled() => (strength >= Strength::Faint || case.is_chosen(message))
            .then(|| case.severity(cause, object, case.age(object, Doc::absent()))),
        // Their failures show in events alone.
        Some(object) if object.is("Plan") && is_recent => Some(Severity::Blocker),
        _ if !is_recent || !case.is_chosen(message) || strength < Strength::Faint => None,
        _ => Some(case.severity_of_pasted(cause, strength, Tone::Error)),
    };
    Statement {
        text: message.text(),
        place: message.place,
        tone: Tone::Error,
        speaker: about.as_ref(),
        setting: String::new(),
    }
    .clue(case, judge)
}

/// refit's own failures, and what it has been waiting for.
fn of_ledger(case: &Case<'_>) -> Vec<Clue> {
    let Some((ledger, field)) = case.dossier.ledger() else { return Vec::new() };
    if case.dossier.cluster_version().is_some_and(|version| version.is_over() || version.goal.id != ledger.goal) {
        return Vec::new();
    }
    let failures = ledger.failures.iter().map(|it| (it.to_string(), it.host.as_deref(), Tone::Fatal));
    let is_long = |since| case.dossier.age_at(since, field.place.source).is_some_and(|age| age >= GRACE);
    let waiting = ledger.progress.nodes.iter().filter(|node| is_long(node.since));
    let waits = waiting.filter_map(|it| Some((it.waiting.as_ref()?.to_string(), Some(it.node.as_str()), Tone::Error)));
    let clues = failures.chain(waits).filter_map(|(text, host, tone)| {
        let speaker = host.map_or_else(ObjectId::cluster_version, ObjectId::node);
        let statement =
            Statement { text: &text, place: field.place, tone, speaker: Some(&speaker), setting: String::new() };
        statement.clue(case, |_, _| Some(Severity::Blocker))
    });
    clues.collect()
}

fn of_excerpt(case: &Case<'_>, log: &Log, excerpt: &Excerpt, sole_failure: Option<&Object>) -> Option<Clue> {
    let dossier = case.dossier;
    let is_chosen = dossier.source(log.source).chosen;
    let host = (!excerpt.host.is_empty()).then(|| node_called(case, &excerpt.host));
    let is_nameless = log.command.is_empty() && is_chosen;
    let about = log.about.as_ref().map(|id| if id.kind == "Node" { node_called(case, &id.name) } else { id.clone() });
    let speaker = about.as_ref().or(host.as_ref()).or(sole_failure.filter(|_| is_nameless).map(|pod| &pod.id));
    let object = speaker.and_then(|id| dossier.find(id));
    let troubled = object.filter(|object| object.is_troubled() && !case.is_excused(object));
    let judge = |cause: &Cause, strength| {
        let is_elsewhere = |text: &str| text.contains('/') && !text.contains(cause.only_in);
        let is_misplaced = is_elsewhere(&excerpt.text) || !excerpt.text.contains('/') && is_elsewhere(&log.command);
        case.severity_of_line(cause, strength, log, excerpt, speaker).filter(|_| !is_misplaced)
    };
    let pod = troubled.filter(|object| object.is("Pod")).map(setting_of);
    // A playbook has its tasks, and its command line says nothing of them.
    let command = if log.command.contains("ansible") { "" } else { &log.command };
    let own =
        (is_chosen || excerpt.tone == Tone::Fatal).then(|| format!(" {} {command} {}", excerpt.setting, log.container));
    let setting = pod.into_iter().chain(own).collect::<Vec<_>>().join(" ");
    let statement = Statement {
        text: &excerpt.text,
        place: Place::new(log.source, excerpt.line),
        tone: excerpt.tone,
        speaker,
        setting,
    };
    let is_own_container = |clue: &Clue| clue.about() == speaker.map(|id| dossier.find(id).map_or(id, |it| &it.id));
    let clue = statement.clue(case, judge)?;
    // A kubelet also complains for each of its pods, which may be well or gone by now.
    let is_over =
        |pod: &ObjectId| dossier.find(pod).map_or(dossier.complete.contains("Pod"), |pod| case.is_excused(pod));
    if !is_chosen
        && speaker.is_some_and(|id| id.kind == "Node")
        && clue.about().is_some_and(|id| id.kind == "Pod" && is_over(id))
    {
        return None;
    }
    let container = if is_own_container(&clue) { &*log.container } else { "" };
    Some(
        clue.naming("container", container)
            .naming("node", host.as_ref().map_or("", |node| &node.name))
            .naming("task", if host.is_some() && excerpt.setting.contains(' ') { &excerpt.setting } else { "" }),
    )
}

fn setting_of(pod: &Object) -> String {
    let images = pod.at("spec.containers").items().iter().map(|container| container.get("image").text());
    images.fold(pod.id.name.clone(), |setting, image| setting + " " + image)
}

/// A journal may know a node by its short name.
fn node_called(case: &Case<'_>, host: &str) -> ObjectId {
    let is_it = |node: &&Object| node.id.name == host || node.id.name.split('.').next() == Some(host);
    case.all("Node").find(is_it).map_or_else(|| ObjectId::node(host), |node| node.id.clone())
}

/// If just one workload is failing, a log that was saved beside it without a name is its log.
fn sole_failing_pod<'a>(case: &Case<'a>) -> Option<&'a Object> {
    let mut failing = case.troubled_containers().filter(|(_, container)| container.is_failing()).map(|(pod, _)| pod.0);
    let first = failing.next()?;
    failing.all(|pod| links::workload_name(&pod.id) == links::workload_name(&first.id)).then_some(first)
}
