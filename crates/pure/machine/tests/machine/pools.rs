//! Pools, and their nodes.

use refit_machine::{Membership, Pool, built_in, pool_of, render};
use refit_model::{labels::Labels, node::CONTROL_PLANE_LABEL, policy::Unavailable};
use serde_json::json;

use crate::{config, pool_with};

fn built_in_pools() -> Vec<Pool> {
    let objects = built_in("refit.dev/v1");
    objects.iter().filter(|it| it["kind"] == "MachineConfigPool").map(|it| Pool::read(it).unwrap()).collect()
}

#[test]
fn master_outranks_one_custom_pool_which_outranks_worker() {
    let custom = |name: &str| pool_with(name, json!({"nodeSelector": {"matchLabels": {name: "linux"}}})).unwrap();
    let pools = [built_in_pools(), vec![custom("infra"), custom("gpu")]].concat();
    let of = |keys: &[&str], is_windows| match pool_of(
        &keys.iter().map(|key| (*key, "linux")).collect(),
        "n",
        is_windows,
        &pools,
    ) {
        Membership::Of(pool) => pool.name.clone(),
        Membership::Unmanaged => "none".to_owned(),
        Membership::Ambiguous(message) => message,
    };
    let os = "kubernetes.io/os";
    assert_eq!([of(&[os], false), of(&[os, "infra"], false)], ["worker", "infra"]);
    assert_eq!(of(&[os, "infra", CONTROL_PLANE_LABEL], false), "master");
    assert_eq!(of(&[os, "node-role.kubernetes.io/etcd"], false), "master");
    assert_eq!([of(&[], false), of(&["infra"], true)], ["none", "none"]);
    let ambiguous = "node n belongs to 2 custom roles, cannot proceed with this Node";
    assert_eq!(of(&["gpu", "infra", CONTROL_PLANE_LABEL], false), ambiguous);
}

#[test]
fn the_built_in_pools_ask_nothing_of_a_host() {
    let objects = built_in("refit.dev/v1");
    let rendered: Vec<_> = built_in_pools().iter().map(|pool| render(pool, &objects).unwrap()).collect();
    assert_eq!([&rendered[0].sources, &rendered[1].sources], [&["00-master"], &["00-worker"]]);
    assert!(rendered.iter().all(|it| it.configuration.is_empty()));
}

#[test]
fn an_empty_selector_selects_nothing() {
    let pool = pool_with("p", json!({"nodeSelector": {}, "machineConfigSelector": {"matchLabels": {}}})).unwrap();
    assert!(!pool.selects_node(&Labels::default()) && !pool.selects_config(&config("c", "worker", json!({}))));
}

#[test]
fn at_least_one_node_may_be_unavailable() {
    let of = |value| pool_with("p", json!({"maxUnavailable": value})).unwrap().max_unavailable;
    assert_eq!([json!(null), json!(0), json!("0%")].map(of), [Unavailable::Count(1); 3]);
    assert_eq!([json!(3), json!("30%")].map(of), [Unavailable::Count(3), Unavailable::Percent(30)]);
}

#[test]
fn a_bad_field_is_named() {
    let expression = |operator| json!({"nodeSelector": {"matchExpressions": [{"key": "a", "operator": operator}]}});
    let cases = [
        (json!({"maxUnavailable": -1}), "spec.maxUnavailable"),
        (json!({"paused": "true"}), "spec.paused"),
        (json!({"refit": {"drift": "repair"}}), "spec.refit.drift"),
        (json!({"refit": {"nodeDisruptionPolicy": {"file": []}}}), "spec.refit.nodeDisruptionPolicy.file "),
        (json!({"nodeSelector": {"role": "a"}}), "spec.nodeSelector.role"),
        (expression("Is"), "spec.nodeSelector.matchExpressions[0].operator"),
        (expression("NotIn"), "spec.nodeSelector.matchExpressions[0].values"),
    ];
    for (spec, field) in cases {
        let error = pool_with("p", spec).unwrap_err();
        assert!(error.starts_with(field), "{field}: {error}");
    }
}
