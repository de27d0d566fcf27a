//! What does not render, and what is said of it.

use refit_machine::render;
use serde_json::{Value, json};

use crate::{file, file_at, ignition, infra, merged, packed, pool_with, unit, user};

#[track_caller]
fn assert_refused(specs: &[Value], cause: &str) {
    let error = merged(specs).expect_err(cause);
    assert!(error.starts_with("MachineConfig c0") && error.contains(cause), "{cause}: {error}");
    assert!(error.contains("; ") && !error.contains("hunter2") && !error.contains(char::is_control), "{error}");
}

#[test]
fn paths_that_are_unclean_or_reserved() {
    let long = format!("/{}", "a".repeat(256));
    let cases = [
        ("etc/a", "relative"),
        ("/etc/../a", "escapes"),
        ("/etc//a", "not clean"),
        ("/etc/./a", "not clean"),
        ("/etc/a/", "not clean"),
        ("/", "not clean"),
        ("", "missing"),
        ("/a\nhunter2", "control"),
        ("/a\0", "control"),
        ("/a\u{202e}", "control"),
        (&long, "too long"),
        ("/var/lib/refit/journal.json", "refit's own"),
        ("/var/lib", "refit's own"),
        ("/proc/1", "kernel's"),
        ("/sys/a", "kernel's"),
        ("/dev/sda", "kernel's"),
        ("/run/machine-config-daemon-force", "force file"),
        ("/run/systemd/system/refit-step.service.d/a.conf", "own unit"),
    ];
    cases.iter().for_each(|(path, cause)| assert_refused(&[file_at(path, "data:,hunter2")], cause));
    for path in ["/var/lib/refit2", "/devices", "/etc/a..b", "/etc/a b é"] {
        assert!(merged(&[file_at(path, "")]).is_ok(), "{path}");
    }
}

#[test]
fn sources_that_a_browser_would_forgive() {
    let cases = [
        ("https://example.com/hunter2", "no data URL"),
        ("data:hunter2", "no comma"),
        ("data:,hunter2 a", "a space"),
        ("data:,hunter2#a", "a #"),
        ("data:,hunter2é", "beyond ASCII"),
        ("data:,hunter2%2", "hexadecimal"),
        ("data:base64,hunter2=", "media type"),
        ("data:;base64;charset=utf-8,hunter2=", "media type"),
        ("data:;base64,hunter2", "not valid base64"),
        ("data:;base64,hunter2_", "not valid base64"),
    ];
    for (source, cause) in cases {
        assert_refused(&[file_at("/a", source)], cause);
        assert_refused(&[file_at("/a", source), file_at("/a", "data:,")], "files[/a].contents.source");
    }
}

#[test]
fn fields_of_a_file() {
    let source = "data:,hunter2";
    let cases = [
        ("mode", json!(644), "above 0777"),
        ("mode", json!("hunter2"), "mode has the wrong type"),
        ("mode", json!(-1), "mode has the wrong type"),
        ("overwrite", json!(false), "overwrite"),
        ("append", json!([{"source": source}]), "append is not supported"),
        ("filesystem", json!("root"), "filesystem is not a known field"),
        ("key=hunter2", json!(null), "indentation"),
        ("user", json!({"name": "-R"}), "no name of a user"),
        ("group", json!({"id": u32::MAX}), "no id"),
        ("contents", json!("hunter2"), "contents has the wrong type"),
        ("contents", json!({"inline": "hunter2"}), "inline is not a known field"),
        ("contents", json!({"source": source, "compression": "xz"}), "compression"),
        ("contents", json!({"source": source, "compression": "gzip"}), "not valid gzip"),
        ("contents", json!({"source": source, "verification": {"hash": "sha512-00"}}), "does not match"),
        ("contents", json!({"source": source, "verification": {"hash": "md5-00"}}), "malformed"),
    ];
    cases.iter().for_each(|(key, value, cause)| assert_refused(&[file(json!({"path": "/a", *key: value}))], cause));
}

#[test]
fn forbidden_and_unknown_sections() {
    let sections = ["disks", "filesystems", "raid", "luks", "directories", "links", "file"].map(|key| ("storage", key));
    for (section, key) in sections.into_iter().chain([("passwd", "groups"), ("ignition", "config")]) {
        assert_refused(&[ignition(json!({section: {key: [{"a": "hunter2"}]}}))], &format!("config.{section}.{key} is"));
    }
    let cases = [
        (ignition(json!({"kernelArguments": {"shouldExist": ["a"]}})), "use spec.kernelArguments"),
        (json!({"config": {"storage": {"files": [{"path": "/a"}]}}}), "version is missing"),
        (json!({"config": {"ignition": {"version": "3.6.0"}}}), "version is not supported"),
        (json!({"fips": true}), "spec.fips"),
        (json!({"kernelType": "realtime"}), "spec.kernelType"),
        (json!({"extensions": ["usbguard"]}), "spec.extensions"),
        (json!({"kernelArgs": ["a"]}), "spec.kernelArgs"),
        (json!({"kernelArguments": ["a=\"hunter2"]}), "not closed"),
        (json!({"kernelArguments": ["a=\"\nhunter2\""]}), "control"),
        (json!({"osImageURL": "--hunter2"}), "osImageURL"),
        (user(json!({"name": "root"})), "only user"),
        (user(json!({"name": "core", "shouldExist": false})), "shouldExist"),
        (user(json!({"name": "core", "passwordHash": "hunter2\nroot:a"})), "passwordHash"),
        (user(json!({"name": "core", "sshAuthorizedKeys": ["hunter2\0"]})), "sshAuthorizedKeys[0]"),
    ];
    cases.into_iter().for_each(|(spec, cause)| assert_refused(&[spec], cause));
}

#[test]
fn names_of_units_and_dropins() {
    for name in ["a", "-a.service", "../a.service", "a/b.service", "a b.service", ".service", "*.service", "a.conf"] {
        assert_refused(&[unit(json!({"name": name}))], "no name of a unit");
    }
    for name in ["a", "-a.conf", "../a.conf", ".conf"] {
        assert_refused(&[unit(json!({"name": "a.service", "dropins": [{"name": name}]}))], "no name of a drop-in");
    }
    assert_refused(&[unit(json!({"name": "refit-step.service", "mask": true}))], "own unit");
}

#[test]
fn entries_that_contradict_each_other() {
    let of_a = |key: &str, value: Value| unit(json!({"name": "a.service", key: value}));
    assert_refused(&[ignition(json!({"storage": {"files": [{"path": "/a"}, {"path": "/a"}]}}))], "twice");
    assert_refused(&[file_at("/a", ""), file_at("/a.b", ""), file_at("/a/b/c", "")], "c0 with c2: /a is a file");
    assert_refused(&[file_at("/etc/systemd/system/a.service", ""), of_a("mask", true.into())], "file and as a unit");
    assert_refused(&[of_a("enabled", true.into()), of_a("mask", true.into())], "both masked and enabled");
    assert_refused(&[packed("/a", b"hunter2"), file(json!({"path": "/a", "mode": 0o600}))], "packed source");
}

#[test]
fn too_much_packed_or_unpacked() {
    let of_kib = |path, kib: usize| file_at(path, &format!("data:,{}", "a".repeat(kib << 10)));
    assert!(merged(&[of_kib("/a", 800), of_kib("/b", 700)]).is_ok());
    assert_refused(&[of_kib("/a", 800), of_kib("/b", 736)], "limit is 1.5 MiB");
    let half = vec![0; 8 << 20];
    assert_refused(
        &[packed("/c", b"1"), packed("/a", &half), packed("/b", &half)],
        "file /c takes the pool's files past 16",
    );
}

#[test]
fn no_config_or_one_without_labels() {
    assert!(render(&infra(), &[]).unwrap_err().contains("no MachineConfig matches"));
    let selector = json!({"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]});
    let pool = pool_with("p", json!({"machineConfigSelector": selector})).unwrap();
    assert!(render(&pool, &[json!({"metadata": {"name": "bare"}})]).unwrap_err().contains("bare: it has no labels"));
}
