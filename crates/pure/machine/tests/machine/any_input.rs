//! Valid objects, damaged at random.

use proptest::{collection::vec, prelude::*, sample::Index};
use refit_machine::{Change, DisruptionPolicy, Rendered, render};
use serde_json::{Value, json};

use crate::{config, file_at, packed, pool_with, stored, unit, user};

/// A pool's spec, and then those of its configs.
fn sound() -> Value {
    let actions = json!([{"type": "Restart", "restart": {"serviceName": "a.service"}}, {"type": "Drain"}]);
    let policy =
        json!({"files": [{"path": "/a", "actions": actions}], "units": [{"name": "a.service", "actions": actions}]});
    let selector = json!({"matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["b"]}]});
    json!([
        {"machineConfigSelector": selector, "maxUnavailable": "10%", "refit": {"nodeDisruptionPolicy": policy}},
        packed("/a", b"a"),
        file_at("/b/c", "data:,b%20"),
        unit(json!({"name": "a.service", "contents": "a", "mask": false, "dropins": [{"name": "a.conf", "contents": "a"}]})),
        user(json!({"name": "core", "sshAuthorizedKeys": ["k"], "passwordHash": "h"})),
        {"kernelArguments": ["a b"], "osImageURL": "a"},
    ])
}

fn pointers(value: &Value, at: &str) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
    let entries = value.as_array().into_iter().flatten().enumerate().map(|(index, inner)| (index.to_string(), inner));
    let below = |(key, inner)| [vec![format!("{at}/{key}")], pointers(inner, &format!("{at}/{key}"))].concat();
    fields.chain(entries).flat_map(below).collect()
}

fn damage() -> impl Strategy<Value = Value> {
    let texts = prop_oneof![".{0,12}", "[/.abé\"\n ]{0,8}", "data:(;base64)?,[a%=2é]{0,8}"];
    let leaves = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        5 => texts.prop_map(Value::from),
    ];
    leaves.prop_recursive(2, 4, 2, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            ("name|path|source|mode|id", inner).prop_map(|(key, value)| json!({key: value})),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nothing_panics_and_what_renders_reads_back_the_same(damages in vec((any::<Index>(), damage()), 0..3)) {
        let mut specs = sound();
        for (place, value) in damages {
            let pointer = place.get(&pointers(&specs, "")).clone();
            *specs.pointer_mut(&pointer).unwrap() = value;
        }
        let Ok(pool) = pool_with("p", specs[0].clone()) else { return Ok(()) };
        let configs: Vec<_> = (1..6).map(|index| config(&index.to_string(), "worker", specs[index].clone())).collect();
        let Ok(rendered) = render(&pool, &configs) else { return Ok(()) };

        let read = Rendered::read(&stored(&rendered)).unwrap();
        prop_assert_eq!(&read.configuration, &rendered.configuration);
        prop_assert!(read.configuration.blobs().all(|digest| read.content(digest).is_some()));
        prop_assert_eq!(&render(&pool, &[config("again", "worker", read.spec)]).unwrap().name, &rendered.name);
        let change = Change::between(None, &rendered, &pool.policy.over(&DisruptionPolicy::default()));
        prop_assert!(!change.reboots || change.drains && change.refreshes.is_empty());
    }
}
