//! The order of a release, what it waits for, and how it is kept.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{AT_REST, Platform, annotated, cluster_operator, config_map, object};
use crate::stage::{ACCOUNT, refit};

fn deployment(image: &str) -> Value {
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": image}]}});
    object(
        "apps/v1",
        "Deployment",
        "web",
        json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template}}),
    )
}

fn job(image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "migrate", "image": image}]});
    object(
        "batch/v1",
        "Job",
        "migrate",
        json!({"spec": {"ttlSecondsAfterFinished": 0, "backoffLimit": 0, "template": {"spec": pod}}}),
    )
}

fn widgets() -> Vec<Value> {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]});
    let mut widget = object("example.com/v1", "Widget", "one", json!({}));
    widget["metadata"]["namespace"] = "shop".into();
    vec![
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.com"}, "spec": spec}),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}),
        widget,
    ]
}

#[test]
fn levels_go_in_turn_outlast_a_restart_and_are_kept_without_writes() {
    let platform = Platform::set();
    platform.install(&["--apply-releases"]);
    let image = platform.publish(
        "1.0.0",
        &[],
        &[
            ("9_kinds", widgets()),
            ("30_web", vec![deployment("web:1"), cluster_operator("web")]),
            ("30_beside", vec![config_map("beside", "1"), annotated(config_map("seed", "1"), "create-only")]),
            ("40_data", vec![job("migrate:1"), config_map("after-job", "1")]),
            ("100_last", vec![config_map("last", "1")]),
        ],
    );
    let operator = platform.operator(&[]);
    platform.ask_for(&image);
    let said = platform.await_saying("Working towards 1.0.0: 6 of 10 done (60% complete), waiting on web");
    assert!(said.contains("Failing=False") && said.contains("Upgradeable=False UpdateInProgress"), "{said}");
    assert_eq!((platform.value_of("beside"), platform.all("jobs").len()), ("1".to_owned(), 0));
    platform.cluster.kubectl(&["get", "widget/one", "--namespace=shop"]).unwrap();

    platform.report("web", "1.0.0", ("Degraded", "True", "the cache is cold"));
    platform.await_saying("Failing=True ClusterOperatorDegraded: Cluster operator web is degraded: the cache is cold");
    platform.refit(&["pause"]);
    platform.await_saying("waiting on `refit resume`");
    platform.report("web", "1.0.0", AT_REST);
    assert!(platform.refit(&["status"]).contains("paused") && platform.all("jobs").is_empty());
    platform.refit(&["resume"]);
    let pod = platform.next_job();
    assert_eq!(platform.value_of("after-job"), "");

    // The operator's level is behind it, so that a version out of step now holds nothing up.
    drop(operator);
    platform.report("web", "0.9.0", AT_REST);
    let _operator = platform.operator(&[]);
    platform.end(&pod, 0, "Completed");
    platform.await_saying("Progressing=False : Cluster version is 1.0.0");
    assert_eq!([platform.value_of("after-job"), platform.value_of("last")], ["1", "1"]);
    assert_eq!(platform.history(), ["1.0.0 Completed", "1.33.4 Completed"]);

    let earlier = platform.cluster.writes_by(ACCOUNT).unwrap().len();
    platform.apply(config_map("seed", "mine"));
    platform.kubectl(&["delete", "job/migrate", "--wait=false"]);
    for round in ["first", "second"] {
        platform.apply(config_map("beside", round));
        platform.kubectl(&["delete", "configmap/last"]);
        platform.await_until("the repair", || platform.value_of("beside") == "1" && platform.value_of("last") == "1");
    }
    let mut writes = platform.cluster.writes_by(ACCOUNT).unwrap().split_off(earlier);
    writes.retain(|it| ["jobs", "widgets", "seed", "namespaces"].iter().any(|word| it.contains(word)));
    assert_eq!((writes, platform.value_of("seed")), (Vec::new(), "mine".to_owned()));
}

#[test]
fn a_stall_names_its_cause_and_a_retarget_replaces_what_has_failed() {
    let platform = Platform::set();
    platform.install(&["--apply-releases"]);
    let gone = || annotated(config_map("old", ""), "delete");
    let publish = |version, web, migrate| {
        platform.publish(version, &[], &[("30_web", vec![deployment(web), job(migrate)]), ("60_tidy", vec![gone()])])
    };
    platform.apply(config_map("old", "1"));
    let _operator = platform.operator(&[]);

    platform.ask_for(&publish("1.0.0", "missing:1", "migrate:1"));
    let said = platform.await_saying("waiting on deployment system-upgrade/web: image-pull-fails");
    assert!(said.contains("missing:1") && platform.all("jobs").is_empty(), "{said}");

    platform.ask_for(&publish("1.0.1", "web:1", "migrate:1"));
    platform.end(&platform.next_job(), 1, "Error");
    platform.await_saying("Failing=True JobFailed: Job system-upgrade/migrate has failed");
    assert_eq!(platform.value_of("old"), "1");

    publish("1.0.2", "web:1", "migrate:2");
    let image = platform.publish(
        "1.0.3",
        &["--previous=1.0.1"],
        &[("30_web", vec![job("migrate:2")]), ("60_tidy", vec![gone()])],
    );
    platform.await_until("the offer", || {
        platform.get(super::VERSION)["status"]["availableUpdates"] == json!([{"version": "1.0.3", "image": image}])
    });
    let upgrade = |more: &[&str]| {
        let mut command = refit();
        command
            .arg("--kubeconfig")
            .arg(platform.cluster.kubeconfig())
            .args(["upgrade", "--yes", "--to=1.0.3", "--deadline=gate=2m"])
            .args(more);
        command.env("HOME", platform.path("home")).stdout(Stdio::piped()).spawn().unwrap()
    };
    let blocked = upgrade(&[]).wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&blocked.stdout).contains("blocker[update-under-way]"), "{blocked:?}");
    let follower = upgrade(&["--waive=update-under-way"]);
    let pod = platform.next_job();
    assert_eq!(pod["spec"]["containers"][0]["image"], "migrate:2");
    platform.end(&pod, 0, "Completed");
    assert!(follower.wait_with_output().unwrap().status.success());
    assert_eq!(platform.history()[..3], ["1.0.3 Completed", "1.0.1 Partial", "1.0.0 Partial"]);
    assert_eq!(platform.value_of("old"), "");
}
