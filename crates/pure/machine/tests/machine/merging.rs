//! What valid configs render to.

use refit_machine::{Rendered, render};
use refit_model::{
    Digest,
    machine::{Enablement, Managed, Owner},
};
use serde_json::json;

use crate::{config, file, file_at, ignition, infra, merged, packed, stored, text_at, unit, user};

#[test]
fn a_custom_pools_config_beats_any_of_the_workers() {
    let writes = |name, role| config(name, role, file_at("/a", &format!("data:,{name}")));
    let mut old = writes("rendered-infra-0", "infra");
    old["metadata"]["ownerReferences"] = json!([{"kind": "MachineConfigPool"}]);
    let configs =
        [writes("00-i", "infra"), writes("99-w", "worker"), writes("m", "master"), writes("100-w", "worker"), old];
    let rendered = render(&infra(), &configs).unwrap();
    assert_eq!(rendered.sources, ["100-w", "99-w", "00-i"]);
    assert_eq!(text_at(&rendered, "/a"), "00-i");
}

#[test]
fn a_later_entry_keeps_what_it_omits_but_for_the_compression_and_the_hash() {
    let mut first = packed("/a", b"old");
    let entry = &mut first["config"]["storage"]["files"][0];
    (entry["mode"], entry["user"], entry["group"]) = (0o600.into(), json!({"id": 7}), json!({"name": "adm"}));
    entry["contents"]["verification"] = json!({"hash": format!("sha256-{}", Digest::of(b"old"))});
    assert_eq!(text_at(&merged(&[first.clone()]).unwrap(), "/a"), "old");

    let rendered = merged(&[first, file_at("/a", "data:,new"), file(json!({"path": "/a", "user": {"name": "core"}}))]);
    let (content, group) = (Digest::of(b"new"), Owner::Name("adm".to_owned()));
    let expected = Managed::File { content, mode: 0o600, user: Owner::Id(7), group };
    assert_eq!(rendered.unwrap().configuration.paths["/a"], expected);
}

#[test]
fn every_form_of_a_data_url_is_decoded() {
    let cases =
        [("data:,a+b%20%2f%0A", "a+b /\n"), ("data:text/plain;charset=utf-8;base64,YT8+Pw==", "a?>?"), ("", "")];
    for (source, text) in cases {
        assert_eq!(text_at(&merged(&[file_at("/a", source)]).unwrap(), "/a"), text);
    }
}

#[test]
fn units_become_files_masks_and_enablement() {
    let dropin = |name, contents| json!({"name": name, "contents": contents});
    let specs = [
        unit(json!({"name": "a.service", "contents": "A", "dropins": [dropin("1.conf", "1"), dropin("2.conf", "2")]})),
        unit(json!({"name": "a.service", "enabled": false, "dropins": [{"name": "1.conf"}, dropin("2.conf", "")]})),
        unit(json!({"name": "b.timer", "contents": "B"})),
        unit(json!({"name": "c@x.socket", "contents": "C", "mask": true})),
        unit(json!({"name": "kubelet.service", "dropins": [dropin("k.conf", "K")]})),
    ];
    let rendered = merged(&specs).unwrap();
    let paths = rendered.configuration.paths.keys().map(|path| path.strip_prefix("/etc/systemd/system/").unwrap());
    assert_eq!(
        Vec::from_iter(paths),
        ["a.service", "a.service.d/1.conf", "b.timer", "c@x.socket", "kubelet.service.d/k.conf"]
    );
    assert_eq!(text_at(&rendered, "/etc/systemd/system/a.service.d/1.conf"), "1");
    assert_eq!(rendered.configuration.paths["/etc/systemd/system/c@x.socket"], Managed::Masked);
    let units = [("a.service".to_owned(), Enablement::Disabled), ("b.timer".to_owned(), Enablement::Preset)];
    assert_eq!(rendered.configuration.units, units.into());
}

#[test]
fn keys_are_united_arguments_add_up_and_the_last_image_wins() {
    let rendered = merged(&[
        user(json!({"name": "core", "sshAuthorizedKeys": ["k2\nk1\n"], "passwordHash": "$6$a"})),
        user(json!({"name": "core", "sshAuthorizedKeys": ["k1", "k3"]})),
        json!({"kernelArguments": [" a  b=\"c d\" "], "osImageURL": "r/one"}),
        json!({"kernelArguments": ["a"], "osImageURL": "r/two"}),
        json!({"kernelArguments": null, "osImageURL": "", "fips": false, "kernelType": "", "extensions": []}),
    ])
    .unwrap();
    let blobs = rendered.configuration.blobs().map(|digest| rendered.content(digest).unwrap());
    assert_eq!(Vec::from_iter(blobs), [&b"k2\nk1\nk3\n"[..], b"$6$a"]);
    assert_eq!(rendered.configuration.kernel_arguments, ["a", "b=\"c d\"", "a"]);
    assert_eq!(rendered.configuration.os_image.as_deref(), Some("r/two"));
    assert!(!format!("{rendered:?}").contains("$6$"));
}

#[test]
fn ignition_two_renders_as_its_equal_in_three() {
    let entry = |data| json!({"filesystem": "root", "path": "/a", "append": false, "contents": {"source": data, "verification": {}}});
    let two = json!({"config": {
        "ignition": {"version": "2.2.0", "config": {}, "security": {"tls": {}}, "timeouts": {}},
        "networkd": {},
        "storage": {"files": [entry("data:,first"), entry("data:,last")]},
        "systemd": {"units": [{"name": "a.service", "enable": true}]},
    }});
    let three = [file_at("/a", "data:,last"), unit(json!({"name": "a.service", "enabled": true}))];
    assert_eq!(merged(&[two]).unwrap().name, merged(&three).unwrap().name);
}

#[test]
fn the_name_follows_the_content_alone() {
    let (a, b) = (file_at("/a", "data:,a"), file_at("/b", "data:,b"));
    let name = merged(&[a.clone(), b.clone()]).unwrap().name;
    assert_eq!(merged(&[b, ignition(json!({})), a.clone()]).unwrap().name, name);
    assert_ne!(merged(&[a, file_at("/b", "data:,c")]).unwrap().name, name);
    // Another name here means that a new refit renames every cluster's configs.
    assert_eq!(name, "rendered-infra-9d44e67e6ad4901ef15daf22fe32ffa5");
}

#[test]
fn a_stored_config_without_a_spec_is_not_taken_for_an_empty_one() {
    let mut object = stored(&merged(&[json!({})]).unwrap());
    assert!(Rendered::read(&object).unwrap().configuration.is_empty());
    object["spec"].take();
    assert!(Rendered::read(&object).is_err());
}
