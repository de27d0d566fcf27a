use refit_model::{
    dossier::{Container, Doc, ObjectId, Pod, Tone, time::instant},
    finding::Family,
};
use serde_json::json;

use crate::why::{
    case::Case,
    clue::Clue,
    links,
    remedy::{run, say},
    rule::{BLANK, Cause, Strength},
};

pub(super) static CAUSE: Cause = Cause {
    name: "probe-kills",
    family: Family::ProbeKill,
    about: "The kubelet kills a container whose liveness or startup probe fails. One that needs longer to start than \
        the probe allows never gets there. An operator or a release would undo a patch, so an override comes \
        first.",
    headlines: &["container {container} of pod {pod} is killed by its {probe} probe", "a container of pod {pod} is killed by its probe", "a container is killed by its probe"],
    certain: &["failed liveness probe, will be restarted", "failed startup probe, will be restarted", "is unhealthy, it will be killed"],
    likely: &["Liveness probe failed", "Liveness probe errored", "Liveness probe for * failed", "Probe failed probeType=Liveness"],
    faint: &["Startup probe failed"],
    culprit: "workload",
    inspect,
    remedies: &[
        run("see how far it gets", "kubectl -n {namespace} logs {pod} -c {container} --previous"),
        run("first have the release leave {unmanaged} alone", "kubectl patch clusterversion version --type=json -p {override}").undo("kubectl patch clusterversion version --type=json -p {no_override}").disruptive(),
        run("then stop that operator, which would undo the patch", "kubectl -n {manager_namespace} scale deployment/{manager} --replicas=0").undo("kubectl -n {manager_namespace} scale deployment/{manager} --replicas=1").disruptive(),
        run("give the probe {longer} s", "kubectl -n {namespace} patch {patchable} -p {patch}").undo("kubectl -n {namespace} patch {patchable} -p {no_patch}").disruptive(),
        say("for a static pod, raise failureThreshold in its manifest, and in a kubeadm patch so that it lasts").only_with("static"),
        run("once the pod is up, remove the override, which would refuse any other target", "kubectl patch clusterversion version --type=json -p {no_override}").only_with("openshift"),
        say("and at once retarget to a release with the fix: `oc adm upgrade --allow-upgrade-with-warnings --to VERSION`").only_with("strict"),
        run("ask for a release with the fix, which the override does not hinder within the minor; then remove the override", "kubectl patch clusterversion version --type=json -p {no_override}").only_with("refit"),
        run("last, check that the operator is back", "kubectl -n {manager_namespace} rollout status deployment/{manager}"),
    ],
    ..BLANK
};

/// The kubelet looks at a probe's result this much later at most.
const SLACK_SECONDS: i64 = 5;

struct Probe<'a> {
    key: &'static str,
    doc: &'a Doc,
}

impl Probe<'_> {
    fn number(&self, key: &str, default: u32) -> i64 {
        self.doc.get(key).count().unwrap_or(default).into()
    }

    fn period(&self) -> i64 {
        self.number("periodSeconds", 10).max(1)
    }

    fn failures(&self) -> i64 {
        self.number("failureThreshold", 3)
    }

    fn allowance(&self) -> i64 {
        self.number("initialDelaySeconds", 0).saturating_add(self.period().saturating_mul(self.failures()))
    }

    fn name(&self) -> &str {
        self.key.trim_end_matches("Probe")
    }
}

/// Also of pods that are Ready: without a readiness probe, one that is killed every half minute always seems so.
fn inspect(case: &Case<'_>) -> Vec<Clue> {
    let pods = case.all("Pod").map(Pod).filter(|pod| !pod.is_terminating() && !case.is_stranded(*pod));
    let containers = pods.flat_map(|pod| pod.containers().map(move |container| (pod, container)));
    containers.filter(|(_, it)| it.restarts() > 0).filter_map(|(pod, container)| killed(case, pod, container)).collect()
}

fn killed<'a>(case: &Case<'a>, pod: Pod<'a>, container: Container<'a>) -> Option<Clue> {
    let ending = container.ending();
    let kill = case.events_of(&pod.0.id).map(|event| event.at("message")).find(|message| {
        message.text().starts_with(&format!("Container {} failed", container.name()))
            && message.text().contains("probe")
    });
    let is_liveness =
        kill.is_some_and(|it| it.text().contains("liveness")) || !container.spec.get("startupProbe").exists();
    let key = if is_liveness { "livenessProbe" } else { "startupProbe" };
    let probe = Some(Probe { key, doc: container.spec.get(key) }).filter(|probe| probe.doc.exists())?;

    let time = |key| instant(ending.get(key).text());
    let lived = time("finishedAt").zip(time("startedAt")).map(|(end, start)| end.duration_since(start).as_secs());
    // One that ignores the signal lives through its grace period too.
    let code = ending.get("exitCode").text();
    let grace =
        if code == "137" { pod.0.at("spec.terminationGracePeriodSeconds").count().unwrap_or(30).into() } else { 0 };
    let expected = probe.allowance() - probe.period()..=probe.allowance().saturating_add(grace + SLACK_SECONDS);
    let fits = lived.is_some_and(|lived| expected.contains(&lived));
    let is_signal = matches!(code, "137" | "143") && ending.get("reason").text() != "OOMKilled";
    let is_recent = case.dossier.age_of(ending.get("finishedAt")).is_some_and(|age| age.as_secs() <= *expected.end());
    let is_going_on = !pod.is_well() || is_recent || case.is_chosen(ending);
    if !is_going_on || kill.is_none() && !(fits && is_signal) {
        return None;
    }

    let allows = format!(
        "the probe allows {} s ({} s, then {} failures {} s apart)",
        probe.allowance(),
        probe.number("initialDelaySeconds", 0),
        probe.failures(),
        probe.period()
    );
    let lived = lived.map(|seconds| format!("the container lived {seconds} s"));
    let clue = case
        .container_clue(&CAUSE, if kill.is_some() { Strength::Certain } else { Strength::Likely }, pod, container)
        .in_tone(Tone::Error)
        .naming("probe", probe.name())
        .citing(kill.and_then(|message| case.cite(message, message.text())))
        .citing(case.cite(probe.doc.get("failureThreshold").or(probe.doc), format!("{key}: {allows}")))
        .citing(
            lived
                .as_ref()
                .and_then(|lived| case.cite(ending.get("finishedAt"), format!("{lived}, and ended with code {code}"))),
        )
        .saying(lived.map_or(allows.clone(), |lived| format!("{allows}, and {lived}")));
    Some(with_workaround(case, clue, pod, container, &probe))
}

fn with_workaround(case: &Case<'_>, clue: Clue, pod: Pod<'_>, container: Container<'_>, probe: &Probe<'_>) -> Clue {
    let owner = clue.chain.iter().find(|id| matches!(&*id.kind, "Deployment" | "DaemonSet" | "StatefulSet")).cloned();
    let Some(owner) = owner else {
        let is_static = pod.0.controller().is_some_and(|owner| owner.get("kind").text() == "Node");
        return if is_static { clue.noting("static") } else { clue };
    };
    let patch = |failures: i64| {
        let containers = [json!({"name": container.name(), probe.key: {"failureThreshold": failures}})];
        json!({"spec": {"template": {"spec": {"containers": containers}}}}).to_string()
    };
    let failures = probe.failures().saturating_mul(4).max(300 / probe.period());
    let clue = clue
        .naming("patchable", &format!("{}/{}", owner.kind.to_lowercase(), owner.name))
        .naming("longer", &probe.period().saturating_mul(failures).to_string())
        .naming("patch", &patch(failures))
        .naming("no_patch", &patch(probe.failures()));
    let (clue, unmanaged) = match manager_of(case, &clue.chain, &owner) {
        _ if links::is_of_release(case.dossier, &owner) => (clue, owner),
        Some(manager) => {
            (clue.naming("manager", &manager.name).naming("manager_namespace", &manager.namespace), manager)
        }
        None => return clue,
    };
    let clue = if case.is_openshift { clue.noting("strict") } else { clue };

    let entry = json!({
        "group": "apps", "kind": unmanaged.kind, "namespace": unmanaged.namespace, "name": unmanaged.name, "unmanaged": true,
    });
    // Each patch tests what it expects first, so that it fails rather than touch overrides that were not seen.
    let (path, before, value) = match case.version().map_or(0, |version| version.at("spec.overrides").items().len()) {
        0 => (
            "/spec/overrides".to_owned(),
            Some(json!({"op": "test", "path": "/spec/overrides", "value": null})),
            json!([entry]),
        ),
        others => (format!("/spec/overrides/{others}"), None, entry),
    };
    let add: Vec<_> = before.into_iter().chain([json!({"op": "add", "path": path, "value": value})]).collect();
    clue.naming("unmanaged", &unmanaged.name).naming("override", &json!(add).to_string()).naming(
        "no_override",
        &json!([{"op": "test", "path": path, "value": value}, {"op": "remove", "path": path}]).to_string(),
    )
}

/// The Deployment of the operator that manages a workload, if one of its pods was seen.
fn manager_of(case: &Case<'_>, chain: &[ObjectId], workload: &ObjectId) -> Option<ObjectId> {
    let operator = format!("{}-operator", chain.iter().find(|id| id.kind == "ClusterOperator")?.name);
    let is_it = |name: &str| name.strip_prefix("cluster-").unwrap_or(name) == operator && name != workload.name;
    let pod = case.all("Pod").find(|pod| is_it(links::workload_name(&pod.id)))?;
    let namespace = if pod.id.namespace.is_empty() { &workload.namespace } else { &pod.id.namespace };
    Some(ObjectId::new("Deployment", namespace, links::workload_name(&pod.id)))
}
