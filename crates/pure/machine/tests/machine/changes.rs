//! What a change disrupts.

use refit_machine::{Change, DisruptionPolicy, overlap};
use refit_model::machine::Item;
use serde_json::{Value, json};

use crate::{file_at, merged, unit, user};

/// An action is written as `Drain` or as `Restart a.service`.
fn rules(key: &str, rules: &[(&str, &[&str])]) -> Value {
    let action = |text: &&str| match text.split_once(' ') {
        Some((kind, service)) => json!({"type": kind, kind.to_lowercase(): {"serviceName": service}}),
        None => json!({"type": text}),
    };
    rules
        .iter()
        .map(|(name, actions)| json!({key: name, "actions": Value::from_iter(actions.iter().map(action))}))
        .collect()
}

fn for_files(files: &[(&str, &[&str])]) -> DisruptionPolicy {
    DisruptionPolicy::read(&json!({"files": rules("path", files)})).unwrap()
}

fn of_paths(paths: &[&str], policy: &DisruptionPolicy) -> String {
    Change::of_items(paths.iter().map(|path| Item::Path(path.to_string())).collect(), policy).to_string()
}

#[test]
fn by_default_all_but_a_few_items_reboot() {
    let cases = [
        (json!({}), "no disruption"),
        (user(json!({"name": "core", "sshAuthorizedKeys": ["k"], "passwordHash": "h"})), "no disruption"),
        (file_at("/etc/containers/registries.d/a/b", ""), "reload crio.service"),
        (file_at("/etc/containers/registries.conf", ""), "drain, then reload crio.service"),
        (file_at("/etc/containers/registries.dx", ""), "drain and reboot"),
        (unit(json!({"name": "a.service", "enabled": true})), "drain and reboot"),
        (json!({"kernelArguments": ["a"]}), "drain and reboot"),
        (json!({"osImageURL": "a"}), "drain and reboot"),
    ];
    let (empty, policy) = (merged(&[json!({})]).unwrap(), DisruptionPolicy::default());
    for (spec, expected) in cases {
        let rendered = merged(&[spec]).unwrap();
        let change = Change::between(None, &rendered, &policy);
        assert_eq!(change.to_string(), expected, "{change:?}");
        assert_eq!(Change::between(Some(&rendered), &empty, &policy), change);
        assert_eq!(Change::between(Some(&rendered), &rendered, &policy), Change::default());
    }
}

#[test]
fn the_longest_path_wins_and_then_the_pool_the_cluster_and_the_defaults() {
    let cluster = for_files(&[("/a", &["Drain"]), ("/a/b/", &["Reload b.service"]), ("/etc/crio/policies", &["None"])]);
    let policy = for_files(&[("/a", &["Restart a.service"]), ("/etc", &["Drain"])]).over(&cluster);
    let of = |path| of_paths(&[path], &policy);
    assert_eq!([of("/a/x"), of("/a/b/x"), of("/ab")], ["restart a.service", "reload b.service", "drain and reboot"]);
    assert_eq!(
        [of("/etc/crio/policies/x"), of("/etc/containers/policy.json")],
        ["no disruption", "reload crio.service"]
    );
    assert_eq!([of("/etc/x"), of("/etc/systemd/system/x.service")], ["drain", "drain and reboot"]);
}

#[test]
fn actions_add_up_once_each_in_every_rules_order_until_one_reboots() {
    let (x, y) = ("Restart x.service", "Restart y.service");
    let policy = for_files(&[("/1", &[y]), ("/2", &[x, y]), ("/3", &[x, "DaemonReload"]), ("/4", &[y, x])]);
    assert_eq!(of_paths(&["/1", "/2"], &policy), "restart x.service, then restart y.service");
    assert_eq!(of_paths(&["/2", "/4"], &policy), "restart x.service, then restart y.service");
    assert_eq!(of_paths(&["/3"], &policy), "reload the unit files, then restart x.service");
    let change = Change::of_items(["/1", "/5"].map(|path| Item::Path(path.to_owned())).into(), &policy);
    assert_eq!((change.reboots, change.drains, change.refreshes), (true, true, Vec::new()));
}

#[test]
fn a_unit_is_read_again_before_it_is_restarted() {
    let units = rules("name", &[("a.service", &["Restart a.service"]), ("b.service", &["None"])]);
    let policy = DisruptionPolicy::read(&json!({"units": units, "sshkey": {}})).unwrap();
    for path in ["/etc/systemd/system/a.service", "/etc/systemd/system/a.service.d/1.conf"] {
        assert_eq!(of_paths(&[path], &policy), "reload the unit files, then restart a.service");
    }
    assert_eq!(of_paths(&["/etc/systemd/system/b.service"], &policy), "no disruption");
}

#[test]
fn a_bad_policy_is_refused_by_its_field() {
    let cases = [
        (rules("path", &[("a", &["None"])]), "relative"),
        (rules("path", &[("/a", &[])]), "actions is empty"),
        (rules("path", &[("/a", &["Kexec"])]), "type is not known"),
        (rules("path", &[("/a", &["Restart"])]), "serviceName is missing"),
        (rules("path", &[("/a", &["Reload --now.service"])]), "no name of a unit"),
        (rules("path", &[("/a", &["Restart refit-step.service"])]), "own unit"),
        (rules("path", &[("/a", &["None"]), ("/a/", &["Drain"])]), "twice"),
        (json!([{"path": "/a", "actions": [{"type": "None", "reload": {"serviceName": "a.service"}}]}]), "does not go"),
    ];
    for (files, cause) in cases {
        let error = DisruptionPolicy::read(&json!({"files": files})).unwrap_err();
        assert!(error.starts_with("spec.nodeDisruptionPolicy.files[") && error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn changes_overlap_only_where_both_bring_the_same() {
    let step = |old: &str, new: &str| {
        let [from, to] = [old, new].map(|data| merged(&[file_at("/a", &format!("data:,{data}"))]).unwrap());
        (Change::between(Some(&from), &to, &DisruptionPolicy::default()), to)
    };
    let one = step("1", "2");
    let with = |other: (Change, _)| overlap((&one.0, &one.1), (&other.0, &other.1));
    assert_eq!([with(step("0", "2")), with(step("1", "3")), with(step("2", "2"))], [true, false, false]);
}
