//! The rules of releases, without a cluster.
#![allow(clippy::unwrap_used)]

use jiff::Timestamp;
use proptest::prelude::*;
use refit_release::{Conditions, Files, Metadata, Payload, Report, Surroundings, VersionObject, Wish, assemble, judge};
use serde_json::{Value, json};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  namespace: b\n";

fn release(files: &[(&str, &[u8])]) -> Result<(Files, Payload), String> {
    let files = files.iter().map(|(name, bytes)| ((*name).to_owned(), bytes.to_vec())).collect();
    assemble(&files, &Metadata::new("2.0.0".to_owned(), Vec::new(), None, None)).map_err(|error| error.to_string())
}

/// At the first of these releases, which is unfinished if it ends in `?`.
fn cluster(history: &[&str], spec: Value) -> VersionObject {
    let entry = |text: &&str| {
        let (version, is_done) = (text.trim_end_matches('?'), !text.ends_with('?'));
        let (state, time) = (if is_done { "Completed" } else { "Partial" }, "2026-01-01T00:00:00Z");
        json!({"version": version, "image": format!("r:{version}"), "state": state, "startedTime": time, "completionTime": is_done.then_some(time)})
    };
    let history = Vec::from_iter(history.iter().map(entry));
    let release = history
        .first()
        .map(|it| json!({"format": 1, "version": it["version"], "image": it["image"], "digest": "d", "level": 0}));
    let offered = json!([{"version": "2.0.5", "image": "r:2.0.5"}, {"version": "1.34.3"}]);
    let status = json!({"history": history, "availableUpdates": offered, "refit": {"release": release}});
    serde_json::from_value(json!({"spec": spec, "status": status})).unwrap()
}

#[test]
fn a_manifest_is_read_as_kubectl_would_however_it_was_saved() {
    let text = format!("# note\n---\n{MAP}  uid: x\nmode: 0644\nv: 0.0.1-snapshot\nstatus: {{}}\n---\n");
    let (files, payload) = release(&[("a.yaml", text.as_bytes()), ("README.md", b"[")]).unwrap();
    let body = payload.manifests().next().unwrap().body("2.0.0");
    assert_eq!(
        [&body["mode"], &body["v"], &body["status"], &body["metadata"]["uid"]],
        [&json!(420), &json!("2.0.0"), &Value::Null, &Value::Null]
    );
    assert_eq!(Vec::from_iter(payload.levels()), [50]);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [windows.as_bytes(), &Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))] {
        assert_eq!(release(&[("a.yaml", saved)]).unwrap().0, files);
    }
}

#[test]
fn only_a_manifest_for_other_profiles_is_left_out() {
    let count = |profile: &str| {
        let text = format!("{MAP}  annotations: {{include.release.openshift.io/{profile}: \"true\"}}\n");
        release(&[("a.yml", text.as_bytes())]).unwrap().1.count(|_| true)
    };
    assert_eq!([count("self-managed-high-availability"), count("hypershift")], [1, 0]);
}

#[test]
fn a_mistake_is_named_with_its_file_and_never_quoted() {
    let with = |annotation: &str| format!("{MAP}  annotations: {{release.openshift.io/{annotation}}}\n");
    for (name, text, fault) in [
        ("a.yaml", "password: hunter2\n  x: [".to_owned(), "line"),
        ("a.yaml", "- hunter2".to_owned(), "apiVersion"),
        ("a.yaml", MAP.replace("name: a", "name: ../a"), "metadata.name"),
        ("a.yaml", MAP.replace("v1", "v1/../x"), "apiVersion"),
        ("a.yaml", format!("{MAP}---\n{MAP}"), "is also in"),
        ("a.yaml", format!("{}---\n{MAP}", with("delete: \"true\"")), "a level earlier"),
        ("a.yaml", with("delete: \"yes\""), "can only be"),
        ("a.yaml", with("create-only: true"), "in quotes"),
        ("a.yaml", MAP.replace("v1\nkind: ConfigMap", "refit.dev/v1\nkind: ClusterOperator"), "expected versions"),
        ("0000_ten_a.yaml", MAP.to_owned(), "0000_LEVEL"),
    ] {
        let error = release(&[(name, text.as_bytes())]).unwrap_err();
        assert!(error.contains(fault) && error.contains(name) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn only_what_comes_in_time_cures_a_refusal_and_what_is_deleted_later_is_not_kept() {
    let (namespace, gone) = (
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: b}",
        "  annotations: {release.openshift.io/delete: \"true\"}",
    );
    let judge = |level: u8| {
        let (name, gone) = (format!("0000_{level}_b_.yaml"), format!("{MAP}{gone}"));
        let files =
            [("0000_20_a_.yaml", MAP.as_bytes()), (&name, format!("{namespace}\n---\n{gone}").leak().as_bytes())];
        let (_, payload) = release(&files).unwrap();
        let map = &payload.components(20).next().unwrap()[0];
        [payload.may_cure(map, "namespaces \"b\" not found", |_| true), payload.discards(map)]
    };
    assert_eq!([judge(10), judge(30)], [[true, false], [false, true]]);
}

#[test]
fn a_waiver_for_one_release_does_not_hold_for_the_next() {
    let count = |version| {
        let annotations = json!({"refit.dev/waive": "a", "refit.dev/waive-once": "2.0.1=b,c:d/e"});
        let object = json!({"metadata": {"annotations": annotations}, "spec": {"desiredUpdate": {"version": version}}});
        serde_json::from_value::<VersionObject>(object).unwrap().waivers().len()
    };
    assert_eq!(["2.0.1", "2.0.2"].map(count), [3, 1]);
}

#[test]
fn a_workload_is_ready_only_once_every_pod_is_new_and_available() {
    let is_ready = |kind: &str, spec: Value, status: Value| {
        let text = MAP.replace("v1\nkind: ConfigMap", &format!("apps/v1\nkind: {kind}"));
        let mut live = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        live["status"].as_object_mut().unwrap().entry("observedGeneration").or_insert(json!(2));
        release(&[("a.yaml", text.as_bytes())]).unwrap().1.manifests().all(|it| it.awaited(&live).is_none())
    };
    let (three, pods) = (
        || json!({"replicas": 3}),
        |[all, new, up]: [u8; 3]| json!({"replicas": all, "updatedReplicas": new, "availableReplicas": up}),
    );
    let counts = [[3, 3, 3], [4, 3, 3], [3, 2, 3], [3, 3, 2]];
    assert_eq!(counts.map(|it| is_ready("Deployment", three(), pods(it))), [true, false, false, false]);
    assert!(!is_ready("Deployment", json!({"replicas": 0}), json!({"observedGeneration": 1})));
    let canary = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
    assert_eq!([[3, 1, 3], [3, 0, 3]].map(|it| is_ready("StatefulSet", canary.clone(), pods(it))), [true, false]);
    let daemons = json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 1, "numberAvailable": 2});
    let strategies = ["RollingUpdate", "OnDelete"].map(|it| json!({"updateStrategy": {"type": it}}));
    assert_eq!(strategies.map(|it| is_ready("DaemonSet", it, daemons.clone())), [false, true]);
}

#[test]
fn a_bare_version_is_kubernetes_own_only_where_there_are_no_releases() {
    let wish = |history, version: &str, upstream: &str| match cluster(
        history,
        json!({"upstream": upstream, "desiredUpdate": {"version": version, "image": ""}}),
    )
    .wish()
    {
        Wish::Release(request) => request.image,
        other => format!("{other:?}").split('(').next().unwrap().to_owned(),
    };
    assert_eq!(["1.34.3", "1.34", "2.0.5"].map(|it| wish(&[], it, "")), ["Kubernetes", "Kubernetes", "r:2.0.5"]);
    assert_eq!(wish(&[], "1.34.3", "https://example.com"), "Unlisted");
    assert_eq!(
        ["2.0.1", "v2.0.0", "1.34.3", ""].map(|it| wish(&["2.0.1", "2.0.0"], it, "")),
        ["Nothing", "r:2.0.0", "Unlisted", "Nothing"]
    );
}

#[test]
fn a_target_goes_one_minor_forward_or_one_patch_back_and_an_override_stops_only_the_first() {
    let overridden = json!({"overrides": [{"kind": "Deployment", "name": "a", "unmanaged": true}]});
    for (history, spec, target, expected) in [
        (&["2.0.3", "2.0.1", "2.0.0"][..], json!({}), "2.0.5", "Ok([])"),
        (&["2.0.3", "2.0.1", "2.0.0"], json!({}), "2.0.1", "UnknownUpdate"),
        (&["2.0.3", "2.0.1", "2.0.0"], json!({}), "2.0.0", "Err(\"Precondition \\\"ClusterVersionRollback"),
        (&["2.1.0", "2.0.1"], json!({}), "2.0.1", "LowDesiredVersion"),
        (&["2.0.3"], json!({}), "2.2.0", "MultipleMinorVersionsUpdate"),
        (&["2.7.0"], json!({}), "3.0.2", "Ok("),
        (&["2.7.0"], json!({}), "3.1.0", "MajorVersionUpdate"),
        (&["2.0.3?"], overridden.clone(), "2.0.5", "Ok([])"),
        (&["2.0.3"], overridden, "2.1.0", "ClusterVersionOverridesSet"),
        (&["2.0.3?"], json!({}), "2.1.0", "UpdateInProgress"),
        (&["2.0.3?", "1.9.0"], json!({}), "2.0.5", "MinorVersionClusterUpdateInProgress"),
    ] {
        let version = cluster(history, spec);
        let judged =
            |force| judge(&version.status, target, Surroundings::default().objection(&version).as_ref(), force);
        assert!(format!("{:?}", judged(false)).contains(expected), "{history:?} to {target}: {:?}", judged(false));
        assert_eq!(judged(true).unwrap().concat().contains("Forced through"), judged(false).is_err());
    }
}

#[test]
fn a_gate_counts_for_its_own_minor_and_is_closed_if_it_is_malformed() {
    let reason = |key: &str, text: &str, ack: &str| {
        let surroundings =
            Surroundings { gates: json!({key: text}), acks: json!({key: ack}), ..Surroundings::default() };
        surroundings.objection(&cluster(&["2.1.0"], json!({}))).map(|it| it.0).unwrap_or_default()
    };
    assert_eq!(["true", "True"].map(|ack| reason("ack-2.1-api", "Read this.", ack)), ["", "AdminAckRequired"]);
    assert_eq!(reason("ack-2.10-api", "Read this.", ""), "");
    assert_eq!(
        [reason("ack-two", "Read this.", "true"), reason("ack-2.1-api", " ", "true")],
        ["AdminAckConfigMapGateNameError", "AdminAckConfigMapGateValueError"]
    );
}

#[test]
fn a_long_wait_without_a_cause_is_not_known_to_fail_and_progress_keeps_its_start() {
    let (mut conditions, mut report) =
        (Conditions::default(), Report { is_updating: true, total: 3, ..Report::default() });
    report.write(&mut conditions, Timestamp::UNIX_EPOCH);
    (report.done, report.is_slow) = (2, true);
    report.write(&mut conditions, Timestamp::MAX);
    let [progressing, failing] = ["Progressing", "Failing"].map(|name| conditions.get(name).unwrap());
    assert!(progressing.message.ends_with("2 of 3 done (66% complete)"), "{progressing:?}");
    assert_eq!((progressing.last_transition_time, &*failing.status), (Some(Timestamp::UNIX_EPOCH), "Unknown"));
}

proptest! {
    #[test]
    fn whatever_is_read_can_be_sent(lines in prop::collection::vec("( {2})?(kind|items|spec|status|metadata|annotations): (List|Job|7|\\[1\\]|\\{\\}|~)|---", 0..5)) {
        let text = format!("{MAP}{}", lines.join("\n"));
        for manifest in release(&[("a.yaml", text.as_bytes())]).iter().flat_map(|(_, payload)| payload.manifests()) {
            prop_assert_eq!(&manifest.body("1.0.0")["metadata"]["annotations"]["refit.dev/release"], "1.0.0");
        }
    }
}
