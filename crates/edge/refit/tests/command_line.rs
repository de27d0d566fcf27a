//! What the binary does with bad input, before any cluster is involved.
#![allow(clippy::unwrap_used)]

use std::{fs, net::TcpListener, process::Command};

use tempfile::TempDir;

/// A home whose kubeconfig names a loopback port that nobody listens on.
fn home() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let server = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let kubeconfig = serde_json::json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": {}}],
    });
    fs::write(home.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    home
}

/// Asserts exit code 2, an empty standard output, and no state left behind. Returns standard error.
fn refused(home: &TempDir, args: &str) -> String {
    let mut refit = Command::new(env!("CARGO_BIN_EXE_refit"));
    refit.args(args.split(' ')).current_dir(home).env_clear().env("HOME", home.path()).env("KUBECONFIG", "kubeconfig");
    let output = refit.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &[][..]), "{args}: {said}");
    assert!(!home.path().join(".local").exists(), "{args}");
    said
}

#[test]
fn each_mistake_is_named() {
    let home = home();
    fs::write(home.path().join("hosts.ini"), "[workers\nw1\n").unwrap();
    fs::write(home.path().join("refit.yaml"), "to: v1.34.3\nmax-unavailable: 0\n").unwrap();
    fs::write(home.path().join("program"), "#!/bin/sh\n").unwrap();
    let cases = [
        ("upgrade --to latest", "not a version"),
        ("upgrade --to 1.34 --inventory hosts.ini", "hosts.ini:1"),
        ("upgrade --to 1.34 --waive version-skips-minor", "cannot be waived"),
        ("upgrade --to 1.34 --deadline drian=1m", "drain"),
        ("upgrade --to 1.34 --kubeadm-config refit.yaml", "UpgradeConfiguration"),
        ("upgrade --config refit.yaml", "--max-unavailable"),
        ("upgrade --to 1.34 --yes", "does not answer"),
        ("status --context other", "other"),
        ("pause", "no record"),
        ("check --waive probe-kills", "a rule of `refit why`"),
        ("why --kubeconfig absent", "--from PATH"),
        ("install --image a --dry-run -- --artifacts /", "give --artifacts a URL"),
        ("install --image a --dry-run -- --config=refit.yaml", "leave --config out"),
        ("install --image a --dry-run -- --node-binary=arm64=program", "leave --node-binary out"),
        ("etcd upgrade --config refit.yaml", "--to <VERSION>"),
        ("etcd verify absent.db", "absent.db"),
    ];
    for (args, cause) in cases {
        let said = refused(&home, args);
        assert!(said.contains(cause), "{args}: {said}");
    }
}

#[test]
fn a_password_in_a_bad_url_is_not_repeated() {
    let said = refused(&home(), "upgrade --to 1.34 --artifacts ftp://user:hunter2@127.0.0.1/");
    assert!(said.contains("--artifacts") && !said.contains("hunter2"), "{said}");
}
